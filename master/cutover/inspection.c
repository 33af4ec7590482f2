#include "master/cutover/inspection.h"

#include "lib/base/error.h"
#include "lib/catalog/listing.h"
#include "lib/catalog/visibility.h"
#include "lib/config/task_tables.h"
#include "lib/db/quote.h"
#include "lib/rpc/message.h"

enum {
    MAX_OF_ONE_KIND = 200, /* these two keep a reply within its size */
    MAX_WARNINGS = 1000,
    LOCK_WAIT_SECONDS = 30,
};

void inspection_object(const Inspection *inspection, const char *kind, const char *hint,
                       const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    Pb__CutoverResponse *reply = inspection->cutover->reply;
    unsigned count = 0;
    for (size_t i = 0; i < reply->n_obstacles; i++) {
        if (g_str_equal(reply->obstacles[i]->msg, text))
            return;
        count += g_str_equal(reply->obstacles[i]->kind, kind);
    }
    if (count > MAX_OF_ONE_KIND)
        return;
    bool is_full = count == MAX_OF_ONE_KIND;
    Arena *arena = inspection->cutover->arena;
    Pb__CutoverObstacle *obstacle = message_new(arena, &pb__cutover_obstacle__descriptor);
    obstacle->kind = message_string(arena, kind);
    obstacle->msg = is_full ? message_printf(arena, "there are more obstacles of the kind %s", kind)
                            : message_string(arena, text);
    obstacle->hint =
        message_string(arena, is_full ? "they are listed once the others are fixed" : hint);
    obstacle->allowsnoverdict = g_str_equal(kind, OBSTACLE_PRIVILEGE);
    MESSAGE_APPEND(arena, reply, obstacles, obstacle);
}

void inspection_report_unseen(const Inspection *inspection, const char *source_id,
                              const char *unseen, const char *grant)
{
    g_autofree char *server =
        source_id ? g_strconcat("source ", source_id, NULL) : g_strdup("the target");
    g_autofree char *hint = g_strdup_printf("run on %s:\n%s", server, grant);
    inspection_object(inspection, OBSTACLE_PRIVILEGE, hint, "the account of %s may not see %s",
                      server, unseen);
}

void inspection_warn(const Inspection *inspection, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    const Cutover *cutover = inspection->cutover;
    for (size_t i = 0; i < cutover->reply->n_warnings; i++)
        if (g_str_equal(cutover->reply->warnings[i], text))
            return;
    if (cutover->reply->n_warnings < MAX_WARNINGS)
        MESSAGE_APPEND(cutover->arena, cutover->reply, warnings,
                       message_string(cutover->arena, text));
}

static bool inspect_privileges(const Inspection *inspection, const CutoverSource *source,
                               GError **error)
{
    const TaskConfig *task = inspection->cutover->task->config;
    const InstanceConfig *instance = source->instance;
    VisibilityScope scope = {.rules = instance->rules,
                             .selection = task->mode == TASK_MODE_FULL ? &instance->copy : NULL,
                             .meta_schema = task->meta_schema,
                             .for_cutover = true};
    g_autoptr(GPtrArray) missing = visibility_check(source->db, &scope, error);
    FOR_EACH (const MissingGrant, one, missing)
        inspection_report_unseen(inspection, instance->source_id, one->unseen, one->grant);
    return missing != NULL;
}

/* TableName: the source's tables that the check reads. */
static GHashTable *list_planned(const CheckPlan *plan, const char *source_id)
{
    GHashTable *planned = table_name_index_new();
    FOR_EACH (const CheckTable, table, plan->tables) {
        const GPtrArray *parts = table->parts[SIDE_SOURCE];
        FOR_EACH (TablePart, part, parts)
            if (g_str_equal(part->server->name, source_id))
                g_hash_table_add(planned, &part->name);
    }
    return planned;
}

/* The values of its only row; empty if the server has no such sequence. */
static char *read_sequence(Db *db, const TableName *name, GError **error)
{
    g_autofree char *sql = sql_format(
        "SELECT CONCAT_WS(',', next_not_cached_value, minimum_value, maximum_value, start_value, "
        "increment, cache_size, cycle_option, cycle_count) FROM %t",
        name->schema, name->table);
    g_autoptr(GError) cause = NULL;
    char *values = db_query_text(db, sql, &cause);
    if (values || error_is(cause, ERROR_DB_REFUSED))
        return values ? values : g_strdup("");
    error_move(error, &cause);
    return NULL;
}

/* A sequence has no snapshots, so the check leaves it out. By now the writes have stopped. */
static bool inspect_sequence(const Inspection *inspection, const CutoverSource *source,
                             const TableName *name, const TableName *routed, GError **error)
{
    g_autofree char *wanted = read_sequence(source->db, name, error);
    g_autofree char *actual = wanted ? read_sequence(inspection->target, routed, error) : NULL;
    if (!actual || (*wanted && g_str_equal(wanted, actual)))
        return actual != NULL;
    g_autofree char *label = table_name_format(name), *there = table_name_format(routed);
    g_autofree char *hint =
        *wanted && *actual
            ? g_strdup_printf(
                  "if nothing on the target has used it, run there:\nINSERT INTO %s VALUES (%s)",
                  there, wanted)
            : g_strdup(
                  "create it on the target, let both accounts read it, or leave it out with the "
                  "task's block-allow-list");
    inspection_object(inspection, OBSTACLE_UNCHECKED, hint,
                      "the sequence %s of source %s is not the same on the target", label,
                      source->instance->source_id);
    return true;
}

static bool inspect_unplanned(Inspection *inspection, const CutoverSource *source,
                              const ServerObject *object, GError **error)
{
    const TableName *name = &object->name;
    g_auto(TableName) routed = {0};
    if (!task_route(source->instance->rules, inspection->cutover->task->config->meta_schema, name,
                    &routed, error))
        return false;
    if (!routed.schema)
        return true;
    if (object->is_view)
        return inspect_view(inspection, source, name, error);
    g_autofree char *label = table_name_format(name);
    if (object->is_sequence && !inspection->cutover->is_written &&
        !inspect_sequence(inspection, source, name, &routed, error))
        return false;
    g_ptr_array_add(inspection->partial, g_steal_pointer(&label));
    g_ptr_array_add(inspection->partial, table_name_format(&routed));
    return true;
}

static bool inspect_source(G_GNUC_UNUSED const Cutover *cutover, const CutoverSource *source,
                           void *data, GError **error)
{
    Inspection *inspection = data;
    if (!db_exec(source->db, error, "SET lock_wait_timeout=%u, sql_quote_show_create=1",
                 (uint64_t)LOCK_WAIT_SECONDS) ||
        !inspect_privileges(inspection, source, error) ||
        !inspect_tables(inspection, source, error))
        return false;
    g_autoptr(GHashTable) planned = list_planned(inspection->plan, source->instance->source_id);
    g_autoptr(GPtrArray) listed = server_list(source->db, LIST_TABLES | LIST_VIEWS, NULL, error);
    for (guint i = 0; listed && i < listed->len; i++)
        if (!g_hash_table_contains(planned, listed->pdata[i]) &&
            !inspect_unplanned(inspection, source, listed->pdata[i], error))
            return false;
    return listed != NULL;
}

static void inspection_clear(Inspection *inspection)
{
    g_clear_pointer(&inspection->views, g_hash_table_unref);
    g_clear_pointer(&inspection->partial, g_ptr_array_unref);
    g_clear_pointer(&inspection->plan, check_plan_free);
    g_clear_pointer(&inspection->target_grants, grants_free);
    g_clear_pointer(&inspection->scratch, db_close);
    g_clear_pointer(&inspection->target, db_close);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inspection, inspection_clear)

bool cutover_inspect(const Cutover *cutover, GError **error)
{
    const StoredTask *task = cutover->task;
    g_autoptr(ObjectPlan) programs = NULL;
    g_auto(Inspection) inspection = {.cutover = cutover,
                                     .programs = &programs,
                                     .target =
                                         db_connect(&task->config->target, cutover->cancel, error),
                                     .views = string_map_new(NULL),
                                     .partial = strings_new()};
    if (inspection.target &&
        db_exec(inspection.target, error, "SET lock_wait_timeout=%u, sql_quote_show_create=1",
                (uint64_t)LOCK_WAIT_SECONDS))
        inspection.target_grants = grants_read(inspection.target, error);
    if (!inspection.target_grants) {
        g_prefix_error(error, "target: ");
        return false;
    }
    inspection.plan = check_plan_new(
        &(PlanOptions){.task = task->config, .sources = task->accounts}, cutover->cancel, error);
    if (!inspection.plan || !cutover_visit_sources(cutover, inspect_source, &inspection, error))
        return false;
    inspect_views_finish(&inspection);
    return cutover_list_objects(cutover, inspection.target, &inspection, error) &&
           cutover_list_warnings(cutover, inspection.target, &inspection, error);
}

static bool inspect_sequences_of(G_GNUC_UNUSED const Cutover *cutover, const CutoverSource *source,
                                 void *inspection, GError **error)
{
    g_autoptr(GPtrArray) listed = server_list(source->db, LIST_TABLES, NULL, error);
    FOR_EACH (const ServerObject, object, listed)
        if (object->is_sequence && !inspect_unplanned(inspection, source, object, error))
            return false;
    return listed != NULL;
}

bool cutover_inspect_sequences(const Cutover *cutover, GError **error)
{
    g_auto(Inspection) inspection = {
        .cutover = cutover,
        .target = db_connect(&cutover->task->config->target, cutover->cancel, error),
        .partial = strings_new()};
    return inspection.target &&
           cutover_visit_sources(cutover, inspect_sequences_of, &inspection, error);
}
