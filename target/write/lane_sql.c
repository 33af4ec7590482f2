#include "target/write/lane_sql.h"

#include "lib/db/quote.h"
#include "target/row/literal.h"
#include "target/row/row_sql.h"
#include "target/write/generated_check.h"

/* Far below where the optimiser runs out of memory for ranges and scans the table. */
enum {
    KEYS_PER_DELETE = 1000
};

/* Writes one statement for rows of one table, starting at *next and moving it on. */
typedef bool (*WriteRun)(Script *script, const GPtrArray *rows, guint *next, GError **error);

/* In key order, rows lie all over the batch. Each step needs what the one before it fetched. */
PREFETCHER prefetch_after(const GPtrArray *rows, guint index)
{
    if (index + 3 * PREFETCH_STRIDE >= rows->len)
        return;
    __builtin_prefetch(g_ptr_array_index(rows, index + 3 * PREFETCH_STRIDE));
    const NetRow *far = g_ptr_array_index(rows, index + 2 * PREFETCH_STRIDE);
    __builtin_prefetch(far->current ? far->current : far->original);
    const NetRow *near = g_ptr_array_index(rows, index + PREFETCH_STRIDE);
    binding_prefetch_values(near->binding, near->current ? near->current : near->original);
}

static const NetRow *next_in_run(const Script *script, const GPtrArray *rows, guint first,
                                 guint next)
{
    if (next >= rows->len)
        return NULL;
    const NetRow *head = g_ptr_array_index(rows, first);
    const NetRow *row = g_ptr_array_index(rows, next);
    prefetch_after(rows, next);
    bool joins = row->binding->target == head->binding->target &&
                 row->untouched == head->untouched && !script_statement_is_full(script);
    return next == first || joins ? row : NULL;
}

static bool write_deletes(Script *script, const GPtrArray *rows, guint *next, GError **error)
{
    guint first = *next;
    const Binding *binding = ((const NetRow *)g_ptr_array_index(rows, first))->binding;
    const GArray *identity = binding_key(binding, 0)->inputs;
    const BoundColumn *column = binding_column(binding, g_array_index(identity, unsigned, 0));
    bool as_list = identity->len == 1 && row_sql_equals_finds(column->target);
    GString *sql = script_open_for(script, binding);
    sql_append(sql, "DELETE FROM %s WHERE ", binding->target->quoted_name);
    if (as_list)
        sql_append(sql, "%s IN ", column->quoted_name);
    g_string_append_c(sql, '(');
    for (const NetRow *row;
         *next - first < KEYS_PER_DELETE && (row = next_in_run(script, rows, first, *next));
         ++*next) {
        if (*next > first)
            g_string_append(sql, as_list ? "," : " OR ");
        if (!(as_list ? literal_append(sql, row->binding, column->cell, row->original, error)
                      : row_sql_append_match(sql, row->binding, row->original, error)))
            return false;
    }
    g_string_append_c(sql, ')');
    return script_close(script, *next - first, NULL, error);
}

static bool open_insert(Script *script, const GPtrArray *rows, guint *next, bool upserts,
                        GError **error)
{
    guint first = *next;
    const Binding *binding = ((const NetRow *)g_ptr_array_index(rows, first))->binding;
    GString *sql = script_open_for(script, binding);
    sql_append(sql, "INSERT INTO %s %s VALUES ", binding->target->quoted_name,
               binding->column_list);
    for (const NetRow *row; (row = next_in_run(script, rows, first, *next)); ++*next) {
        if (*next > first)
            g_string_append_c(sql, ',');
        if (!row_sql_append_values(sql, row->binding, row->current, row->untouched, error))
            return false;
        if (upserts && binding->upserts_singly) {
            ++*next;
            break;
        }
    }
    return true;
}

static bool check_generated(Script *script, const GPtrArray *rows, guint first, guint end,
                            GError **error)
{
    if (!((const NetRow *)g_ptr_array_index(rows, first))->binding->compares)
        return true;
    g_autoptr(GArray) changes = ARRAY_OF(Change);
    for (guint i = first; i < end; i++) {
        const NetRow *row = g_ptr_array_index(rows, i);
        g_array_append_val(changes, ((Change){.binding = row->binding, .after = row->current}));
    }
    return generated_check_write(script, changes, NULL, error);
}

static bool write_inserts(Script *script, const GPtrArray *rows, guint *next, GError **error)
{
    guint first = *next;
    const Binding *binding = ((const NetRow *)g_ptr_array_index(rows, first))->binding;
    Write write = {.def = binding->target->def, .binding = binding};
    return open_insert(script, rows, next, false, error) &&
           script_close_write(script, &write, *next - first, NULL, error) &&
           check_generated(script, rows, first, *next, error);
}

static bool write_updates(Script *script, const GPtrArray *rows, guint *next, GError **error)
{
    guint first = *next;
    if (!open_insert(script, rows, next, true, error))
        return false;
    const NetRow *head = g_ptr_array_index(rows, first);
    Write write = {.def = head->binding->target->def, .binding = head->binding};
    write.values_calls =
        row_sql_append_upsert_tail(script->sql, head->binding, head->current, head->untouched);
    /* A changed row counts twice and an inserted one once, so a missing row shows, and is
     * rolled back with its stand-ins. */
    return script_close_write(script, &write, (uint64_t)(*next - first) * 2, NULL, error) &&
           check_generated(script, rows, first, *next, error);
}

static bool write_runs(Script *script, const GPtrArray *rows, WriteRun write, GError **error)
{
    for (guint next = 0; next < rows->len;)
        if (!write(script, rows, &next, error))
            return false;
    return true;
}

bool lane_sql_write(Script *script, KeylessWriter *keyless, const WriteMode *mode,
                    const LanePlan *plan, bool is_last, GError **error)
{
    /* Rows travel in the packet of the check, and are rolled back if it fails. But a table that has
     * just become MyISAM would keep them, so those that cannot be written twice wait for it. */
    return script_check_tables(script, plan->tables, error) &&
           (plan->repeatable || script_flush(script, error)) &&
           keyless_settle(keyless, script, plan->ordered, error) &&
           lane_sql_write_ordered(script, mode, plan->ordered, error) &&
           keyless_write(keyless, script, mode, plan->keyless, is_last, error) &&
           (!is_last || keyless_settle(keyless, script, NULL, error)) &&
           write_runs(script, plan->deletes, write_deletes, error) &&
           write_runs(script, plan->key_updates, write_updates, error) &&
           write_runs(script, plan->inserts, write_inserts, error) &&
           write_runs(script, plan->updates, write_updates, error);
}
