#include "target/row/duplicate_key.h"

#include "lib/base/error.h"
#include "lib/binlog/collation.h"
#include "lib/db/quote.h"
#include "target/row/literal.h"

enum {
    SERVER_DUPLICATE_ENTRY = 1062
};

bool duplicate_key_is_cause(const GError *refusal)
{
    return error_server_code(refusal) == SERVER_DUPLICATE_ENTRY;
}

/* The server's message ends in 'KEY', or since MySQL 8.0.19 in 'TABLE.KEY'. */
static const KeyDef *find_key(const Binding *binding, const GError *refusal)
{
    const GPtrArray *keys = binding->target->def->keys;
    for (guint i = 0; duplicate_key_is_cause(refusal) && i < keys->len; i++) {
        const KeyDef *key = keys->pdata[i];
        g_autofree char *plain = g_strconcat("'", key->name, "'", NULL);
        g_autofree char *qualified = g_strconcat(".", key->name, "'", NULL);
        if (key->unique && (g_str_has_suffix(refusal->message, plain) ||
                            g_str_has_suffix(refusal->message, qualified)))
            return key;
    }
    return NULL;
}

/* NULL for an expression, and for a column that only the target has. */
static const BoundColumn *column_of_part(const Binding *binding, const KeyDef *key, guint index)
{
    int column = g_array_index(key->parts, KeyPart, index).column;
    return column < 0
               ? NULL
               : binding_find(binding, table_def_column(binding->target->def, (unsigned)column));
}

static bool is_text(const ColumnDef *column)
{
    return fit_is_text(column) && !column->members;
}

/* The servers that leave a default collation out of a definition all have these defaults. */
static char *collation_of(const ColumnDef *column)
{
    if (column->collation)
        return g_strdup(column->collation);
    if (!is_text(column))
        return g_strdup("binary");
    bool swedish = g_str_equal(column->charset, "latin1");
    return g_strconcat(column->charset, swedish ? "_swedish_ci" : "_general_ci", NULL);
}

static char *source_collation(const Binding *binding, const BoundColumn *column)
{
    const char *logged = collation_name(column->encoding->collation, binding->map->mariadb);
    return logged ? g_strdup(logged) : collation_of(column->source);
}

/* The first column of the key that the target compares as text, and not as the source does. */
static const BoundColumn *find_other_collation(const Binding *binding, const KeyDef *key)
{
    for (guint i = 0; i < key->parts->len; i++) {
        const BoundColumn *column = column_of_part(binding, key, i);
        if (!column || !is_text(column->target))
            continue;
        g_autofree char *source = source_collation(binding, column);
        g_autofree char *target = collation_of(column->target);
        if (!g_str_equal(source, target))
            return column;
    }
    return NULL;
}

static char *advise(const Binding *binding, const KeyDef *key)
{
    const BoundColumn *column = key ? find_other_collation(binding, key) : NULL;
    if (!column)
        return NULL;
    g_autofree char *source = source_collation(binding, column);
    g_autofree char *target = collation_of(column->target);
    return sql_format("give the column %s of %s the source's collation, %s: under the target's "
                      "collation, %s, the key %n takes values for equal that the source tells "
                      "apart, so it cannot hold both rows",
                      column->quoted_name, binding->target->quoted_name, source, target, key->name);
}

char *duplicate_key_advise_on_collation(const Binding *binding, const GError *refusal)
{
    return advise(binding, find_key(binding, refusal));
}

bool duplicate_key_has_other_collation(const Binding *binding)
{
    const GPtrArray *keys = binding->target->def->keys;
    FOR_EACH (const KeyDef, key, keys)
        if (key->unique && find_other_collation(binding, key))
            return true;
    return false;
}

static bool has_values(const Binding *binding, const KeyDef *key, const Cell *row)
{
    for (guint i = 0; i < key->parts->len; i++) {
        const BoundColumn *column = column_of_part(binding, key, i);
        if (!column || row[column->cell].state != CELL_PRESENT)
            return false;
    }
    return true;
}

/* The condition that a row has these values in the key; with exact, their very bytes. */
static bool append_match(GString *sql, const Binding *binding, const KeyDef *key, const Cell *row,
                         bool exact, GError **error)
{
    for (guint i = 0; i < key->parts->len; i++) {
        const BoundColumn *column = column_of_part(binding, key, i);
        g_autoptr(GString) value = g_string_new(NULL);
        if (!literal_append(value, binding, column->cell, row, error))
            return false;
        sql_append(sql, "%s%s=", i ? " AND " : "(", column->quoted_name);
        g_string_append_len(sql, value->str, (gssize)value->len);
        if (exact && is_text(column->target))
            literal_append_same_bytes(sql, column, value);
    }
    g_string_append_c(sql, ')');
    return true;
}

bool duplicate_key_is_held(Db *target, const Binding *binding, const Cell *row,
                           const GError *refusal, bool *held, GError **error)
{
    *held = false;
    const KeyDef *key = find_key(binding, refusal);
    if (!key || !has_values(binding, key, row))
        return true;
    g_autoptr(GString) sql = g_string_new(NULL);
    sql_append(sql, "SELECT 1 FROM %s WHERE ", binding->target->quoted_name);
    if (!append_match(sql, binding, key, row, true, error))
        return false;
    g_autoptr(DbResult) rows = db_query(target, error, "%s", sql->str);
    *held = rows && db_result_next(rows);
    return rows != NULL;
}

/* Appends " OR .." if the key has another collation. */
static bool append_collision_in(GString *sql, const Binding *binding, const KeyDef *key,
                                const Cell *before, const Cell *after, GError **error)
{
    if (!key->unique || !find_other_collation(binding, key) || !has_values(binding, key, after))
        return true;
    sql_append(sql, " OR EXISTS (SELECT 1 FROM %s WHERE ", binding->target->quoted_name);
    if (!append_match(sql, binding, key, after, false, error) ||
        !append_match(g_string_append(sql, " AND NOT "), binding, key, after, true, error) ||
        (before && has_values(binding, key, before) &&
         !append_match(g_string_append(sql, " AND NOT "), binding, key, before, true, error)))
        return false;
    g_string_append_c(sql, ')');
    return true;
}

bool duplicate_key_append_collision(GString *sql, const Binding *binding, const Cell *before,
                                    const Cell *after, GError **error)
{
    const GPtrArray *keys = binding->target->def->keys;
    g_string_append(sql, "FALSE");
    for (guint i = 0; i < keys->len; i++)
        if (!append_collision_in(sql, binding, keys->pdata[i], before, after, error))
            return false;
    return true;
}

char *duplicate_key_advise_on_collision(Db *target, const Binding *binding, const Cell *before,
                                        const Cell *after)
{
    const GPtrArray *keys = binding->target->def->keys;
    for (guint i = 0; i < keys->len; i++) {
        g_autoptr(GString) sql = g_string_new("SELECT FALSE");
        g_autoptr(DbResult) row =
            append_collision_in(sql, binding, keys->pdata[i], before, after, NULL)
                ? db_query(target, NULL, "%s", sql->str)
                : NULL;
        if (row && db_result_next(row) && db_result_number(row, 0))
            return advise(binding, keys->pdata[i]);
    }
    return NULL;
}

bool duplicate_key_means_same_row(const Binding *binding)
{
    const GPtrArray *keys = binding->target->def->keys;
    unsigned unique = 0;
    FOR_EACH (const KeyDef, key, keys) {
        if (!key->unique)
            continue;
        if (++unique > 1 || find_other_collation(binding, key))
            return false;
        FOR_EACH_ELEMENT (KeyPart, part, key->parts)
            if (part->prefix)
                return false;
    }
    return binding->has_identity;
}
