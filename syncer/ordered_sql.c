/* The ordered path: changes one after another, with like neighbours in one statement. */
#include "lib/db/quote.h"
#include "lib/table/row_sql.h"
#include "syncer/lane_sql.h"
#include "syncer/regroup.h"

typedef enum {
    CHECKS_UNKNOWN,
    CHECKS_OFF,
    CHECKS_ON,
} Checks;

typedef struct {
    Script *script;
    const Batch *batch;
    const GPtrArray *changes;
    guint next;
    Checks foreign_key_checks;
} Writer;

static bool set_checks(Writer *writer, const Change *change, bool on, GError **error)
{
    Checks wanted = on ? CHECKS_ON : CHECKS_OFF;
    if (writer->foreign_key_checks == wanted ||
        (change->binding && !change->binding->target->tie.group))
        return true;
    writer->foreign_key_checks = wanted;
    return script_add(writer->script, on ? "SET foreign_key_checks=1" : "SET foreign_key_checks=0",
                      NULL, error);
}

static bool is_lenient(const Change *change)
{
    return change->after && binding_row_has_enum_error(change->binding, change->after);
}

static bool close_lookup(Writer *writer, const Change *change, const Cell *row, bool checked,
                         GError **error)
{
    GString *sql = g_string_append(writer->script->sql, " WHERE ");
    if (!row_sql_append_match(sql, change->binding, row, error))
        return false;
    g_string_append(sql, " LIMIT 1");
    return script_close(writer->script, checked && !change->may_be_gone ? 1 : ANY_ROWS, change,
                        error);
}

static bool write_delete(Writer *writer, const Change *change, bool checked, GError **error)
{
    sql_append(script_open(writer->script), "DELETE FROM %s", change->binding->target->quoted_name);
    return close_lookup(writer, change, change->before, checked, error);
}

static bool write_update(Writer *writer, const Change *change, const char *verb, bool checked,
                         GError **error)
{
    GString *sql = script_open(writer->script);
    sql_append(sql, "%s %s SET ", verb, change->binding->target->quoted_name);
    return row_sql_append_assignments(sql, change->binding, change->after, error) &&
           close_lookup(writer, change, change->before, checked, error);
}

/* The next change, if it can share head's statement. */
static const Change *next_like(const Writer *writer, const Change *head)
{
    if (writer->next >= writer->changes->len || writer->batch->row_by_row || is_lenient(head))
        return NULL;
    const Change *change = g_ptr_array_index(writer->changes, writer->next);
    if (change->binding != head->binding || change->foreign_key_checks != head->foreign_key_checks)
        return NULL;
    bool alike = head->before ? !writer->batch->idempotent && regroup_is_plain_update(head) &&
                                    regroup_is_plain_update(change)
                              : !change->before && !is_lenient(change);
    return alike ? change : NULL;
}

/* Takes in the like changes that follow. An upsert keeps the columns that only the target has. */
static bool write_insert(Writer *writer, const Change *head, bool overwrite, GError **error)
{
    const Binding *binding = head->binding;
    bool upsert = overwrite ? binding->has_extras && binding->has_identity : head->before != NULL;
    GString *sql = script_open(writer->script);
    sql_append(sql, "%s INTO %s %s VALUES ", overwrite && !upsert ? "REPLACE" : "INSERT",
               binding->target->quoted_name, binding->column_list);
    if (!row_sql_append_values(sql, binding, head->after, 0, error))
        return false;
    uint64_t rows = 1;
    for (const Change *change;
         !script_statement_is_full(writer->script) && (change = next_like(writer, head));
         writer->next++, rows++)
        if (!row_sql_append_values(g_string_append_c(sql, ','), binding, change->after, 0, error))
            return false;
    if (upsert)
        row_sql_append_upsert_tail(sql, binding, 0);
    /* An upsert counts a changed row twice. */
    return script_close(writer->script, overwrite ? ANY_ROWS : rows * (upsert ? 2 : 1),
                        rows == 1 ? head : NULL, error);
}

static bool write_strictly(Writer *writer, const Change *change, GError **error)
{
    if (!change->before || next_like(writer, change))
        return write_insert(writer, change, false, error);
    return change->after ? write_update(writer, change, "UPDATE", true, error)
                         : write_delete(writer, change, true, error);
}

/* Leaves the row as the change did, whatever the target held. */
static bool write_overwriting(Writer *writer, const Change *change, GError **error)
{
    const Binding *binding = change->binding;
    if (!change->after)
        return write_delete(writer, change, false, error);
    if (change->before && change->partial)
        return write_update(writer, change, "UPDATE", false, error);
    if (change->before) {
        bool moves = !binding->has_identity ||
                     !cells_equal(binding_key(binding, 0)->inputs, change->before, change->after);
        /* Only a real update cascades, and carries the target's own columns to a new key. */
        bool updates =
            binding->has_identity && (binding->target->tie.group || (moves && binding->has_extras));
        if (updates && !write_update(writer, change, "UPDATE IGNORE", false, error))
            return false;
        if (moves && (!set_checks(writer, change, false, error) ||
                      !write_delete(writer, change, false, error)))
            return false;
    }
    /* With checks on, REPLACE would cascade to the children of the row that it replaces. */
    return set_checks(writer, change, false, error) && write_insert(writer, change, true, error);
}

static bool write_row(Writer *writer, const Change *change, GError **error)
{
    /* A table that cannot roll back may hold part of a failed attempt. */
    const Binding *binding = change->binding;
    bool overwrite =
        writer->batch->idempotent || (!binding->target->transactional && binding->has_identity);
    /* What a lax session stored, strict mode may refuse: a generated value, or a partial image that
     * leaves out a column with no default. */
    bool lenient = is_lenient(change) || (writer->batch->row_by_row && binding->may_be_lenient &&
                                          (binding->generates || change->partial));
    return (!lenient ||
            script_add(writer->script, "SET sql_mode='" ROW_SQL_MODE_LENIENT "'", NULL, error)) &&
           (overwrite ? write_overwriting : write_strictly)(writer, change, error) &&
           (!lenient || script_add(writer->script, "SET sql_mode='" ROW_SQL_MODE "'", NULL, error));
}

/* Unlike ours, a user's names may stand without quotes, and are then read only as text. */
static bool write_statement(Script *script, const Change *change, GError **error)
{
    return script_add(script, db_reading_sql(script->db, DB_READS_TEXT), NULL, error) &&
           script_add(script, change->statement, change, error) &&
           script_add(script, db_reading_sql(script->db, DB_READS_BYTES), NULL, error);
}

bool lane_sql_write_ordered(Script *script, const Batch *batch, const GPtrArray *changes,
                            GError **error)
{
    Writer writer = {.script = script, .batch = batch, .changes = changes};
    while (writer.next < changes->len) {
        const Change *change = g_ptr_array_index(changes, writer.next++);
        if (set_checks(&writer, change, change->foreign_key_checks, error) &&
            (change->binding ? write_row(&writer, change, error)
                             : write_statement(script, change, error)))
            continue;
        if (!script->failed_sql) /* it was not sent: a value could not be written */
            script->failed_change = change;
        return false;
    }
    return true;
}
