#include "target/row/literal.h"

#include "lib/base/error.h"
#include "lib/binlog/json/json.h"
#include "lib/binlog/value.h"
#include "lib/db/quote.h"
#include "lib/sql/lex/charset.h"
#include "target/tidb/text.h"

enum {
    SHOWN_BYTES = 80,
    DATE_BYTES = sizeof "2030-01-05" - 1,
    DATETIME_BYTES = sizeof "2030-01-05 12:00:00" - 1,
};

static bool refuse(const BoundColumn *column, const char *shown, const char *why, GError **error)
{
    g_autofree char *type = column_def_format_type(column->target);
    error_report(error, ERROR_VALUE_LOSS, "column %s is %s on the target, which cannot hold %s: %s",
                 column->quoted_name, type, shown, why);
    return error_set_hint(error, "give the column %s on the target a type that holds the value",
                          column->quoted_name);
}

static bool refuse_value(const BoundColumn *column, Slice value, const char *why, GError **error)
{
    g_autofree char *text = g_utf8_make_valid(value.size ? (const char *)value.data : "",
                                              (gssize)MIN(value.size, SHOWN_BYTES));
    g_autofree char *shown = g_strdup_printf("\"%s\"", g_strdelimit(text, "\"", '\''));
    return refuse(column, shown, why, error);
}

/* NULL for a zero date, and for one that no calendar has, which the server refuses. */
static char *shift_time(Slice value, const char *charset, int seconds)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (!charset_decode(charset_find(charset), value, text, NULL))
        return NULL;
    if (text->len == DATE_BYTES)
        g_string_append(text, " 00:00:00");
    g_autofree char *whole = g_strdup_printf("%.*sZ", DATETIME_BYTES, text->str);
    g_autoptr(GDateTime) utc = g_date_time_new_from_iso8601(whole, NULL);
    g_autoptr(GDateTime) local = utc ? g_date_time_add_seconds(utc, seconds) : NULL;
    g_autofree char *shifted = local ? g_date_time_format(local, "%F %T") : NULL;
    return shifted ? g_strconcat(shifted, text->str + MIN(text->len, DATETIME_BYTES), NULL) : NULL;
}

bool literal_prepare(const Binding *binding, const BoundColumn *column, Slice value,
                     const char *charset, char **respelt, GError **error)
{
    const char *why = NULL;
    if (column->fit == FIT_NEVER)
        why = "it is of another kind";
    else if (column->fit == FIT_BY_VALUE)
        why = fit_obstacle(column->source, column->target, value, charset);
    if (why)
        return refuse_value(column, value, why, error);
    *respelt = column->shifted ? shift_time(value, charset, binding->utc_offset)
                               : fit_shorten_float(column->source, column->target, value);
    return true;
}

bool literal_check_null(const BoundColumn *column, GError **error)
{
    const char *why = fit_null_obstacle(column->target);
    return !why || refuse(column, "the value", why, error);
}

char *literal_zone_sql(int utc_offset)
{
    return g_strdup_printf("SET time_zone='%c%02d:%02d'", utc_offset < 0 ? '-' : '+',
                           ABS(utc_offset) / 3600, ABS(utc_offset) / 60 % 60);
}

/* A number or a time. In quotes, a number is a label of an ENUM or SET, and not its index. */
static bool append_scalar(GString *sql, const Binding *binding, const BoundColumn *column,
                          bool quoted, Slice value, GError **error)
{
    if (quoted)
        g_string_append_c(sql, '\'');
    size_t start = sql->len;
    g_autofree char *respelt = NULL;
    if (!value_append_text(sql, column->encoding, column->source->is_unsigned, value, error) ||
        (literal_needs_preparing(column) &&
         !literal_prepare(binding, column, slice_of(sql->str + start, sql->len - start), "utf8mb4",
                          &respelt, error)))
        return false;
    if (respelt)
        g_string_append(g_string_truncate(sql, start), respelt);
    if (quoted)
        g_string_append_c(sql, '\'');
    return true;
}

/* The text of utf8mb3 is also utf8mb4, and MySQL warns of each use of the old name. */
static bool append_bytes(GString *sql, const Binding *binding, const BoundColumn *column,
                         const char *charset, Slice value, GError **error)
{
    g_autofree char *respelt = NULL;
    if (literal_needs_preparing(column) &&
        !literal_prepare(binding, column, value, charset, &respelt, error))
        return false;
    g_autoptr(GString) utf8 = NULL;
    if (column->converted && !respelt && charset_is_foreign(charset)) {
        charset = fit_is_binary(column->target) ? "binary" : "utf8mb4";
        utf8 = fit_is_binary(column->target) ? NULL : g_string_new(NULL);
        if (utf8 && !tidb_text_convert(column->target, column->charset, value, utf8, error))
            return false;
        value = utf8 ? slice_of(utf8->str, utf8->len) : value;
    }
    bool is_plain = respelt || charset_is_utf8(charset);
    value_sql_string(sql, is_plain ? NULL : charset, respelt ? slice_of_string(respelt) : value);
    return true;
}

static bool append_labels(GString *sql, const Binding *binding, const BoundColumn *column,
                          Slice value, GError **error)
{
    const GPtrArray *members = column->source->members;
    uint64_t number = slice_little_endian(value);
    bool is_enum = column->encoding->type == CELL_ENUM;
    if (is_enum ? number > members->len : members->len < 64 && number >> members->len != 0)
        return error_set(error, ERROR_SCHEMA_MISMATCH,
                         "column %s holds a member that its tracked definition lacks",
                         column->quoted_name);
    if (is_enum && number == 0 && column->target->type == COLUMN_ENUM) {
        g_string_append(sql, VALUE_SQL_ENUM_ERROR);
        return true;
    }
    g_autoptr(GString) labels = g_string_new(NULL);
    const char *separator = "";
    for (guint i = 0; i < members->len; i++) {
        if (is_enum ? number == i + 1 : (number >> i & 1) != 0) {
            sql_append(labels, "%s%s", separator, members->pdata[i]);
            separator = ",";
        }
    }
    if (strstr(labels->str, UNKNOWN_CHARACTER)) {
        error_report(error, ERROR_SCHEMA_MISMATCH,
                     "column %s holds a label that the source prints with question marks, and the "
                     "target's column has other labels",
                     column->quoted_name);
        return error_set_hint(error, "give the column %s on the target the source's type",
                              column->quoted_name);
    }
    return append_bytes(sql, binding, column, "utf8mb4", slice_of(labels->str, labels->len), error);
}

/* MariaDB logs a UUID or an address as bytes, without the zeros at their end. */
static void append_fixed_binary_as_text(GString *sql, ColumnType type, Slice value)
{
    size_t size = fit_address_bytes(type);
    g_string_append(sql, type == COLUMN_UUID ? "'" : "INET6_NTOA(x'");
    for (size_t i = 0; i < size; i++) {
        bool dash = type == COLUMN_UUID && i >= 4 && i <= 10 && i % 2 == 0;
        g_string_append_printf(sql, "%s%02x", dash ? "-" : "", i < value.size ? value.data[i] : 0);
    }
    g_string_append(sql, type == COLUMN_UUID ? "'" : "')");
}

static bool append_string(GString *sql, const Binding *binding, const BoundColumn *column,
                          Slice value, GError **error)
{
    const ColumnDef *target = column->target;
    if (column->source->type >= COLUMN_UUID && column->fit != FIT_NEVER && fit_is_text(target)) {
        append_fixed_binary_as_text(sql, column->source->type, value);
        return true;
    }
    const MapColumn *encoding = column->encoding;
    /* The binlog leaves out BINARY's padding, but comparisons count it. */
    bool padded = encoding->type == CELL_CHAR && strcmp(column->charset, "binary") == 0 &&
                  (column->source->charset || !fit_is_text(target));
    if (!encoding->compressed && !(padded && value.size < encoding->length))
        return append_bytes(sql, binding, column, column->charset, value, error);
    g_autoptr(GString) whole = g_string_new(NULL);
    if (!encoding->compressed)
        g_string_append_len(whole, (const char *)value.data, (gssize)value.size);
    else if (!value_append_inflated(whole, value, error))
        return false;
    while (padded && whole->len < encoding->length)
        g_string_append_c(whole, '\0');
    return append_bytes(sql, binding, column, column->charset, slice_of(whole->str, whole->len),
                        error);
}

bool literal_check_json(const Binding *binding, const BoundColumn *column, const GString *sql,
                        size_t start, GError **error)
{
    return binding_target_can(binding, KEEPS_JSON_NUMBERS) ||
           tidb_json_check_decimals(column->target, slice_of(sql->str + start, sql->len - start),
                                    error);
}

static bool append_json(GString *sql, const Binding *binding, const BoundColumn *column,
                        Slice value, GError **error)
{
    size_t start = sql->len;
    if (column->target->type == COLUMN_JSON)
        return json_append_sql(sql, value, error) &&
               literal_check_json(binding, column, sql, start, error);
    g_autoptr(GString) text = g_string_new(NULL);
    return json_append_text(text, value, error) &&
           append_bytes(sql, binding, column, "utf8mb4", slice_of(text->str, text->len), error);
}

static bool append_present(GString *sql, const Binding *binding, const BoundColumn *column,
                           Slice value, GError **error)
{
    switch (column->encoding->type) {
    case CELL_INTEGER:
    case CELL_DECIMAL:
    case CELL_FLOAT:
    case CELL_DOUBLE:
    case CELL_BIT:
    case CELL_YEAR:
        return append_scalar(sql, binding, column, column->target->members != NULL, value, error);
    case CELL_DATE:
    case CELL_TIME:
    case CELL_DATETIME:
    case CELL_TIMESTAMP:
        return append_scalar(sql, binding, column, true, value, error);
    case CELL_ENUM:
    case CELL_SET:
        return column->by_label ? append_labels(sql, binding, column, value, error)
                                : append_scalar(sql, binding, column, false, value, error);
    case CELL_CHAR:
    case CELL_VARCHAR:
    case CELL_BLOB:
        return append_string(sql, binding, column, value, error);
    case CELL_GEOMETRY:
    case CELL_VECTOR:
        return append_bytes(sql, binding, column, "binary", value, error);
    case CELL_JSON:
        return append_json(sql, binding, column, value, error);
    case CELL_TYPED_ARRAY:
        break;
    }
    return error_set(error, ERROR_SCHEMA_MISMATCH, "column %s is logged as an index's array",
                     column->quoted_name);
}

bool literal_append(GString *sql, const Binding *binding, unsigned cell, const Cell *row,
                    GError **error)
{
    const BoundColumn *column = binding_column(binding, cell);
    size_t start = sql->len;
    switch (row[cell].state) {
    case CELL_PRESENT:
        return append_present(sql, binding, column, cell_bytes(&row[cell]), error);
    case CELL_JSON_DIFF:
        return json_diff_append_sql(sql, column->quoted_name, cell_bytes(&row[cell]),
                                    binding->flavor == DB_MARIADB, error) &&
               literal_check_json(binding, column, sql, start, error);
    case CELL_NULL:
        g_string_append(sql, "NULL");
        return literal_check_null(column, error);
    case CELL_ABSENT:
        /* A partial image of a sequence leaves out the options, which stay as they are. */
        if (binding->target->is_sequence)
            sql_append(sql, "(SELECT MAX(%s) FROM (SELECT * FROM %s LIMIT 1) s)",
                       column->quoted_name, binding->target->quoted_name);
        else
            g_string_append(sql, "DEFAULT");
        break;
    }
    return true;
}

bool literal_append_to_store(GString *sql, const Binding *binding, unsigned cell, const Cell *row,
                             GError **error)
{
    size_t start = sql->len;
    if (!literal_append(sql, binding, cell, row, error))
        return false;
    const ColumnDef *target = binding_column(binding, cell)->target;
    if (!target->has_float_scale)
        return true;
    g_autofree char *limit = fit_float_limit(target, slice_of(sql->str + start, sql->len - start));
    if (limit)
        g_string_append(g_string_truncate(sql, start), limit);
    return true;
}

void literal_append_same_bytes(GString *sql, const BoundColumn *column, const GString *literal)
{
    sql_append(sql, " AND CAST(%s AS BINARY)=CAST(CONVERT(", column->quoted_name);
    g_string_append_len(sql, literal->str, (gssize)literal->len);
    sql_append(sql, " USING %s) AS BINARY)", column->target->charset);
}
