#include "target/write/keyless.h"

#include "lib/base/arena.h"
#include "lib/base/error.h"
#include "lib/base/log.h"
#include "target/write/keyless_scan.h"
#include "target/write/lane_sql.h"

enum {
    FEWEST_FOR_SCAN = 16,
    FIRST_TRIAL = 2,
    /* Costs, in rows that a plain search reads. */
    STATEMENT_COST = 200, /* above that of the same change in a scan */
    SCANNED_ROW_COST = 20,
    DELETED_ROWS_PER_READ = 4, /* a search passes over them, and the server does not count that */
};

/* What is known of one table in this transaction. */
typedef struct {
    bool is_measured;
    uint64_t rows;         /* the target's estimate */
    uint64_t searched;     /* old rows that were looked for one by one */
    uint64_t search_reads; /* what each of the last of them cost */
    bool is_refused;       /* the target makes no temporary table for it */
    KeylessScan *scan;     /* NULL unless old rows are waiting */
} TableState;

struct KeylessWriter {
    const char *schema;
    GHashTable *tables; /* a quoted name to TableState */
    unsigned scans;
};

static bool is_whole(const Change *change)
{
    for (guint i = 0; change->partial && change->before && i < change->binding->columns->len; i++)
        if (change->before[i].state == CELL_ABSENT ||
            (change->after && change->after[i].state == CELL_JSON_DIFF))
            return false;
    return true;
}

bool keyless_takes(const Change *change)
{
    const Binding *binding = change->binding;
    return binding->keys->len == 0 && !binding->has_extras && !binding->compares &&
           server_can(&(DbServer){.flavor = binding->flavor}, WRITES_BY_TEMPORARY_TABLE) &&
           !binding->target->fk_group.group && binding->target->transactional &&
           !change->may_be_gone && !change->tolerant && is_whole(change) &&
           !(change->before && binding_row_has_enum_error(binding, change->before)) &&
           !(change->after && binding_row_has_enum_error(binding, change->after));
}

static void table_state_free(TableState *state)
{
    keyless_scan_free(state->scan);
    g_free(state);
}

KeylessWriter *keyless_writer_new(const char *schema)
{
    KeylessWriter *writer = g_new0(KeylessWriter, 1);
    writer->schema = schema;
    writer->tables = string_map_new((GDestroyNotify)table_state_free);
    return writer;
}

void keyless_writer_free(KeylessWriter *writer)
{
    g_hash_table_unref(writer->tables);
    g_free(writer);
}

/* The changes of one table that are still to be written. */
typedef struct {
    Script *script;
    const WriteMode *mode;
    const Change *const *changes;
    guint count;
    guint searches; /* how many of them have an old row */
} Backlog;

static bool count_reads(Script *script, uint64_t *reads, GError **error)
{
    g_autoptr(DbResult) rows =
        script_flush(script, error)
            ? db_query(script->db, error, "SHOW SESSION STATUS LIKE 'Handler_read%%'")
            : NULL;
    for (*reads = 0; rows && db_result_next(rows);)
        *reads += db_result_number(rows, 1);
    return rows != NULL;
}

static bool measure_table(Script *script, const TargetTable *table, TableState *state,
                          GError **error)
{
    g_autoptr(DbResult) plan =
        script_flush(script, error)
            ? db_query(script->db, error, "EXPLAIN FORMAT=TRADITIONAL SELECT * FROM %s",
                       table->quoted_name)
            : NULL;
    if (plan && db_result_next(plan))
        state->rows = db_result_number(plan, db_is_mariadb(script->db) ? 8 : 9);
    state->is_measured = true;
    return plan != NULL;
}

/* Writes the next changes as they are, up to that many with an old row. */
static bool write_one_by_one(Backlog *backlog, TableState *state, guint searches, GError **error)
{
    g_autoptr(GPtrArray) changes = g_ptr_array_new();
    for (; backlog->count > 0; backlog->changes++, backlog->count--) {
        const Change *change = *backlog->changes;
        if (change->before && searches-- == 0)
            break;
        backlog->searches -= change->before != NULL;
        state->searched += change->before != NULL;
        g_ptr_array_add(changes, (gpointer)change);
    }
    return lane_sql_write_ordered(backlog->script, backlog->mode, changes, error);
}

static bool try_one_by_one(Backlog *backlog, TableState *state, GError **error)
{
    guint searches = (guint)MIN(MAX(state->searched, FIRST_TRIAL), backlog->searches);
    uint64_t before = 0, after = 0;
    if (!count_reads(backlog->script, &before, error) ||
        !write_one_by_one(backlog, state, searches, error) ||
        !count_reads(backlog->script, &after, error))
        return false;
    state->search_reads = (after - before) / searches;
    return true;
}

/* A transaction that goes on is taken to be half done. */
static bool scan_pays(const Backlog *backlog, const TableState *state, bool is_last)
{
    const TableDef *def = backlog->changes[0]->binding->target->def;
    uint64_t searches = backlog->searches + (is_last ? 0 : backlog->searches + state->searched);
    uint64_t passed = def->keys->len == 0 ? state->searched / DELETED_ROWS_PER_READ : 0;
    return searches * (STATEMENT_COST + state->search_reads + passed) >
           state->rows * SCANNED_ROW_COST;
}

static bool open_scan(KeylessWriter *writer, const Backlog *backlog, TableState *state,
                      GError **error)
{
    const Binding *binding = backlog->changes[0]->binding;
    if (!script_flush(backlog->script, error))
        return false;
    g_autoptr(GError) cause = NULL;
    state->scan = keyless_scan_new(backlog->script, writer->schema, writer->scans++, binding,
                                   state->rows, &cause);
    state->is_refused = error_is(cause, ERROR_DB_REFUSED);
    if (state->is_refused)
        log_warn("each change of %s, which has no key, searches the table, because the target "
                 "makes no temporary table in %s: %s",
                 binding->target->quoted_name, writer->schema, cause->message);
    return state->scan || state->is_refused || error_move(error, &cause);
}

/* A minimal image of an update has only the columns that were set. */
static const Cell *complete_new_row(Arena *arena, const Change *change)
{
    if (!change->partial || !change->before)
        return change->after;
    guint count = change->binding->columns->len;
    Cell *row = arena_array(arena, Cell, count);
    for (guint i = 0; i < count; i++)
        row[i] = change->after[i].state == CELL_ABSENT ? change->before[i] : change->after[i];
    return row;
}

static bool write_through_scan(const Backlog *backlog, KeylessScan *scan, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GPtrArray) inserts = g_ptr_array_new();
    g_autoptr(GPtrArray) deletes = g_ptr_array_new();
    for (guint i = 0; i < backlog->count; i++) {
        const Change *change = backlog->changes[i];
        if (change->before)
            g_ptr_array_add(deletes, (gpointer)change);
        if (!change->after)
            continue;
        Change *insert = arena_array(arena, Change, 1);
        *insert = (Change){.binding = change->binding,
                           .after = complete_new_row(arena, change),
                           .foreign_key_checks = true,
                           .partial = change->partial && !change->before};
        g_ptr_array_add(inserts, insert);
    }
    /* The script points to the inserts until it has been sent. */
    return lane_sql_write_ordered(backlog->script, backlog->mode, inserts, error) &&
           keyless_scan_add(scan, backlog->script, deletes, error) &&
           script_flush(backlog->script, error);
}

static bool write_table(KeylessWriter *writer, Backlog *backlog, bool is_last, GError **error)
{
    const TargetTable *table = backlog->changes[0]->binding->target;
    TableState *state = g_hash_table_lookup(writer->tables, table->quoted_name);
    if (!state) {
        state = g_new0(TableState, 1);
        state->is_refused = !db_can(backlog->script->db, HAS_RECURSIVE_QUERIES);
        g_hash_table_insert(writer->tables, g_strdup(table->quoted_name), state);
    }
    while (!state->scan && !state->is_refused && backlog->searches > 0 &&
           backlog->searches + (is_last ? 0 : state->searched) >= FEWEST_FOR_SCAN) {
        if ((!state->is_measured && !measure_table(backlog->script, table, state, error)) ||
            !(scan_pays(backlog, state, is_last) ? open_scan(writer, backlog, state, error)
                                                 : try_one_by_one(backlog, state, error)))
            return false;
    }
    return state->scan ? write_through_scan(backlog, state->scan, error)
                       : write_one_by_one(backlog, state, backlog->searches, error);
}

bool keyless_write(KeylessWriter *writer, Script *script, const WriteMode *mode,
                   const GPtrArray *changes, bool is_last, GError **error)
{
    const Change *const *all = (const Change *const *)changes->pdata;
    for (guint next = 0; next < changes->len;) {
        Backlog backlog = {.script = script, .mode = mode, .changes = all + next};
        for (; next < changes->len &&
               all[next]->binding->target == backlog.changes[0]->binding->target;
             next++) {
            backlog.count++;
            backlog.searches += all[next]->before != NULL;
        }
        if (!write_table(writer, &backlog, is_last, error))
            return false;
    }
    return true;
}

/* A statement or a trigger may read any table. */
static bool may_meet(const GPtrArray *changes, const char *quoted_name)
{
    FOR_EACH (const Change, change, changes) {
        const Binding *binding = change->binding;
        if (!binding || binding->target->has_triggers ||
            g_str_equal(binding->target->quoted_name, quoted_name))
            return true;
    }
    return false;
}

bool keyless_settle(KeylessWriter *writer, Script *script, const GPtrArray *changes, GError **error)
{
    FOR_EACH_ENTRY (name, value, writer->tables) {
        TableState *state = value;
        if (!state->scan || (changes && !may_meet(changes, name)))
            continue;
        g_autoptr(KeylessScan) scan = g_steal_pointer(&state->scan);
        if (!keyless_scan_run(scan, script, error))
            return false;
    }
    return true;
}
