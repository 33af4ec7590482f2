/* A server does not list the tables that an account may not read, so only the target shows that
 * one was left out. */
#include "checker/plan/plan_private.h"
#include "lib/base/error.h"
#include "lib/config/task_tables.h"
#include "lib/db/quote.h"

enum {
    MAX_NAMED = 10,
    SERVER_NO_SUCH_SCHEMA = 1049,
    SERVER_NO_SUCH_TABLE = 1146,
};

typedef struct {
    const TaskConfig *task;
    GHashTable *fed;     /* TableName, routed or of a target's part */
    GHashTable *renamed; /* each schema that routes lead into, to the set of those they lead from */
} Coverage;

static void note_route(const Coverage *coverage, char *from, char *to)
{
    if (!g_hash_table_contains(coverage->renamed, to))
        g_hash_table_insert(coverage->renamed, to, g_hash_table_new(g_str_hash, g_str_equal));
    g_hash_table_add(g_hash_table_lookup(coverage->renamed, to), from);
}

static void note_table(const Coverage *coverage, const CheckTable *table)
{
    g_hash_table_add(coverage->fed, (void *)&table->name);
    FOR_EACH_PART (part, table) {
        if (part->server->side == SIDE_TARGET)
            g_hash_table_add(coverage->fed, &part->name);
        else if (!g_str_equal(part->name.schema, table->name.schema))
            note_route(coverage, part->name.schema, table->name.schema);
    }
}

static bool is_covered(const Coverage *coverage, const TableName *name, bool *covered,
                       GError **error)
{
    const TaskConfig *task = coverage->task;
    *covered = g_hash_table_contains(coverage->renamed, name->schema);
    for (guint i = 0; i < task->instances->len && !*covered; i++) {
        const Rules *rules = ((const InstanceConfig *)task->instances->pdata[i])->rules;
        g_auto(TableName) routed = {0};
        bool included = false;
        if (!rules_include(rules, name, &included, error))
            return false;
        *covered =
            rules_merge_into(rules, name) || (included && rules_route(rules, name, &routed, NULL) &&
                                              table_name_equal(&routed, name));
    }
    return !*covered || !task->check.only ||
           table_globs_match(task->check.only, name, covered, error);
}

/* A server says that a table does not exist only to an account that could read it. */
static bool find_denial(Db *db, const char *schema, const char *table, bool *denied, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (db_exec(db, &cause, "SELECT 1 FROM %t LIMIT 0", schema, table))
        return true;
    *denied |= error_server_code(cause) != SERVER_NO_SUCH_TABLE &&
               error_server_code(cause) != SERVER_NO_SUCH_SCHEMA;
    return error_is(cause, ERROR_DB_REFUSED) || error_is(cause, ERROR_DB_ACCESS) ||
           error_move(error, &cause);
}

/* Asks every source for the tables that could feed the target's. */
static bool count_unfed(CheckPlan *plan, const Coverage *coverage, Readers *readers,
                        const TableName *name, GError **error)
{
    GHashTable *source_schemas = g_hash_table_lookup(coverage->renamed, name->schema);
    g_autoptr(GList) schemas =
        source_schemas ? g_hash_table_get_keys(source_schemas) : g_list_append(NULL, name->schema);
    bool denied = false;
    for (guint i = 0; i < coverage->task->instances->len; i++) {
        const Reader *source = readers_get(readers, plan->servers->pdata[i], error);
        for (const GList *schema = schemas; schema && !denied; schema = schema->next)
            if (!source || !find_denial(source->db, schema->data, name->table, &denied, error))
                return false;
        if (denied)
            break;
    }
    omissions_add_table(&plan->omitted, denied ? OMISSION_UNREADABLE : OMISSION_TARGET_TABLES,
                        name);
    return true;
}

bool plan_unfed_tables(CheckPlan *plan, const TaskConfig *task, Readers *readers,
                       const GArray *listed, GHashTable *known, GError **error)
{
    g_autoptr(GHashTable) fed = table_name_index_new();
    g_autoptr(GHashTable) renamed =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_hash_table_unref);
    Coverage coverage = {task, fed, renamed};
    for (guint i = 0; i < plan->tables->len; i++)
        note_table(&coverage, plan->tables->pdata[i]);
    g_autoptr(GString) names = g_string_new(NULL);
    uint64_t count = 0;
    for (guint i = 0; i < listed->len; i++) {
        const TableName *name = &g_array_index(listed, ListedTable, i).name;
        bool covered = false;
        if (!g_hash_table_contains(fed, name) && !g_hash_table_contains(known, name) &&
            !name_is_meta(task->meta_schema, name) && !is_covered(&coverage, name, &covered, error))
            return false;
        if (covered && !count_unfed(plan, &coverage, readers, name, error))
            return false;
        if (covered && ++count <= MAX_NAMED)
            sql_append(names, "%s%t", count > 1 ? ", " : "", name->schema, name->table);
    }
    if (count > MAX_NAMED)
        sql_append(names, " and %u more", count - MAX_NAMED);
    if (count > 0)
        g_ptr_array_add(
            plan->warnings,
            sql_format("not checked, as no source has them or lets its account read them: %s",
                       names->str));
    return true;
}
