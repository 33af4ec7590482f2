#include "target/row/row_sql.h"

#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "target/row/literal.h"

enum {
    DESCRIPTION_BYTES = 400
};

/* Takes cell out of the set, if it is the first one there. */
static bool take_first(CellSet *set, const Binding *binding, unsigned cell)
{
    if (!*set || g_array_index(binding->bulky, unsigned, __builtin_ctzll(*set)) != cell)
        return false;
    *set &= *set - 1;
    return true;
}

bool row_sql_append_values(GString *sql, const Binding *binding, const Cell *row, CellSet untouched,
                           GError **error)
{
    g_string_append_c(sql, '(');
    size_t start = sql->len;
    for (guint cell = 0; cell < binding->columns->len; cell++) {
        if (!bound_column_is_written(binding_column(binding, cell)))
            continue;
        if (sql->len > start)
            g_string_append_c(sql, ',');
        if (take_first(&untouched, binding, cell))
            g_string_append(sql, "'0'"); /* is text, bytes and JSON */
        else if (!literal_append_to_store(sql, binding, cell, row, error))
            return false;
    }
    g_string_append_c(sql, ')');
    return true;
}

bool row_sql_append_columns_and_select(GString *sql, const Binding *binding, const Cell *row,
                                       GError **error)
{
    g_autoptr(GString) values = g_string_new(NULL);
    g_string_append_c(sql, '(');
    for (guint cell = 0; cell < binding->columns->len; cell++) {
        const BoundColumn *column = binding_column(binding, cell);
        if (!bound_column_is_written(column) || row[cell].state == CELL_ABSENT)
            continue;
        const char *joint = values->len ? "," : "";
        sql_append(sql, "%s%s", joint, column->quoted_name);
        if (!literal_append_to_store(g_string_append(values, joint), binding, cell, row, error))
            return false;
    }
    g_string_append(sql, values->len ? ") SELECT " : ") VALUES ()");
    g_string_append_len(sql, values->str, (gssize)values->len);
    g_string_append(sql, values->len ? " FROM DUAL" : "");
    return true;
}

static bool append_equals(GString *sql, const Binding *binding, unsigned cell, const Cell *row,
                          GError **error)
{
    g_string_append(sql, binding_column(binding, cell)->quoted_name);
    g_string_append_c(sql, '=');
    return literal_append(sql, binding, cell, row, error);
}

bool row_sql_append_assignments(GString *sql, const Binding *binding, const Cell *row,
                                GError **error)
{
    size_t start = sql->len;
    for (guint cell = 0; cell < binding->columns->len; cell++) {
        const BoundColumn *column = binding_column(binding, cell);
        if (!bound_column_is_written(column))
            continue;
        if (sql->len > start)
            g_string_append_c(sql, ',');
        /* Naming a column that did not change keeps ON UPDATE from moving it. */
        g_string_append_c(g_string_append(sql, column->quoted_name), '=');
        if (row[cell].state == CELL_ABSENT)
            g_string_append(sql, column->quoted_name);
        else if (!literal_append_to_store(sql, binding, cell, row, error))
            return false;
    }
    return true;
}

/* Gives the number of its calls of VALUES(). The row has been written, so its literals are good. */
static unsigned append_new_value(GString *sql, const Binding *binding, const BoundColumn *column,
                                 const Cell *row)
{
    if (column->spelt_out)
        literal_append(sql, binding, column->cell, row, NULL);
    else
        sql_append(sql, "VALUES(%s)", column->quoted_name);
    return !column->spelt_out;
}

/* If the row is missing and another holds one of its unique values, the server would update that
 * one. The guard overflows the largest integer instead, which is an error in every mode. */
static const BoundColumn *append_identity_guard(GString *sql, const Binding *binding,
                                                const Cell *row, unsigned *calls)
{
    const GArray *identity = binding_key(binding, 0)->inputs;
    const BoundColumn *guarded = NULL;
    for (guint i = 0; i < identity->len && !guarded; i++) {
        const BoundColumn *column = binding_column(binding, g_array_index(identity, unsigned, i));
        guarded = bound_column_is_written(column) ? column : NULL;
    }
    if (!guarded)
        return NULL;
    sql_append(sql, "%s=IF(~0+(NOT(", guarded->quoted_name);
    for (guint i = 0; i < identity->len; i++) {
        const BoundColumn *column = binding_column(binding, g_array_index(identity, unsigned, i));
        sql_append(sql, "%s%s=", i ? " AND " : "", column->quoted_name);
        *calls += append_new_value(sql, binding, column, row);
    }
    *calls += append_new_value(g_string_append(sql, ")),"), binding, guarded, row);
    g_string_append(sql, ",NULL)");
    return guarded;
}

unsigned row_sql_append_upsert_tail(GString *sql, const Binding *binding, const Cell *row,
                                    CellSet untouched)
{
    g_string_append(sql, " ON DUPLICATE KEY UPDATE ");
    size_t start = sql->len;
    unsigned calls = 0;
    const BoundColumn *guarded =
        binding->keys->len > 1 ? append_identity_guard(sql, binding, row, &calls) : NULL;
    for (guint cell = 0; cell < binding->columns->len; cell++) {
        const BoundColumn *column = binding_column(binding, cell);
        if (!bound_column_is_written(column) || column == guarded ||
            take_first(&untouched, binding, cell))
            continue;
        sql_append(sql, "%s%s=", sql->len > start ? "," : "", column->quoted_name);
        calls += append_new_value(sql, binding, column, row);
    }
    return calls;
}

bool row_sql_has_identity(const Binding *binding, const Cell *row)
{
    if (!binding->has_identity)
        return false;
    const GArray *identity = binding_key(binding, 0)->inputs;
    for (guint i = 0; i < identity->len; i++)
        if (row[g_array_index(identity, unsigned, i)].state != CELL_PRESENT)
            return false;
    return true;
}

static bool is_beyond_digits(const ColumnDef *target, const GString *value)
{
    g_autofree char *limit = fit_float_limit(target, slice_of(value->str, value->len));
    return limit != NULL;
}

/* `=` is too generous for some types: it follows collations, and takes JSON's 1 for 1.0. */
bool row_sql_append_exact_match(GString *sql, const Binding *binding, unsigned cell,
                                const Cell *row, GError **error)
{
    const BoundColumn *column = binding_column(binding, cell);
    const ColumnDef *target = column->target;
    if (row[cell].state == CELL_NULL) {
        sql_append(sql, "%s IS NULL", column->quoted_name);
        return true;
    }
    g_autoptr(GString) value = g_string_new(NULL);
    if (!literal_append(value, binding, cell, row, error))
        return false;
    const char *name = column->quoted_name;
    switch (target->type) {
    case COLUMN_CHAR:
    case COLUMN_VARCHAR:
    case COLUMN_TEXT:
        /* The first condition lets the server use an index. */
        sql_append(sql, "%s=%s", name, value->str);
        if (fit_is_text(target))
            literal_append_same_bytes(sql, column, value);
        break;
    case COLUMN_JSON:
        sql_append(sql, "CAST(%s AS BINARY)=CAST(CAST(%s AS JSON) AS BINARY)", name, value->str);
        break;
    case COLUMN_GEOMETRY:
    case COLUMN_VECTOR:
        sql_append(sql, "CAST(%s AS BINARY)=%s", name, value->str);
        break;
    case COLUMN_SET:
        sql_append(sql, column->by_label ? "%s=%s" : "CAST(%s AS UNSIGNED)=%s", name, value->str);
        break;
    case COLUMN_FLOAT:
    case COLUMN_DOUBLE:
        /* After an `=`, MySQL would put the literal in the column's place in the test of the sign.
         * It would also rule out a value that lies beyond the column's digits, yet is stored. */
        if (column->source->type == target->type && g_ascii_strtod(value->str, NULL) == 0)
            sql_append(sql, "%s>=0 AND %s<=0 AND CAST(%s AS CHAR) %s '-%%'", name, name, name,
                       value->str[0] == '-' ? "LIKE" : "NOT LIKE");
        else
            sql_append(sql, is_beyond_digits(target, value) ? "%s*1e0=%s" : "%s=%s", name,
                       value->str);
        break;
    default:
        sql_append(sql, "%s=%s", name, value->str);
        break;
    }
    return true;
}

bool row_sql_append_whole_row_match(GString *sql, const Binding *binding, const Cell *row,
                                    GError **error)
{
    size_t start = sql->len;
    for (guint cell = 0; cell < binding->columns->len; cell++) {
        if (row[cell].state == CELL_ABSENT ||
            !bound_column_is_written(binding_column(binding, cell)))
            continue;
        if (sql->len > start)
            g_string_append(sql, " AND ");
        if (!row_sql_append_exact_match(sql, binding, cell, row, error))
            return false;
    }
    return sql->len > start ||
           error_set(error, ERROR_SCHEMA_MISMATCH, "the row image holds no column that %s stores",
                     binding->target->quoted_name);
}

static bool append_identity_match(GString *sql, const Binding *binding, const Cell *row,
                                  GError **error)
{
    const GArray *identity = binding_key(binding, 0)->inputs;
    for (guint i = 0; i < identity->len; i++) {
        unsigned cell = g_array_index(identity, unsigned, i);
        bool is_plain = row_sql_equals_finds(binding_column(binding, cell)->target);
        if (i > 0)
            g_string_append(sql, " AND ");
        if (!(is_plain ? append_equals : row_sql_append_exact_match)(sql, binding, cell, row,
                                                                     error))
            return false;
    }
    return true;
}

bool row_sql_append_match(GString *sql, const Binding *binding, const Cell *row, GError **error)
{
    return row_sql_has_identity(binding, row)
               ? append_identity_match(sql, binding, row, error)
               : row_sql_append_whole_row_match(sql, binding, row, error);
}

static bool append_unique_matches(GString *sql, const Binding *binding, const Cell *row,
                                  GError **error)
{
    for (guint k = 1; k < binding->keys->len; k++) {
        const GArray *inputs = binding_key(binding, k)->inputs;
        for (guint i = 0; i < inputs->len; i++) {
            unsigned cell = g_array_index(inputs, unsigned, i);
            if (bound_column_is_written(binding_column(binding, cell)) &&
                !row_sql_append_exact_match(g_string_append(sql, " AND "), binding, cell, row,
                                            error))
                return false;
        }
    }
    return true;
}

bool row_sql_append_select(GString *sql, const Binding *binding, const Cell *row, GError **error)
{
    const char *joint = "SELECT ";
    for (guint cell = 0; cell < binding->columns->len; cell++) {
        const BoundColumn *column = binding_column(binding, cell);
        if (!bound_column_is_written(column))
            continue;
        if (!literal_append_to_store(g_string_append(sql, joint), binding, cell, row, error))
            return false;
        sql_append(sql, " AS %s", column->quoted_name);
        joint = ",";
    }
    g_string_append(sql, " FROM DUAL");
    return true;
}

bool row_sql_append_select_if_absent(GString *sql, const Binding *binding, const Cell *row,
                                     const Cell *sought, bool in_all_keys, GError **error)
{
    if (!row_sql_append_select(sql, binding, row, error))
        return false;
    sql_append(sql, " WHERE NOT EXISTS (SELECT 1 FROM %s WHERE ", binding->target->quoted_name);
    if (!row_sql_append_match(sql, binding, sought, error) ||
        (in_all_keys && binding->has_identity &&
         !append_unique_matches(sql, binding, sought, error)))
        return false;
    g_string_append_c(sql, ')');
    return true;
}

char *row_sql_describe(const Binding *binding, const Cell *row)
{
    g_autoptr(GString) text = g_string_new(NULL);
    bool whole = row_sql_has_identity(binding, row)
                     ? append_identity_match(text, binding, row, NULL)
                     : row_sql_append_assignments(text, binding, row, NULL);
    if (!whole || text->len > DESCRIPTION_BYTES)
        g_string_append(g_string_truncate(text, MIN(text->len, DESCRIPTION_BYTES)), "...");
    return g_utf8_make_valid(text->str, (gssize)text->len);
}
