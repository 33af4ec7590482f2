/* The columns after a statement. All clauses name columns as they were before it, which is what
 * lets two names swap; only AFTER uses the new names. Positions change last, in clause order. */
#include "lib/base/error.h"
#include "lib/sql/definition/spelling.h"
#include "lib/sql/definition/table_internal.h"

typedef struct {
    ColumnDef *column;    /* NULL once dropped */
    const char *old_name; /* NULL for one that is added */
    bool claimed;         /* by a clause */
    bool gains_now;       /* if it is the first TIMESTAMP, under legacy_timestamps */
    GList link;           /* in ColumnOrder's order */
} ColumnSlot;

typedef struct {
    TableEdit *edit;
    ColumnSlot *slots;   /* one for each old column, then one for each clause */
    ColumnSlot **placed; /* for each clause, the column that it adds or moves */
    GHashTable *old_names;
    GHashTable *new_names; /* both name indexes of slots */
    GQueue order;
} ColumnOrder;

bool table_edit_lacks_column(const char *name, GError **error)
{
    return error_set(error, ERROR_SCHEMA_MISMATCH, "the table has no column `%s`", name);
}

static bool define(ColumnOrder *layout, guint index, const char *name, ColumnSlot *slot,
                   GError **error)
{
    TableEdit *edit = layout->edit;
    ColumnExtras *extras = &edit->extras[index];
    column_def_free(slot->column);
    slot->column = g_new0(ColumnDef, 1);
    slot->column->name = g_strdup(name);
    Cursor rest = g_array_index(edit->clauses, Clause, index).rest;
    if (!column_read(edit, rest, slot->column, extras, error)) {
        g_prefix_error(error, "column `%s`: ", name);
        return false;
    }
    slot->gains_now = edit->context->legacy_timestamps && !slot->column->nullable &&
                      !extras->has_default && !slot->column->generated;
    layout->placed[index] = slot;
    return true;
}

/* DROP, MODIFY, CHANGE or RENAME COLUMN. Sets *found if an old column is there for it. */
static bool change_old_column(ColumnOrder *layout, guint index, bool *found, GError **error)
{
    const Clause *clause = &g_array_index(layout->edit->clauses, Clause, index);
    const Lexer *lexer = layout->edit->lexer;
    g_autofree char *name = lexer_name(lexer, clause->name, error);
    if (!name)
        return false;
    int old = name_index_find(layout->old_names, name);
    *found = old >= 0 && !layout->slots[old].claimed;
    if (!*found)
        return true;
    ColumnSlot *slot = &layout->slots[old];
    slot->claimed = true;
    if (clause->kind == CLAUSE_DROP_COLUMN) {
        g_clear_pointer(&slot->column, column_def_free);
        return true;
    }
    g_autofree char *new_name = lexer_name(lexer, clause_column_name(clause), error);
    if (!new_name)
        return false;
    if (clause->kind == CLAUSE_MODIFY_COLUMN)
        return define(layout, index, new_name, slot, error);
    g_free(slot->column->name);
    slot->column->name = g_steal_pointer(&new_name);
    return true;
}

static bool enter_name(ColumnOrder *layout, ColumnSlot *slot, GError **error)
{
    if (name_index_find(layout->new_names, slot->column->name) >= 0)
        return error_set(error, ERROR_SCHEMA_MISMATCH, "the table already has a column `%s`",
                         slot->column->name);
    if (layout->order.length == TABLE_MAX_COLUMNS)
        return error_set(error, ERROR_SQL_SYNTAX, "the table has more than %d columns",
                         TABLE_MAX_COLUMNS);
    name_index_add(layout->new_names, slot->column->name, (guint)(slot - layout->slots));
    slot->link.data = slot;
    g_queue_push_tail_link(&layout->order, &slot->link);
    return true;
}

static bool move(ColumnOrder *layout, ColumnSlot *slot, const ColumnExtras *extras, GError **error)
{
    ColumnSlot *before = NULL;
    if (extras->after.kind != TOKEN_END) {
        g_autofree char *name = lexer_name(layout->edit->lexer, extras->after, error);
        if (!name)
            return false;
        int found = name_index_find(layout->new_names, name);
        if (found < 0 || &layout->slots[found] == slot)
            return table_edit_lacks_column(name, error);
        before = &layout->slots[found];
    } else if (!extras->first) {
        return true;
    }
    g_queue_unlink(&layout->order, &slot->link);
    g_queue_insert_after_link(&layout->order, before ? &before->link : NULL, &slot->link);
    return true;
}

/* ADD COLUMN, or a clause that found no old column. MariaDB lets that redefine an added one. */
static bool add_column(ColumnOrder *layout, guint index, GError **error)
{
    TableEdit *edit = layout->edit;
    const Clause *clause = &g_array_index(edit->clauses, Clause, index);
    g_autofree char *name = lexer_name(edit->lexer, clause->name, error);
    if (!name)
        return false;
    int same = name_index_find(layout->new_names, name);
    ColumnSlot *slot = &layout->slots[edit->old->columns->len + index];
    if (clause->kind == CLAUSE_ADD_COLUMN) {
        if (!define(layout, index, name, slot, error))
            return false;
        if (!clause->conditional || (same < 0 && name_index_find(layout->old_names, name) < 0))
            return enter_name(layout, slot, error);
        layout->placed[index] = NULL; /* but the keys in its definition are still added */
        return true;
    }
    if (clause->conditional)
        return true;
    if (!edit->context->mariadb || clause->kind != CLAUSE_MODIFY_COLUMN ||
        clause->new_name.kind != TOKEN_END || same < 0 || layout->slots[same].old_name)
        return table_edit_lacks_column(name, error);
    slot = &layout->slots[same];
    g_queue_unlink(&layout->order, &slot->link);
    g_queue_push_tail_link(&layout->order, &slot->link);
    return define(layout, index, name, slot, error);
}

static bool changes_old_column(ClauseKind kind)
{
    return kind == CLAUSE_DROP_COLUMN || kind == CLAUSE_MODIFY_COLUMN ||
           kind == CLAUSE_RENAME_COLUMN;
}

/* ALTER COLUMN. */
static bool alter_column(const ColumnOrder *layout, const Clause *clause, GError **error)
{
    g_autofree char *name = lexer_name(layout->edit->lexer, clause->name, error);
    if (!name)
        return false;
    int index = name_index_find(layout->new_names, name);
    index = index >= 0 ? index : name_index_find(layout->old_names, name);
    if (index < 0)
        return clause->conditional || table_edit_lacks_column(name, error);
    ColumnDef *column = layout->slots[index].column;
    Cursor value = clause->rest;
    if (column && cursor_accept(&value, "SET DEFAULT|DROP DEFAULT")) {
        g_free(column->default_value);
        column->default_value = spelling_of_default(layout->edit->statement, value, column->type);
    } else if (column && cursor_accept(&value, "SET")) {
        column_note_visibility(column, &value);
    }
    return true;
}

/* MySQL keeps a key that looks like one of its own making in the first place, whatever FIRST says.
 */
static void pin_generated_key(ColumnOrder *layout)
{
    const TableDef *old = layout->edit->old;
    const KeyDef *key = table_def_primary_key(old);
    if (layout->edit->context->mariadb || !key || key->parts->len != 1 ||
        g_array_index(key->parts, KeyPart, 0).column != 0 || !layout->slots[0].column)
        return;
    const ColumnDef *first = table_def_column(old, 0);
    if (first->hidden_row_id && first->auto_increment && first->is_unsigned &&
        first->length == sizeof(uint64_t))
        move(layout, &layout->slots[0], &(ColumnExtras){.first = true}, NULL);
}

static bool lay_out(ColumnOrder *layout, GError **error)
{
    const TableEdit *edit = layout->edit;
    guint count = edit->clauses->len;
    const Clause *clauses = (const Clause *)edit->clauses->data;
    g_autofree bool *found = g_new0(bool, count + 1);
    for (guint i = 0; i < count; i++)
        if (changes_old_column(clauses[i].kind) && !change_old_column(layout, i, &found[i], error))
            return false;
    for (guint i = 0; i < edit->old->columns->len; i++)
        if (layout->slots[i].column && !enter_name(layout, &layout->slots[i], error))
            return false;
    for (guint i = 0; i < count; i++) {
        bool adds = clauses[i].kind == CLAUSE_ADD_COLUMN ||
                    (changes_old_column(clauses[i].kind) && !found[i]);
        if ((adds && !add_column(layout, i, error)) ||
            (layout->placed[i] && !move(layout, layout->placed[i], &edit->extras[i], error)))
            return false;
    }
    for (guint i = 0; i < count; i++)
        if (clauses[i].kind == CLAUSE_COLUMN_DEFAULT && !alter_column(layout, &clauses[i], error))
            return false;
    pin_generated_key(layout);
    return layout->order.length > 0 ||
           error_set(error, ERROR_SCHEMA_MISMATCH, "the table is left with no column");
}

/* Moves the columns into the new definition. */
static void collect(ColumnOrder *layout)
{
    TableEdit *edit = layout->edit;
    bool seen_timestamp = false;
    for (GList *link = layout->order.head; link; link = link->next) {
        ColumnSlot *slot = link->data;
        ColumnDef *column = g_steal_pointer(&slot->column);
        if (column->type == COLUMN_TIMESTAMP) {
            column->on_update_now |= slot->gains_now && !seen_timestamp;
            seen_timestamp = true;
        }
        name_index_add(edit->by_name, column->name, edit->def->columns->len);
        /* An old key takes the first column that had its name or is added under it. */
        const char *key_name = slot->old_name ? slot->old_name : column->name;
        if (name_index_find(edit->by_old_name, key_name) < 0)
            name_index_add(edit->by_old_name, key_name, edit->def->columns->len);
        g_ptr_array_add(edit->def->columns, column);
    }
}

bool table_edit_columns(TableEdit *edit, GError **error)
{
    guint old_count = edit->old->columns->len, count = old_count + edit->clauses->len;
    g_autofree ColumnSlot *slots = g_new0(ColumnSlot, count + 1);
    g_autofree ColumnSlot **placed = g_new0(ColumnSlot *, edit->clauses->len + 1);
    g_autoptr(GHashTable) old_names = name_index_new();
    g_autoptr(GHashTable) new_names = name_index_new();
    ColumnOrder layout = {edit, slots, placed, old_names, new_names, G_QUEUE_INIT};
    for (guint i = 0; i < old_count; i++) {
        const ColumnDef *column = table_def_column(edit->old, i);
        slots[i] = (ColumnSlot){.column = column_def_copy(column), .old_name = column->name};
        column_convert(edit, slots[i].column);
        name_index_add(old_names, column->name, i);
    }
    bool done = lay_out(&layout, error);
    if (done)
        collect(&layout);
    for (guint i = 0; i < count; i++)
        column_def_free(slots[i].column);
    return done;
}
