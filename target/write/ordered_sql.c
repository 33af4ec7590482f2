/* The ordered path: changes one after another, with like neighbours in one statement. */
#include "lib/db/quote.h"
#include "target/row/duplicate_key.h"
#include "target/row/row_sql.h"
#include "target/write/cascades.h"
#include "target/write/generated_check.h"
#include "target/write/lane_sql.h"
#include "target/write/regroup.h"

typedef enum {
    CHECKS_UNKNOWN,
    CHECKS_OFF,
    CHECKS_ON,
} ForeignKeyChecks;

typedef struct {
    Script *script;
    const WriteMode *mode;
    const GPtrArray *changes;
    guint next;
    ForeignKeyChecks foreign_key_checks;
    guint cascade_end; /* before it, a cascade may take the row of a delete; see cascades.h */
} OrderedWriter;

/* An unlinked table needs no setting, but for foreign keys that the account cannot see. */
static bool set_checks(OrderedWriter *writer, const Change *change, bool on, GError **error)
{
    ForeignKeyChecks wanted = on ? CHECKS_ON : CHECKS_OFF;
    bool is_linked = !change || !change->binding || change->binding->target->fk_group.group;
    if (writer->foreign_key_checks == wanted ||
        (on && !is_linked && writer->foreign_key_checks == CHECKS_UNKNOWN))
        return true;
    writer->foreign_key_checks = wanted;
    return script_add(writer->script, on ? "SET foreign_key_checks=1" : "SET foreign_key_checks=0",
                      NULL, error);
}

static bool is_lenient(const Change *change)
{
    return change->after && binding_row_has_enum_error(change->binding, change->after);
}

static Write write_of(const Change *change)
{
    const Binding *binding = change->binding;
    return (Write){.def = binding->target->def,
                   .binding = binding,
                   .enum_errors = binding_count_enum_errors(binding, change->after),
                   .omits_columns = change->partial,
                   .ignores_conflicts = change->tolerant};
}

static const char *ignore_for(const Change *change)
{
    return change->tolerant ? " IGNORE" : "";
}

static uint64_t rows_of(const Change *change, bool checked)
{
    return checked && !change->may_be_gone ? 1 : ANY_ROWS;
}

static bool write_delete(OrderedWriter *writer, const Change *change, bool checked, GError **error)
{
    GString *sql = script_open_for(writer->script, change->binding);
    sql_append(sql, "DELETE%s FROM %s WHERE ", ignore_for(change),
               change->binding->target->quoted_name);
    if (!row_sql_append_match(sql, change->binding, change->before, error))
        return false;
    g_string_append(sql, " LIMIT 1");
    return script_close(writer->script, rows_of(change, checked), change, error);
}

typedef enum {
    UPDATE_CHECKED,      /* the old row must be there */
    UPDATE_IF_THERE,     /* it need not be */
    UPDATE_IF_ABLE,      /* nor need the keys allow the new values */
    UPDATE_IF_DIFFERENT, /* the same, on the row that has the new identity but not all the values */
} UpdateWay;

static bool write_update(OrderedWriter *writer, const Change *change, UpdateWay way, GError **error)
{
    const Binding *binding = change->binding;
    Write write = write_of(change);
    write.ignores_conflicts |= way >= UPDATE_IF_ABLE;
    GString *sql = script_open_for(writer->script, binding);
    sql_append(sql, "UPDATE %s%s SET ", write.ignores_conflicts ? "IGNORE " : "",
               binding->target->quoted_name);
    if (!row_sql_append_assignments(sql, binding, change->after, error) ||
        !row_sql_append_match(g_string_append(sql, " WHERE "), binding,
                              way == UPDATE_IF_DIFFERENT ? change->after : change->before, error))
        return false;
    if (way == UPDATE_IF_DIFFERENT &&
        !row_sql_append_whole_row_match(g_string_append(sql, " AND ("), binding, change->after,
                                        error))
        return false;
    g_string_append(sql, way == UPDATE_IF_DIFFERENT ? ") IS NOT TRUE LIMIT 1" : " LIMIT 1");
    return script_close_write(writer->script, &write, rows_of(change, way == UPDATE_CHECKED),
                              change, error);
}

/* The next change, if it can share head's statement. */
static const Change *next_like(const OrderedWriter *writer, const Change *head)
{
    if (writer->next >= writer->changes->len || writer->mode->row_by_row || is_lenient(head) ||
        head->tolerant)
        return NULL;
    const Change *change = g_ptr_array_index(writer->changes, writer->next);
    if (change->binding != head->binding || change->tolerant ||
        change->foreign_key_checks != head->foreign_key_checks ||
        change->keeps_others != head->keeps_others || change->checks_collation)
        return NULL;
    bool alike = head->before ? !writer->mode->idempotent && regroup_is_plain_update(head) &&
                                    regroup_is_plain_update(change)
                              : !change->before && !is_lenient(change);
    return alike ? change : NULL;
}

/* Takes in the like changes that follow. To overwrite, an upsert deletes nothing and keeps the
 * columns that only the target has, but only REPLACE clears another row from a second key. */
static bool write_insert(OrderedWriter *writer, const Change *head, bool overwrite, GError **error)
{
    const Binding *binding = head->binding;
    bool spares_rows = binding->has_extras || binding->keys->len == 1;
    bool upsert = overwrite ? binding->has_identity && spares_rows : head->before != NULL;
    GString *sql = script_open_for(writer->script, binding);
    sql_append(sql, "%s%s INTO %s ", overwrite && !upsert ? "REPLACE" : "INSERT", ignore_for(head),
               binding->target->quoted_name);
    bool selects = writer->mode->row_by_row && binding->generates_not_null;
    if (!selects)
        sql_append(sql, "%s VALUES ", binding->column_list);
    if (!(selects ? row_sql_append_columns_and_select(sql, binding, head->after, error)
                  : row_sql_append_values(sql, binding, head->after, 0, error)))
        return false;
    uint64_t rows = 1;
    for (const Change *change;
         !(upsert && binding->upserts_singly) && !script_statement_is_full(writer->script) &&
         (change = next_like(writer, head));
         writer->next++, rows++)
        if (!row_sql_append_values(g_string_append_c(sql, ','), binding, change->after, 0, error))
            return false;
    Write write = write_of(head);
    if (upsert)
        write.values_calls = row_sql_append_upsert_tail(sql, binding, head->after, 0);
    /* An upsert counts a changed row twice. */
    return script_close_write(writer->script, &write,
                              overwrite ? ANY_ROWS : rows * (upsert ? 2 : 1),
                              rows == 1 ? head : NULL, error);
}

/* Writes the new image unless the table has the row sought, which is one of the change's images.
 * With displaces, it takes the place of rows that have one of its unique values. */
static bool write_if_absent(OrderedWriter *writer, const Change *change, const Cell *sought,
                            bool displaces, GError **error)
{
    const Binding *binding = change->binding;
    GString *sql = script_open_for(writer->script, binding);
    sql_append(sql, "%s%s INTO %s %s ", displaces ? "REPLACE" : "INSERT", ignore_for(change),
               binding->target->quoted_name, binding->column_list);
    Write write = write_of(change);
    return row_sql_append_select_if_absent(sql, binding, change->after, sought,
                                           sought == change->after, error) &&
           script_close_write(writer->script, &write,
                              change->tolerant && !change->inserts_if_absent ? 0 : ANY_ROWS, change,
                              error);
}

static bool moves_partial_row(const Change *change)
{
    if (!change->partial || !change->before || !change->after || !change->binding->has_identity)
        return false;
    const GArray *inputs = binding_key(change->binding, 0)->inputs;
    for (guint i = 0; i < inputs->len; i++) {
        unsigned cell = g_array_index(inputs, unsigned, i);
        if (change->after[cell].state != CELL_ABSENT &&
            !cell_equal(&change->before[cell], &change->after[cell]))
            return true;
    }
    return false;
}

/* Appends "FROM t WHERE .." for the old image. */
static bool append_old_row(GString *sql, const Change *change, GError **error)
{
    sql_append(sql, "FROM %s WHERE ", change->binding->target->quoted_name);
    return row_sql_append_match(sql, change->binding, change->before, error);
}

/* Real drift must still stop the task, so the rows that a cascade may take are looked for first. */
static bool require_rows(OrderedWriter *writer, guint first, GError **error)
{
    Script *script = writer->script;
    for (guint i = first; i < writer->cascade_end; i++) {
        const Change *change = g_ptr_array_index(writer->changes, i);
        if (!cascades_may_take(change) || change->may_be_gone)
            continue;
        GString *sql = g_string_append(script_open_for(script, change->binding), "SELECT 1 ");
        if (!append_old_row(sql, change, error))
            return false;
        g_string_append(sql, " LIMIT 1");
        if (!script_close(script, 1, change, error))
            return false;
    }
    return true;
}

/* A row with no key cannot be found by an image from before SET NULL, so it is deleted before its
 * parent. A variable tells whether it was, as the image may also be from after. */
static bool delete_ahead(OrderedWriter *writer, guint first, GError **error)
{
    for (uint64_t i = first; i < writer->cascade_end; i++) {
        const Change *change = g_ptr_array_index(writer->changes, i);
        if (!cascades_may_disguise(change))
            continue;
        GString *sql = script_open_for(writer->script, change->binding);
        sql_append(sql, "SET @sluice_deleted_%u=EXISTS(SELECT 1 ", i);
        if (!append_old_row(sql, change, error))
            return false;
        g_string_append_c(sql, ')');
        if (!script_close(writer->script, ANY_ROWS, change, error) ||
            !write_delete(writer, change, false, error))
            return false;
    }
    return true;
}

static bool delete_unless_ahead(OrderedWriter *writer, const Change *change, uint64_t index,
                                GError **error)
{
    Script *script = writer->script;
    g_autoptr(GString) row = g_string_new(NULL);
    if (!append_old_row(row, change, error))
        return false;
    sql_append(script_open_for(script, change->binding),
               "SELECT 1 FROM DUAL WHERE @sluice_deleted_%u OR EXISTS(SELECT 1 ", index);
    g_string_append_c(g_string_append_len(script->sql, row->str, (gssize)row->len), ')');
    if (!script_close(script, rows_of(change, true), change, error))
        return false;
    g_string_append(script_open_for(script, change->binding), "DELETE ");
    sql_append(g_string_append_len(script->sql, row->str, (gssize)row->len),
               " AND NOT @sluice_deleted_%u LIMIT 1", index);
    return script_close(script, ANY_ROWS, change, error);
}

static bool write_strict_delete(OrderedWriter *writer, const Change *change, GError **error)
{
    guint index = writer->next - 1;
    if (index < writer->cascade_end)
        return cascades_may_disguise(change)
                   ? delete_unless_ahead(writer, change, index, error)
                   : write_delete(writer, change, !cascades_may_take(change), error);
    writer->cascade_end = cascades_find_end(writer->changes, index);
    return require_rows(writer, index + 1, error) && delete_ahead(writer, index + 1, error) &&
           write_delete(writer, change, true, error);
}

static bool write_strictly(OrderedWriter *writer, const Change *change, GError **error)
{
    /* A filter may have dropped the row's insert, and lets its new image through. Unlike an upsert,
     * this cannot overwrite another row. In a resync it brings a missing row that changes too often
     * to be repaired. */
    bool brings_row =
        change->inserts_if_absent || (change->tolerant && !change->partial && !change->may_be_gone);
    if (change->tolerant && moves_partial_row(change))
        g_hash_table_add(writer->script->moved_keys, (gpointer)change->binding->target);
    if (brings_row && change->before && change->after &&
        !write_if_absent(writer, change, change->before, false, error))
        return false;
    if (!change->before || next_like(writer, change))
        return write_insert(writer, change, false, error);
    return change->after ? write_update(writer, change, UPDATE_CHECKED, error)
                         : write_strict_delete(writer, change, error);
}

/* Triggers and foreign keys see an UPDATE of a row that is there, and an INSERT of one that is not.
 * A row is deleted only if another has taken its new key. */
static bool overwrite_keyed(OrderedWriter *writer, const Change *change, GError **error)
{
    const Binding *binding = change->binding;
    bool moves = change->before &&
                 !cells_equal(binding_key(binding, 0)->inputs, change->before, change->after);
    if (change->before && (moves || binding->target->fk_group.group) &&
        !write_update(writer, change, UPDATE_IF_ABLE, error))
        return false;
    /* With checks on, the rest could cascade to children that the source has kept. */
    if (!set_checks(writer, change, false, error) ||
        (moves && !write_delete(writer, change, false, error)))
        return false;
    if (!binding->target->has_triggers || change->partial)
        return write_insert(writer, change, true, error);
    return write_update(writer, change, UPDATE_IF_DIFFERENT, error) &&
           write_if_absent(writer, change, change->after, !binding->has_extras, error);
}

/* Has the target refuse the new image as a duplicate, if it would take the place of a row that the
 * source tells apart from it. */
static bool check_collation(OrderedWriter *writer, const Change *change, GError **error)
{
    const Binding *binding = change->binding;
    GString *sql = script_open_for(writer->script, binding);
    sql_append(sql, "INSERT INTO %s %s ", binding->target->quoted_name, binding->column_list);
    return row_sql_append_select(sql, binding, change->after, error) &&
           duplicate_key_append_collision(g_string_append(sql, " WHERE "), binding, change->before,
                                          change->after, error) &&
           script_close(writer->script, 0, change, error);
}

/* Leaves the row as the change did, whatever the target held of it. */
static bool write_overwriting(OrderedWriter *writer, const Change *change, GError **error)
{
    const Binding *binding = change->binding;
    if (!change->after)
        return write_delete(writer, change, false, error);
    if (change->before && change->partial)
        return write_update(writer, change, UPDATE_IF_THERE, error);
    if (change->checks_collation && !check_collation(writer, change, error))
        return false;
    if (change->keeps_others && !change->before)
        return write_insert(writer, change, false, error);
    if (binding->has_identity && !change->keeps_others)
        return overwrite_keyed(writer, change, error);
    /* An insert would move the row of a MERGE table to another of its tables. */
    if (change->before &&
        (change->keeps_others || binding->target->fk_group.group || binding->target->is_union))
        return write_update(writer, change, UPDATE_IF_THERE, error) &&
               set_checks(writer, change, false, error) &&
               write_if_absent(writer, change, change->after, !change->keeps_others, error);
    return set_checks(writer, change, false, error) &&
           (!change->before || write_delete(writer, change, false, error)) &&
           write_insert(writer, change, true, error);
}

/* For the changes from first on that have just been written. */
static bool check_generated(const OrderedWriter *writer, guint first, GError **error)
{
    const Change *head = g_ptr_array_index(writer->changes, first);
    /* After a filter has dropped an update, the row's other columns are not the source's. */
    if (!head->binding->compares || !head->after ||
        (head->partial && head->before && head->may_be_gone))
        return true;
    g_autoptr(GArray) changes = ARRAY_OF(Change);
    for (guint i = first; i < writer->next; i++)
        g_array_append_vals(changes, g_ptr_array_index(writer->changes, i), 1);
    return generated_check_write(writer->script, changes,
                                 changes->len == 1 || head->tolerant ? head : NULL, error);
}

static bool write_row(OrderedWriter *writer, const Change *change, GError **error)
{
    /* A table that cannot roll back may hold part of a failed attempt. */
    const Binding *binding = change->binding;
    bool may_repeat =
        !binding->target->transactional && binding->has_identity && !change->keeps_others;
    bool overwrite = (writer->mode->idempotent || may_repeat) && !change->tolerant;
    /* What a lax session stored, strict mode may refuse: a generated value, or a partial image that
     * leaves out a column with no default. */
    bool may_be_lax = binding->may_be_lenient
                          ? binding->generates || change->partial
                          : binding->generates && binding->target->transactional;
    bool lenient = is_lenient(change) || (writer->mode->row_by_row && may_be_lax);
    guint first = writer->next - 1;
    return (!lenient ||
            script_add(writer->script, "SET sql_mode='" ROW_SQL_MODE_LENIENT "'", NULL, error)) &&
           (overwrite ? write_overwriting : write_strictly)(writer, change, error) &&
           check_generated(writer, first, error) &&
           (!lenient || script_add(writer->script, "SET sql_mode='" ROW_SQL_MODE "'", NULL, error));
}

/* Unlike ours, a user's names may stand without quotes, and are then read only as text. */
static bool write_statement(Script *script, const Change *change, GError **error)
{
    return script_add(script, db_reading_sql(script->db, DB_READS_TEXT), NULL, error) &&
           script_add(script, change->statement, change, error) &&
           script_add(script, db_reading_sql(script->db, DB_READS_BYTES), NULL, error);
}

bool lane_sql_write_ordered(Script *script, const WriteMode *mode, const GPtrArray *changes,
                            GError **error)
{
    OrderedWriter writer = {.script = script, .mode = mode, .changes = changes};
    /* The last piece of a large transaction may have ended with the parent's delete. */
    if (changes->len > 0 && changes->pdata[0] == mode->first && mode->first->follows_parent_delete)
        writer.cascade_end = cascades_find_end(changes, 0);
    if (!mode->idempotent && !delete_ahead(&writer, 0, error))
        return false;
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
    return writer.foreign_key_checks != CHECKS_OFF || set_checks(&writer, NULL, true, error);
}
