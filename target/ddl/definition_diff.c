#include "target/ddl/definition_diff.h"

#include "lib/db/quote.h"
#include "lib/fit/column_span.h"
#include "lib/fit/fit.h"

/* MariaDB's JSON is a LONGTEXT. */
static bool has_same_type(const ColumnDef *a, const ColumnDef *b)
{
    if (a->type != b->type && (a->type == COLUMN_JSON || b->type == COLUMN_JSON))
        return a->type == COLUMN_TEXT || b->type == COLUMN_TEXT;
    g_autofree char *first = column_def_format_type(a), *second = column_def_format_type(b);
    return g_str_equal(first, second) &&
           (!a->text_size || !b->text_size || a->text_size == b->text_size) &&
           (!a->charset || !b->charset || g_str_equal(a->charset, b->charset)) &&
           span_has_same_collation(a, b);
}

static bool has_column(const TableDef *def, const ColumnDef *column)
{
    const ColumnDef *own = table_def_named(def, column->name);
    return own && has_same_type(own, column) && own->nullable == column->nullable &&
           own->generated == column->generated && own->auto_increment == column->auto_increment &&
           own->on_update_now == column->on_update_now &&
           g_strcmp0(own->default_value, column->default_value) == 0;
}

/* NULL for a key on an expression. */
static char *format_key(const TableDef *def, const KeyDef *key)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (key->primary)
        sql_append(text, "PRIMARY KEY (");
    else
        sql_append(text, "%sKEY %n (", key->unique ? "UNIQUE " : "", key->name ? key->name : "");
    for (guint i = 0; i < key->parts->len; i++) {
        KeyPart part = g_array_index(key->parts, KeyPart, i);
        if (part.column < 0)
            return NULL;
        sql_append(text, i ? ",%n" : "%n", table_def_column(def, (unsigned)part.column)->name);
        if (part.prefix > 0)
            sql_append(text, "(%u)", (uint64_t)part.prefix);
    }
    return g_strconcat(text->str, ")", NULL);
}

static bool has_key(const TableDef *def, const TableDef *owner, const KeyDef *key)
{
    const KeyDef *own = key->primary ? table_def_primary_key(def)
                        : key->name  ? table_def_find_key(def, key->name)
                                     : NULL;
    g_autofree char *found = own ? format_key(def, own) : NULL, *wanted = format_key(owner, key);
    return own && (found && wanted ? name_equal(found, wanted) : found == wanted);
}

bool definition_has_other_column(const TableDef *a, const TableDef *b)
{
    for (guint i = 0; i < a->columns->len; i++)
        if (!table_def_column(a, i)->hidden_row_id &&
            !table_def_named(b, table_def_column(a, i)->name))
            return true;
    return false;
}

bool definition_was_changed(const TableDef *target, const TableDef *source, const TableDef *shadow)
{
    for (guint i = 0; i < target->columns->len; i++) {
        const ColumnDef *column = table_def_column(target, i),
                        *next = table_def_named(shadow, column->name);
        if (!column->hidden_row_id && !has_column(shadow, column) &&
            (source ? !has_column(source, column) : !next || !fit_holds_all(next, column)))
            return true;
    }
    FOR_EACH (const KeyDef, key, target->keys)
        if (!has_key(shadow, target, key) && !(source && has_key(source, target, key)))
            return true;
    for (guint i = 0; source && i < source->keys->len; i++) {
        const KeyDef *key = source->keys->pdata[i];
        if (!key->implicit && !has_key(target, source, key) && has_key(shadow, source, key))
            return true;
    }
    return source && definition_has_other_column(source, target);
}

static GString *next_clause(GString *clauses)
{
    return clauses->len ? g_string_append(clauses, ", ") : clauses;
}

static void format_removals(const DefinitionChange *change, GString *clauses)
{
    const TableDef *before = change->before;
    FOR_EACH (const KeyDef, key, before->keys) {
        bool is_replaced = key->primary ? table_def_primary_key(change->after) != NULL
                                        : key->name && table_def_find_key(change->after, key->name);
        if (has_key(change->after, before, key) || key->implicit ||
            (change->only_adds && !is_replaced))
            continue;
        if (key->primary)
            sql_append(next_clause(clauses), "DROP PRIMARY KEY");
        else
            sql_append(next_clause(clauses), "DROP KEY %n", key->name);
    }
    for (guint i = 0; !change->only_adds && i < before->columns->len; i++)
        if (!table_def_named(change->after, table_def_column(before, i)->name))
            sql_append(next_clause(clauses), "DROP COLUMN %n", table_def_column(before, i)->name);
}

/* A column that is added last says no place, as in an ALTER that another shard may have typed. */
static bool is_among_last(const DefinitionChange *change, guint index)
{
    for (guint i = index; i < change->after->columns->len; i++)
        if (table_def_named(change->before, table_def_column(change->after, i)->name))
            return false;
    return true;
}

static bool format_columns(const DefinitionChange *change, GString *clauses)
{
    bool reorders = !change->only_adds && !table_def_same_order(change->before, change->after);
    for (guint i = 0; i < change->after->columns->len; i++) {
        const ColumnDef *column = table_def_column(change->after, i);
        const ColumnDef *old = table_def_named(change->before, column->name);
        if (old && !reorders &&
            (has_column(change->before, column) || has_column(change->target, column) ||
             (change->only_adds && span_holds(old, column))))
            continue;
        if (column->generated)
            return false;
        g_autofree char *text = column_def_format(column);
        sql_append(next_clause(clauses), "%s COLUMN %s", old ? "MODIFY" : "ADD", text);
        if (!reorders && (old || is_among_last(change, i)))
            continue;
        if (i == 0)
            sql_append(clauses, " FIRST");
        else
            sql_append(clauses, " AFTER %n", table_def_column(change->after, i - 1)->name);
    }
    return true;
}

bool definition_change_format(const DefinitionChange *change, GString *clauses)
{
    const TableDef *after = change->after;
    format_removals(change, clauses);
    if (!format_columns(change, clauses))
        return false;
    FOR_EACH (const KeyDef, key, after->keys) {
        if (key->implicit || has_key(change->before, after, key) ||
            has_key(change->target, after, key))
            continue;
        g_autofree char *text = format_key(after, key);
        if (!text)
            return false;
        sql_append(next_clause(clauses), "ADD %s", text);
    }
    return true;
}
