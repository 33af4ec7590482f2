/* A bound is the server's text of each column, in hex, with commas between. */
#include "lib/catalog/key_range.h"

#include "lib/base/error.h"
#include "lib/binlog/value.h"
#include "lib/fit/value_sql.h"

#define HEX_MINUS "2d"

struct RangeKey {
    const TableDef *def;
    const KeyDef *index;
    unsigned count; /* of the index's parts that it uses */
};

void key_range_clear(KeyRange *range)
{
    g_clear_pointer(&range->after, g_free);
    g_clear_pointer(&range->through, g_free);
}

static unsigned cell_of(const RangeKey *key, unsigned part)
{
    return (unsigned)g_array_index(key->index->parts, KeyPart, part).column;
}

const ColumnDef *range_key_column(const RangeKey *key, unsigned part)
{
    return table_def_column(key->def, cell_of(key, part));
}

static bool is_string(const ColumnDef *column)
{
    return (column->type == COLUMN_CHAR || column->type == COLUMN_VARCHAR) && column->charset;
}

static bool is_collated(const ColumnDef *column)
{
    return is_string(column) && strcmp(column->charset, "binary") != 0;
}

static bool is_date(const ColumnDef *column)
{
    return column->type == COLUMN_DATE || column->type == COLUMN_DATETIME ||
           column->type == COLUMN_TIMESTAMP;
}

/* MariaDB pads a CHAR in an index, but not when it compares under such a collation. So 'a' sorts
 * after 'a\t' and is less than it, and lies on neither side of that bound. */
static bool is_sorted_unlike_compared(const ColumnDef *column)
{
    return column->type == COLUMN_CHAR && column->collation && strstr(column->collation, "_nopad_");
}

static bool has_order(const TableDef *def, const KeyPart *part)
{
    if (part->column < 0 || part->prefix)
        return false;
    const ColumnDef *column = table_def_column(def, (unsigned)part->column);
    return !column->nullable &&
           (fit_is_exact_number(column) || is_string(column) || is_date(column));
}

bool range_key_can_walk(const TableDef *def, const KeyPart *part)
{
    return has_order(def, part) &&
           !is_sorted_unlike_compared(table_def_column(def, (unsigned)part->column));
}

RangeKey *range_key_of_index(const TableDef *def, const KeyDef *index, unsigned count)
{
    return g_memdup2(&(RangeKey){def, index, count}, sizeof(RangeKey));
}

unsigned range_key_width(const RangeKey *key)
{
    return key->count;
}

RangeKey *range_key_new(const TableDef *def)
{
    for (guint i = 0; i < def->keys->len; i++) {
        RangeKey key = {.def = def, .index = g_ptr_array_index(def->keys, i)};
        while (key.count < key.index->parts->len &&
               range_key_can_walk(def, &g_array_index(key.index->parts, KeyPart, key.count)))
            key.count++;
        /* Stored bounds are of this index, even if none of it can be walked any more. */
        if (key.index->unique && (key.index->primary || !key.index->hashed) &&
            key.index->parts->len > 0 &&
            has_order(def, &g_array_index(key.index->parts, KeyPart, 0)))
            return key.count > 0 ? range_key_of_index(def, key.index, key.count) : NULL;
    }
    return NULL;
}

void range_key_free(RangeKey *key)
{
    g_free(key);
}

static void bound_append(GString *bound, unsigned part, Slice value)
{
    g_string_append(bound, part > 0 ? "," : "");
    for (size_t i = 0; i < value.size; i++)
        g_string_append_printf(bound, "%02x", value.data[i]);
}

/* Takes the next column's hex digits. */
static Slice bound_next(const char **bound)
{
    Slice hex = slice_of(*bound, strcspn(*bound, ","));
    *bound += hex.size + ((*bound)[hex.size] == ',');
    return hex;
}

bool range_key_takes(const RangeKey *key, const char *bound)
{
    unsigned count = 1;
    for (const char *c = bound; c && *c; c++)
        count += *c == ',';
    return !bound || (key && count == key->count);
}

static void append_literal(GString *sql, const ColumnDef *column, Slice hex)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i + 1 < hex.size; i += 2)
        g_string_append_c(text, (char)(g_ascii_xdigit_value((char)hex.data[i]) * 16 +
                                       g_ascii_xdigit_value((char)hex.data[i + 1])));
    Slice value = slice_of(text->str, text->len);
    if (is_string(column))
        value_sql_hex_string(sql, column->charset, value);
    else if (!fit_is_exact_number(column) || !value_sql_number(sql, value))
        value_sql_string(sql, NULL, value);
}

/* Spelt out, because servers do not use an index for a comparison of rows. */
static void append_limit(GString *sql, const RangeKey *key, const char *bound, const char *strict,
                         const char *last)
{
    g_string_append(sql, " AND ");
    for (unsigned part = 0; part < key->count; part++) {
        const ColumnDef *column = range_key_column(key, part);
        Slice value = bound_next(&bound);
        bool is_last = part + 1 == key->count;
        sql_append(sql, "(%n%s", column->name, is_last ? last : strict);
        append_literal(sql, column, value);
        if (is_last)
            break;
        sql_append(sql, " OR %n=", column->name);
        append_literal(sql, column, value);
        g_string_append(sql, " AND ");
    }
    for (unsigned part = 0; part < key->count; part++)
        g_string_append_c(sql, ')');
}

static void append_condition(GString *sql, const RangeKey *key, const KeyRange *range)
{
    g_string_append(sql, "TRUE");
    if (key && range->after)
        append_limit(sql, key, range->after, ">", ">");
    if (key && range->through)
        append_limit(sql, key, range->through, "<", "<=");
}

void range_key_append_from(GString *sql, const RangeKey *key, const TableName *table,
                           const KeyRange *range)
{
    sql_append(sql, " FROM %t%s WHERE ", table->schema, table->table,
               key && key->index->primary ? " FORCE INDEX (PRIMARY)" : "");
    append_condition(sql, key, range);
}

void range_key_append_values(GString *sql, const RangeKey *key, const char *bound)
{
    for (unsigned part = 0; part < key->count; part++)
        append_literal(g_string_append(sql, part ? "," : ""), range_key_column(key, part),
                       bound_next(&bound));
}

char *range_key_bound_of(const RangeKey *key, const Slice *values)
{
    GString *bound = g_string_new(NULL);
    for (unsigned part = 0; part < key->count; part++)
        bound_append(bound, part, values[part]);
    return g_string_free(bound, false);
}

bool range_key_cut(const RangeKey *key, Db *db, const TableName *table, uint64_t rows,
                   KeyRange *range, GError **error)
{
    return range_key_find_bound(key, db, table, range, NULL, rows, &range->through, error);
}

bool range_key_find_bound(const RangeKey *key, Db *db, const TableName *table,
                          const KeyRange *range, const char *condition, uint64_t rows, char **bound,
                          GError **error)
{
    g_autoptr(GString) sql = g_string_new("SELECT ");
    for (unsigned part = 0; part < key->count; part++) /* the sum drops ZEROFILL's zeros */
        sql_append(sql, "%s%n%s", part ? "," : "", range_key_column(key, part)->name,
                   fit_is_exact_number(range_key_column(key, part)) ? "+0" : "");
    range_key_append_from(sql, key, table, range);
    if (condition)
        sql_append(sql, " AND (%s\n)", condition);
    for (unsigned part = 0; part < key->count; part++)
        sql_append(sql, "%s%n", part ? "," : " ORDER BY ", range_key_column(key, part)->name);
    g_autoptr(DbResult) row = db_query(db, error, "%s LIMIT %u,1", sql->str, rows - 1);
    if (!row || !db_result_next(row))
        return row != NULL;
    g_autofree Slice *values = g_new(Slice, key->count);
    for (unsigned part = 0; part < key->count; part++)
        values[part] = db_result_bytes(row, part);
    *bound = range_key_bound_of(key, values);
    return true;
}

char *range_key_of_row(const RangeKey *key, const TableMap *map, const Cell *row, GError **error)
{
    g_autoptr(GString) bound = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned part = 0; part < key->count; part++) {
        const ColumnDef *column = range_key_column(key, part);
        unsigned cell = cell_of(key, part);
        if (cell >= map->column_count || row[cell].state != CELL_PRESENT) {
            error_report(error, ERROR_SCHEMA_MISMATCH, "a row lacks its key's column `%s`",
                         column->name);
            return NULL;
        }
        g_string_truncate(text, 0);
        if (is_string(column))
            g_string_append_len(text, (const char *)row[cell].data, row[cell].size);
        else if (!value_append_text(text, &map->columns[cell], column->is_unsigned,
                                    cell_bytes(&row[cell]), error))
            return NULL;
        while (column->type == COLUMN_CHAR && !is_collated(column) && text->len < column->length)
            g_string_append_c(text, '\0'); /* the binlog leaves out BINARY's padding */
        bound_append(bound, part, slice_of(text->str, text->len));
    }
    return g_string_free(g_steal_pointer(&bound), false);
}

static int compare_bytes(Slice a, Slice b)
{
    int order = memcmp(a.data, b.data, MIN(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Neither has leading zeros, and both have the same number of fraction digits. */
static int compare_numbers(Slice a, Slice b)
{
    bool a_negative = g_str_has_prefix((const char *)a.data, HEX_MINUS);
    if (a_negative != g_str_has_prefix((const char *)b.data, HEX_MINUS))
        return a_negative ? -1 : 1;
    int order = a.size == b.size ? compare_bytes(a, b) : a.size < b.size ? -1 : 1;
    return a_negative ? -order : order;
}

/* False if only a collation can tell. */
static bool compare(const RangeKey *key, const char *a, const char *b, int *order)
{
    *order = 0;
    for (unsigned part = 0; part < key->count && *order == 0; part++) {
        const ColumnDef *column = range_key_column(key, part);
        *order = (fit_is_exact_number(column) ? compare_numbers : compare_bytes)(bound_next(&a),
                                                                                 bound_next(&b));
        if (*order != 0 && is_collated(column))
            return false;
    }
    return true;
}

struct KeySpans {
    const RangeKey *key;
    Db *db;
    const TableName *table;
    GArray *ranges;       /* KeyRange, with borrowed bounds */
    DbResult *collations; /* one row; NULL until the server is first asked */
    char *asked;          /* the last value that it was asked about, and its answer */
    bool answer;
};

KeySpans *key_spans_new(const RangeKey *key, Db *db, const TableName *table)
{
    KeySpans *spans = g_new(KeySpans, 1);
    *spans = (KeySpans){key, db, table, .ranges = ARRAY_OF(KeyRange)};
    return spans;
}

void key_spans_free(KeySpans *spans)
{
    g_array_unref(spans->ranges);
    g_clear_pointer(&spans->collations, db_result_free);
    g_free(spans->asked);
    g_free(spans);
}

void key_spans_add(KeySpans *spans, const KeyRange *range)
{
    GArray *ranges = spans->ranges;
    KeyRange *last = ranges->len ? &g_array_index(ranges, KeyRange, ranges->len - 1) : NULL;
    if (last && g_strcmp0(last->through, range->after) == 0)
        last->through = range->through;
    else
        g_array_append_vals(ranges, range, 1);
}

/* A definition may leave a collation to the server's defaults. */
static bool read_collations(KeySpans *spans, GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (unsigned part = 0; part < spans->key->count; part++)
        sql_append(list, "%sCOLLATION(MAX(%n))", part ? "," : "",
                   range_key_column(spans->key, part)->name);
    spans->collations = db_query(spans->db, error, "SELECT %s FROM %t WHERE FALSE", list->str,
                                 spans->table->schema, spans->table->table);
    return spans->collations && db_result_next(spans->collations);
}

/* Tries the conditions that select the ranges on a row that has just that key. */
static bool ask_server(KeySpans *spans, const char *value, GError **error)
{
    if (!spans->collations && !read_collations(spans, error))
        return false;
    g_autoptr(GString) sql = g_string_new("SELECT ");
    for (guint i = 0; i < spans->ranges->len; i++) {
        g_string_append(sql, i ? " OR " : "");
        append_condition(sql, spans->key, &g_array_index(spans->ranges, KeyRange, i));
    }
    const char *rest = value;
    for (unsigned part = 0; part < spans->key->count; part++) {
        const ColumnDef *column = range_key_column(spans->key, part);
        g_string_append(sql, part ? "," : " FROM (SELECT ");
        append_literal(sql, column, bound_next(&rest));
        if (is_collated(column))
            sql_append(sql, " COLLATE %n", db_result_text(spans->collations, part));
        sql_append(sql, " AS %n", column->name);
    }
    g_autoptr(DbResult) row = db_query(spans->db, error, "%s) AS placed", sql->str);
    if (!row || !db_result_next(row))
        return false;
    spans->answer = db_result_number(row, 0);
    g_free(spans->asked);
    spans->asked = g_strdup(value);
    return true;
}

bool key_spans_hold(KeySpans *spans, const char *value, bool *held, GError **error)
{
    bool decided = true;
    *held = false;
    for (guint i = 0; decided && !*held && i < spans->ranges->len; i++) {
        const KeyRange *range = &g_array_index(spans->ranges, KeyRange, i);
        int after = 1;
        int through = 0;
        decided = (!range->after || compare(spans->key, value, range->after, &after)) &&
                  (!range->through || compare(spans->key, value, range->through, &through));
        *held = after > 0 && through <= 0;
    }
    if (decided)
        return true;
    if (g_strcmp0(spans->asked, value) != 0 && !ask_server(spans, value, error))
        return false;
    *held = spans->answer;
    return true;
}
