/* A source's tables and their sizes, what the copy locks, and how long it takes. */
#include "lib/base/error.h"
#include "lib/catalog/engine.h"
#include "lib/catalog/foreign_keys.h"
#include "master/plan/estimate.h"
#include "master/plan/plan_private.h"

enum {
    FIRST_READ_ROWS = 4,
    READ_GROWTH = 4,
    ENOUGH_BYTES = 4 << 20, /* so the last read holds less than four times that */
    ENOUGH_MICROSECONDS = 250000,
    MAX_TABLES_TRIED = 5, /* for one that has rows, and may be read */
    MAX_LOCKS_NAMED = 10,
};

typedef struct {
    const TakenTable *taken;
    const ServerObject *listed;
} SizedTable;

static int compare_sizes(const void *a, const void *b)
{
    uint64_t left = ((const SizedTable *)a)->listed->bytes;
    uint64_t right = ((const SizedTable *)b)->listed->bytes;
    return (left < right) - (left > right);
}

/* SizedTable, the largest first. */
static GArray *find_sizes(const SourcePlanning *planning)
{
    g_autoptr(GHashTable) by_name = table_name_index_new();
    for (guint i = 0; i < planning->listed->len; i++)
        g_hash_table_add(by_name, planning->listed->pdata[i]);
    GArray *tables = ARRAY_OF(SizedTable);
    FOR_EACH_ELEMENT (const TakenTable, taken, planning->facts->tables) {
        SizedTable table = {taken, g_hash_table_lookup(by_name, &taken->name)};
        if (table.listed)
            g_array_append_val(tables, table);
    }
    g_array_sort(tables, compare_sizes);
    return tables;
}

static void list_table(const SourcePlanning *planning, const SizedTable *table)
{
    Pb__PlanSource *plan = planning->plan;
    plan->rows += table->listed->rows;
    plan->bytes += table->listed->bytes;
    if (plan->tablecount++ >= planning->limit)
        return;
    Pb__PlanTable *entry = message_new(planning->arena, &pb__plan_table__descriptor);
    entry->table = precheck_label(planning->arena, &table->taken->name, NULL);
    entry->target = precheck_label(planning->arena, &table->taken->target, NULL);
    entry->rows = table->listed->rows;
    entry->bytes = table->listed->bytes;
    entry->copied = table->taken->copied;
    MESSAGE_APPEND(planning->arena, plan, tables, entry);
}

static bool has_rows_to_copy(const SizedTable *table)
{
    return table->taken->copied && engine_holds_rows(table->listed->engine);
}

static void need_lock(const SourcePlanning *planning, const TableName *name, const char *purpose)
{
    if (copy_config_may_lock(&planning->source->instance->copy))
        plan_need(planning->facts->grants, planning->grants, "LOCK TABLES",
                  &(TableName){name->schema, NULL}, purpose);
}

static void list_held_locks(const SourcePlanning *planning, const GArray *tables)
{
    bool may_lock = copy_config_may_lock(&planning->source->instance->copy);
    FOR_EACH_ELEMENT (const SizedTable, table, tables) {
        if (!has_rows_to_copy(table) || engine_has_snapshots(table->listed->engine))
            continue;
        need_lock(planning, &table->taken->name, "to copy tables that have no snapshots");
        const char *label = precheck_label(planning->arena, &table->taken->name, NULL);
        if (!may_lock)
            PLAN_WARN(planning,
                      "the copy will stop at %s, which needs a lock that the task forbids", label);
        else if (planning->plan->n_locks < planning->limit)
            MESSAGE_APPEND(planning->arena, planning->plan, locks,
                           message_printf(planning->arena,
                                          "%s (%s): writes wait until it is copied", label,
                                          table->listed->engine));
    }
}

/* Where the server does not say which place in the binlog a snapshot has. */
static bool list_brief_locks(const SourcePlanning *planning, const GArray *tables, GError **error)
{
    g_autoptr(GArray) keys = foreign_keys_read(planning->db, error);
    g_autoptr(GHashTable) cascading = table_name_index_new();
    FOR_EACH_ELEMENT (ForeignKey, key, keys) {
        if (key->on_update || key->on_delete) {
            g_hash_table_add(cascading, &key->parent);
            g_hash_table_add(cascading, &key->child);
        }
    }
    g_autoptr(GString) names = g_string_new(NULL);
    unsigned count = 0;
    FOR_EACH_ELEMENT (const SizedTable, table, tables) {
        const TableName *name = &table->taken->name;
        if (has_rows_to_copy(table) && engine_has_snapshots(table->listed->engine) &&
            (!table->taken->has_key || g_hash_table_contains(cascading, name)) &&
            count++ < MAX_LOCKS_NAMED)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                                   precheck_label(planning->arena, name, NULL));
    }
    if (count > MAX_LOCKS_NAMED)
        g_string_append_printf(names, " and %u more", count - MAX_LOCKS_NAMED);
    if (count > 0)
        MESSAGE_APPEND(
            planning->arena, planning->plan, locks,
            message_printf(planning->arena,
                           "%s (no key, or a cascade): for a moment, and only if they are "
                           "written without a pause; that needs LOCK TABLES",
                           names->str));
    return keys != NULL;
}

/* Reads more of the table's first rows each time, so that rows of any size keep it short. */
static bool time_read(Db *db, const ServerObject *table, TimedRead *read, GError **error)
{
    for (uint64_t limit = FIRST_READ_ROWS;; limit *= READ_GROWTH) {
        int64_t start = g_get_monotonic_time();
        g_autoptr(DbResult) rows = db_query(db, error, "SELECT * FROM %t LIMIT %u",
                                            table->name.schema, table->name.table, limit);
        if (!rows)
            return false;
        *read = (TimedRead){.microseconds = g_get_monotonic_time() - start};
        uint64_t sent = 0;
        for (; db_result_next(rows); read->rows++)
            for (unsigned i = 0; i < db_result_columns(rows); i++)
                sent += db_result_bytes(rows, i).size + sizeof(char *);
        read->bytes = read->rows < limit ? MAX(table->bytes, sent)
                      : table->row_bytes ? read->rows * table->row_bytes
                                         : sent;
        if (read->rows < limit || sent >= ENOUGH_BYTES || read->microseconds >= ENOUGH_MICROSECONDS)
            return true;
    }
}

static bool estimate(const SourcePlanning *planning, const GArray *tables, GError **error)
{
    uint64_t rows = 0, bytes = 0;
    TimedRead read = {0};
    const ServerObject *sample = NULL;
    for (guint i = 0, tried = 0; i < tables->len; i++) {
        const SizedTable *table = &g_array_index(tables, SizedTable, i);
        if (!has_rows_to_copy(table))
            continue;
        rows += table->listed->rows;
        bytes += table->listed->bytes;
        if (sample || tried++ >= MAX_TABLES_TRIED)
            continue;
        g_autoptr(GError) cause = NULL;
        if (time_read(planning->db, table->listed, &read, &cause) && read.rows > 0)
            sample = table->listed;
        if (precheck_lost_server(cause))
            return error_move(error, &cause);
    }
    if (!sample)
        return true;
    const ThrottleLimits *limits = &planning->options->task->throttle.limits;
    CopyDuration duration = estimate_duration(&read, rows, bytes, limits);
    g_autofree char *size = g_format_size_full(read.bytes, G_FORMAT_SIZE_IEC_UNITS);
    Pb__PlanDuration *entry = message_new(planning->arena, &pb__plan_duration__descriptor);
    entry->leastseconds = duration.least;
    entry->mostseconds = duration.most;
    entry->basis = message_printf(
        planning->arena,
        "one connection read %" G_GUINT64_FORMAT " rows (%s) of %s in %.1f ms; writes were not "
        "timed, and are taken to cost 1 to %d times as much%s",
        read.rows, size, precheck_label(planning->arena, &sample->name, NULL),
        (double)read.microseconds / 1000, SLOWEST_WRITE_FACTOR,
        limits->rows_per_second || limits->bytes_per_second ? "; the task's throttle is counted"
                                                            : "");
    planning->plan->duration = entry;
    return true;
}

bool plan_tables(const SourcePlanning *planning, GError **error)
{
    g_autoptr(GArray) tables = find_sizes(planning);
    for (guint i = 0; i < tables->len; i++)
        list_table(planning, &g_array_index(tables, SizedTable, i));
    planning->plan->copies = planning->facts->copies;
    if (!planning->facts->copies)
        return true;
    list_held_locks(planning, tables);
    bool locks_briefly = copy_config_may_lock(&planning->source->instance->copy) &&
                         !db_can(planning->db, TELLS_SNAPSHOT_POSITION);
    return (!locks_briefly || list_brief_locks(planning, tables, error)) &&
           estimate(planning, tables, error);
}
