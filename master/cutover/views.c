/* Whether the target has each view, with the source's query, and can run it. */
#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/rpc/message.h"
#include "lib/sql/definition/view_def.h"
#include "master/cutover/inspection.h"
#include "master/objects/body_route.h"

enum {
    SERVER_UNKNOWN_DATABASE = 1049,
    SERVER_COMMAND_DENIED = 1142,
    SERVER_UNKNOWN_TABLE = 1146,
    SERVER_NOT_A_VIEW = 1347,
    SERVER_INVALID_VIEW = 1356,
};

/* Several shards' views may be routed to one name. It is enough that one of them agrees. */
typedef struct {
    const char *text; /* NULL if nothing stands in the way */
    const char *hint;
} ViewProblem;

typedef struct {
    Inspection *inspection;
    const CutoverSource *source;
    const TableName *name;
    const TableName *routed;
    const char *label; /* of routed */
    const char *text;  /* the source's CREATE VIEW */
    const ViewDef *wanted;
} ViewPair;

/* Sets *text, to NULL if there is no such view or, with *denied, if it may not be read. */
static bool read_view(Db *db, const TableName *name, char **text, bool *denied, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) row =
        db_query(db, &cause, "SHOW CREATE VIEW %t", name->schema, name->table);
    unsigned code = error_server_code(cause);
    *text = row && db_result_next(row) ? g_strdup(db_result_text(row, 1)) : NULL;
    *denied = code == SERVER_COMMAND_DENIED;
    return row || *denied || code == SERVER_UNKNOWN_DATABASE || code == SERVER_UNKNOWN_TABLE ||
           code == SERVER_NOT_A_VIEW || error_move(error, &cause);
}

/* Sets *refusal if the server cannot run it, as when its definer or a function is missing. */
static bool try_view(Db *db, const TableName *name, GError **refusal, GError **error)
{
    g_autofree char *query = sql_format("SELECT * FROM %t LIMIT 0", name->schema, name->table);
    /* Even a query for no rows may take the next value of a sequence. */
    return db_exec(db, refusal, db_can(db, HAS_SEQUENCES) ? "PREPARE sluice_view FROM %q" : "%s",
                   query) ||
           !(error_is_transient(*refusal) || error_is(*refusal, ERROR_CANCELLED)) ||
           error_move(error, refusal);
}

static bool is_left_out_on_purpose(const ViewPair *pair)
{
    const InstanceConfig *instance = pair->source->instance;
    SqlContext context = cutover_sql_context(pair->source->db, pair->name->schema);
    g_autoptr(Statement) statement = statement_parse(slice_of_string(pair->text), &context, NULL);
    bool kept = true, selected = true;
    if (pair->inspection->cutover->task->config->mode != TASK_MODE_INCREMENTAL &&
        (instance->copy.skip_views ||
         (copy_config_selects(&instance->copy, pair->name, &selected, NULL) && !selected)))
        return true;
    return statement && rules_keep_part(instance->rules, statement, 0, &kept, NULL) && !kept;
}

/* Sets *cause to what is wrong with the target's view, in the arena; or leaves it NULL. */
static bool compare(const ViewPair *pair, const char *actual_text, const char **cause,
                    GError **error)
{
    Inspection *inspection = pair->inspection;
    g_autoptr(ViewDef) actual = view_def_parse(actual_text, error);
    g_autoptr(GError) refusal = NULL;
    if (!actual || !try_view(inspection->target, pair->routed, &refusal, error))
        return false;
    bool same = g_str_equal(pair->wanted->form, actual->form);
    if (refusal)
        *cause = message_printf(inspection->cutover->arena, "cannot be read on the target (%s)",
                                refusal->message);
    else if (!same && !inspection_same_query(inspection, pair->routed->schema, pair->wanted->body,
                                             actual->body, &same, error))
        return false;
    else if (!same)
        *cause = "has another query on the target";
    else if (pair->wanted->invoker != actual->invoker)
        *cause = "has another SQL SECURITY on the target";
    return true;
}

/* create is the source's statement, routed. */
static bool judge(const ViewPair *pair, const char *create, ViewProblem *verdict, GError **error)
{
    Inspection *inspection = pair->inspection;
    g_autofree char *actual = NULL;
    bool denied = false;
    if (!read_view(inspection->target, pair->routed, &actual, &denied, error))
        return false;
    if (denied) {
        TableName schema = {.schema = pair->routed->schema};
        g_autofree char *grant = grants_format(inspection->target_grants, "SHOW VIEW", &schema);
        g_autofree char *unseen = sql_format("the views of %n", schema.schema);
        inspection_report_unseen(inspection, NULL, unseen, grant);
        return true;
    }
    const char *cause =
        actual || is_left_out_on_purpose(pair) ? NULL : "is missing from the target";
    g_autoptr(GError) refusal = NULL;
    if ((actual && !compare(pair, actual, &cause, error)) ||
        (cause && !try_view(pair->source->db, pair->name, &refusal, error)))
        return false;
    /* With the invoker's rights, the same error may only mean that this account lacks some. */
    if (error_server_code(refusal) == SERVER_INVALID_VIEW && !pair->wanted->invoker) {
        inspection_warn(inspection, "the view %s %s, and is invalid on the source", pair->label,
                        cause);
    } else if (cause) {
        Arena *arena = inspection->cutover->arena;
        g_autofree char *hint =
            sql_format("once the target has its definer and all that it reads, run there:\n"
                       "USE %n; CREATE OR REPLACE%s",
                       pair->routed->schema, create + strlen("CREATE"));
        *verdict = (ViewProblem){message_printf(arena, "the view %s %s", pair->label, cause),
                                 message_string(arena, hint)};
    }
    return true;
}

static bool report_unseen(const Inspection *inspection, const CutoverSource *source,
                          const TableName *view, GError **error)
{
    g_autoptr(Grants) grants = grants_read(source->db, error);
    if (!grants)
        return false;
    g_autofree char *grant =
        grants_format(grants, "SELECT, SHOW VIEW", &(TableName){.schema = view->schema});
    g_autofree char *unseen = sql_format("the views of %n", view->schema);
    inspection_report_unseen(inspection, source->instance->source_id, unseen, grant);
    return true;
}

bool inspect_view(Inspection *inspection, const CutoverSource *source, const TableName *name,
                  GError **error)
{
    g_autofree char *text = NULL;
    bool denied = false;
    g_auto(TableName) routed = {0};
    if (!rules_route(source->instance->rules, name, &routed, error) ||
        !read_view(source->db, name, &text, &denied, error))
        return false;
    if (!text)
        return !denied || report_unseen(inspection, source, name, error);
    g_autofree char *label = table_name_format(&routed);
    SqlContext context = cutover_sql_context(source->db, name->schema);
    Router router = rules_router(source->instance->rules);
    /* Routes that give a schema no one name leave its functions where they are. */
    g_autofree char *calling = body_route_functions(text, &context, &router, NULL);
    g_autofree char *create =
        inspection_route(inspection, source, name->schema, calling ? calling : text, error);
    g_autoptr(ViewDef) wanted = create ? view_def_parse(create, error) : NULL;
    ViewProblem *verdict = arena_array(inspection->cutover->arena, ViewProblem, 1);
    ViewPair pair = {inspection, source, name, &routed, label, text, wanted};
    if (!wanted || !judge(&pair, create, verdict, error)) {
        g_prefix_error(error, "the view %s: ", label);
        return false;
    }
    if (!verdict->text || !g_hash_table_contains(inspection->views, label))
        g_hash_table_insert(inspection->views, g_steal_pointer(&label), verdict);
    return true;
}

void inspect_views_finish(const Inspection *inspection)
{
    g_autoptr(GList) labels =
        g_list_sort(g_hash_table_get_keys(inspection->views), (GCompareFunc)strcmp);
    for (const GList *label = labels; label; label = label->next) {
        const ViewProblem *verdict = g_hash_table_lookup(inspection->views, label->data);
        if (verdict->text)
            inspection_object(inspection, OBSTACLE_VIEW, verdict->hint, "%s", verdict->text);
    }
}
