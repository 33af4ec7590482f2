/* Auto-increment counters. A source's counter is ahead of the target's where its last rows were
 * deleted or rolled back, and the target would hand those numbers out again. */
#include "lib/base/error.h"
#include "lib/config/task_tables.h"
#include "lib/rpc/message.h"
#include "master/cutover/cutover.h"
#include "target/ddl/cutover_ddl.h"

enum {
    LOCK_WAIT_SECONDS = 30,
};

typedef struct {
    TableName table;
    const char *column;
    uint64_t next;
    uint64_t wanted; /* of a target's: the highest of its sources'; 0 if it has none */
    bool is_random;  /* of AUTO_RANDOM, whose column is the primary key; column is NULL */
} Counter;

typedef struct {
    Db *target;
    GHashTable *counters; /* cutover_name_key to Counter */
} CounterScan;

/* Its rows are for counter_at. */
static DbResult *list_counters(Db *db, GError **error)
{
    if (db_can(db, CACHES_TABLE_STATISTICS) &&
        !db_exec(db, error, "SET information_schema_stats_expiry = 0"))
        return NULL;
    /* Before MySQL 8.0 a join would read the second table anew for each row of the first. */
    return db_query(db, error,
                    "SELECT MIN(s), MIN(t), MIN(c), MAX(n) FROM ("
                    "SELECT CAST(table_schema AS BINARY) s, CAST(table_name AS BINARY) t, "
                    "CAST(column_name AS BINARY) c, 1 n FROM information_schema.columns "
                    "WHERE INSTR(extra, 'auto_increment') > 0 UNION ALL "
                    "SELECT CAST(table_schema AS BINARY), CAST(table_name AS BINARY), NULL, "
                    "auto_increment FROM information_schema.tables WHERE auto_increment > 0) both_ "
                    "GROUP BY s, t HAVING MIN(c) IS NOT NULL ORDER BY s, t");
}

static DbResult *list_random_counters(Db *db, GError **error)
{
    return db_query(db, error,
                    "SELECT table_schema, table_name, NULL, 0 FROM information_schema.tables WHERE "
                    "INSTR(tidb_row_id_sharding_info, 'PK_AUTO_RANDOM') = 1 ORDER BY 1, 2");
}

/* It borrows from the result. */
static Counter counter_at(const DbResult *row)
{
    return (Counter){.table = {(char *)db_result_text(row, 0), (char *)db_result_text(row, 1)},
                     .column = db_result_text(row, 2),
                     .next = db_result_number(row, 3)};
}

static bool inspect_source(const Cutover *cutover, const CutoverSource *source, void *data,
                           GError **error)
{
    const CounterScan *scan = data;
    g_autoptr(DbResult) rows = list_counters(source->db, error);
    while (rows && db_result_next(rows)) {
        Counter theirs = counter_at(rows);
        g_auto(TableName) routed = {0};
        if (!task_route(source->instance->rules, cutover->task->config->meta_schema, &theirs.table,
                        &routed, error))
            return false;
        g_autofree char *key = routed.schema ? cutover_name_key(scan->target, &routed) : NULL;
        Counter *ours = key ? g_hash_table_lookup(scan->counters, key) : NULL;
        if (ours && (ours->is_random || name_equal(ours->column, theirs.column)))
            ours->wanted = MAX(ours->wanted, theirs.next);
    }
    return rows != NULL;
}

static bool raise_counter(const Cutover *cutover, Db *target, const Counter *counter,
                          GError **error)
{
    /* Each TiDB server keeps a range of numbers, which replicated rows may have taken. The ALTER
     * makes them all drop it. */
    bool behind = counter->wanted > counter->next;
    if (!behind && (!counter->wanted || !db_can(target, IS_CLUSTER)))
        return true;
    g_autofree char *label = table_name_format(&counter->table);
    if (!(counter->is_random ? target_set_auto_random_base : target_set_auto_increment)(
            target, &counter->table, counter->wanted, error)) {
        g_prefix_error(error, "raise the counter of %s on the target: ", label);
        return error_set_hint(error, "the account needs ALTER, and no transaction may hold the "
                                     "table; then give the command again");
    }
    if (behind) {
        Pb__RaisedCounter *raised = message_new(cutover->arena, &pb__raised_counter__descriptor);
        raised->target = message_string(cutover->arena, label);
        raised->from = counter->next;
        raised->to = counter->wanted;
        MESSAGE_APPEND(cutover->arena, cutover->reply, counters, raised);
    }
    return true;
}

bool cutover_raise_counters(const Cutover *cutover, GError **error)
{
    g_autoptr(Db) own =
        cutover->target ? NULL : db_connect(&cutover->task->config->target, cutover->cancel, error);
    Db *target = own ? own : cutover->target;
    g_autoptr(DbResult) rows = target ? list_counters(target, error) : NULL;
    g_autoptr(DbResult) randoms = NULL;
    if (!rows ||
        (db_can(target, HAS_AUTO_RANDOM) && !(randoms = list_random_counters(target, error))) ||
        !db_limit_lock_wait(target, LOCK_WAIT_SECONDS, error)) {
        g_prefix_error(error, "target: ");
        return false;
    }
    g_autoptr(GPtrArray) in_order = strings_new();
    g_autoptr(GHashTable) counters = string_map_new(NULL);
    for (DbResult *row; db_result_next(row = rows) || (randoms && db_result_next(row = randoms));) {
        Counter *counter = g_new(Counter, 1);
        *counter = counter_at(row);
        counter->is_random = row == randoms;
        g_ptr_array_add(in_order, counter);
        g_hash_table_insert(counters, cutover_name_key(target, &counter->table), counter);
    }
    if (!cutover_visit_sources(cutover, inspect_source, &(CounterScan){target, counters}, error))
        return false;
    for (guint i = 0; i < in_order->len; i++)
        if (!raise_counter(cutover, target, g_ptr_array_index(in_order, i), error))
            return false;
    return true;
}
