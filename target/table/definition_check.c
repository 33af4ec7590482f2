#include "target/table/definition_check.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "lib/db/quote.h"
#include "lib/sql/definition/show_create.h"

enum {
    QUERIES_PER_PACKET = 200
};

typedef enum {
    QUERY_LOCK,
    QUERY_TEXT,
    QUERY_TRIGGERS,
    QUERY_CHILDREN,
} QueryKind;

struct DefinitionQuery {
    QueryKind kind;
    GPtrArray *tables; /* TargetTable, all of one schema */
    GString *sql;
    bool folds_names;
};

static void query_free(DefinitionQuery *query)
{
    g_ptr_array_unref(query->tables);
    g_string_free(query->sql, true);
    g_free(query);
}

static DefinitionQuery *add_query(GPtrArray *queries, QueryKind kind, const TargetTable *table,
                                  const DbServer *server)
{
    DefinitionQuery *query = g_new(DefinitionQuery, 1);
    *query = (DefinitionQuery){kind, g_ptr_array_new(), g_string_new(NULL),
                               server->lower_case_table_names != 0};
    g_ptr_array_add(query->tables, (gpointer)table);
    g_ptr_array_add(queries, query);
    return query;
}

static void start_list_query(DefinitionQuery *query, const TargetTable *table)
{
    if (query->kind == QUERY_TRIGGERS)
        sql_append(
            query->sql,
            "SELECT event_object_schema, event_object_table FROM information_schema.triggers "
            "WHERE event_object_schema=%q AND event_object_table",
            table->stored_name.schema);
    else
        sql_append(query->sql,
                   "SELECT unique_constraint_schema, referenced_table_name, constraint_schema, "
                   "table_name, " FOREIGN_KEY_ACTIONS
                   " FROM %s WHERE unique_constraint_schema=%q AND referenced_table_name",
                   table->foreign_key_list, table->stored_name.schema);
}

/* Planning a query on information_schema costs more than running it, so a schema's tables share
 * one. But MariaDB reads a schema's whole folder for triggers, unless it is given a single name. */
static void add_list_queries(GPtrArray *queries, QueryKind kind, const GArray *uses,
                             const DbServer *server)
{
    bool single = kind == QUERY_TRIGGERS && server_can(server, LISTS_TRIGGERS_SLOWLY);
    g_autoptr(GHashTable) of_schema = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_ELEMENT (const TableUse, use, uses) {
        const TableName *name = &use->table->stored_name;
        if (kind == QUERY_CHILDREN && !use->frees_keys)
            continue;
        DefinitionQuery *query = single ? NULL : g_hash_table_lookup(of_schema, name->schema);
        if (query) {
            g_ptr_array_add(query->tables, (gpointer)use->table);
            sql_append(g_string_truncate(query->sql, query->sql->len - 1), ",%q)", name->table);
            continue;
        }
        query = add_query(queries, kind, use->table, server);
        start_list_query(query, use->table);
        sql_append(query->sql, single ? "=%q" : " IN (%q)", name->table);
        g_hash_table_insert(of_schema, name->schema, query);
    }
}

GPtrArray *definition_queries_new(const GArray *uses, const DbServer *server, bool with_locks)
{
    GPtrArray *queries = POINTERS_FREED_BY(query_free);
    FOR_EACH_ELEMENT (TableUse, use, uses) {
        const TargetTable *table = use->table;
        /* A reader's lock would deadlock with an ALTER as soon as the first write came. */
        if (with_locks && table->transactional)
            sql_append(add_query(queries, QUERY_LOCK, table, server)->sql,
                       "SELECT 1 FROM %s LIMIT 0 FOR UPDATE", table->quoted_name);
        sql_append(add_query(queries, QUERY_TEXT, table, server)->sql, "SHOW CREATE TABLE %s",
                   table->quoted_name);
    }
    if (server_can(server, HAS_PROGRAMS))
        add_list_queries(queries, QUERY_TRIGGERS, uses, server);
    add_list_queries(queries, QUERY_CHILDREN, uses, server);
    return queries;
}

const char *definition_query_sql(const DefinitionQuery *query)
{
    return query->sql->str;
}

static bool report(const char *what, const TargetTable *table, GError **error)
{
    return error_set(error, ERROR_TABLE_ALTERED, "%s %s changed on the target", what,
                     table->quoted_name);
}

static bool judge_text(const TargetTable *table, const DbReply *reply, GError **error)
{
    g_autofree char *text =
        db_reply_row_count(reply) ? show_create_without_counters(db_reply_row(reply, 0)[1]) : NULL;
    if (g_strcmp0(text, table->text) != 0)
        return report("the definition of", table, error);
    return table->utc_offset == target_table_offset_now(table) ||
           report("the offset of the task's time zone for", table, error);
}

/* The rows may name more tables than were asked for, as information_schema can ignore case. */
static bool judge_list(const DefinitionQuery *query, const DbReply *reply, GError **error)
{
    g_autoptr(FkGraph) graph = fk_graph_new();
    for (guint i = 0; i < db_reply_row_count(reply); i++) {
        char **row = db_reply_row(reply, i);
        g_autoptr(TableName) table = table_name_as_stored(row[0], row[1], query->folds_names);
        if (query->kind == QUERY_TRIGGERS) {
            fk_graph_add_trigger(graph, table);
        } else {
            g_autoptr(TableName) child = table_name_as_stored(row[2], row[3], query->folds_names);
            fk_graph_add_foreign_key(graph, child, table, row[4]);
        }
    }
    FOR_EACH (const TargetTable, table, query->tables) {
        if (query->kind == QUERY_TRIGGERS &&
            fk_graph_has_triggers(graph, &table->stored_name) != table->has_triggers)
            return report("the triggers of", table, error);
        if (query->kind == QUERY_CHILDREN &&
            fk_graph_children_digest(graph, &table->stored_name) != table->children_digest)
            return report("the foreign keys that refer to", table, error);
    }
    return true;
}

bool definition_query_judge(const DefinitionQuery *query, const DbReply *reply, GError **error)
{
    if (query->kind == QUERY_LOCK)
        return true;
    return query->kind == QUERY_TEXT ? judge_text(query->tables->pdata[0], reply, error)
                                     : judge_list(query, reply, error);
}

bool definition_query_explain(const DefinitionQuery *query, GError **error)
{
    if (!definition_is_absent(*error))
        return false;
    g_clear_error(error);
    return report("the definition of", query->tables->pdata[0], error);
}

static bool run_queries(Db *db, DefinitionQuery **queries, guint count, GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    for (guint i = 0; i < count; i++)
        sql_append(sql, i ? ";%s" : "%s", queries[i]->sql->str);
    g_autoptr(GArray) replies = db_replies_new();
    g_autoptr(GError) cause = NULL;
    if (!db_run_for_replies(db, slice_of(sql->str, sql->len), replies, &cause)) {
        definition_query_explain(queries[MIN(replies->len, count - 1)], &cause);
        return error_move(error, &cause);
    }
    for (guint i = 0; i < MIN(replies->len, count); i++)
        if (!definition_query_judge(queries[i], &g_array_index(replies, DbReply, i), error))
            return false;
    return true;
}

bool definition_check(Db *db, const GArray *uses, bool with_locks, GError **error)
{
    g_autoptr(GPtrArray) queries = definition_queries_new(uses, db_server(db), with_locks);
    for (guint first = 0; first < queries->len; first += QUERIES_PER_PACKET)
        if (!run_queries(db, (DefinitionQuery **)queries->pdata + first,
                         MIN(queries->len - first, QUERIES_PER_PACKET), error))
            return false;
    return true;
}

bool definition_check_table(Db *db, const TargetTable *table, bool with_locks, GError **error)
{
    g_autoptr(GArray) uses = ARRAY_OF(TableUse);
    g_array_append_val(uses, ((TableUse){.table = table}));
    return definition_check(db, uses, with_locks, error);
}
