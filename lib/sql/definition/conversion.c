#include "lib/sql/definition/conversion.h"

#include "lib/sql/lex/charset.h"

enum {
    LATIN1_UTF8_BYTES = 3, /* the most that a character takes, as the euro sign does */
};

static bool is_charset(const ColumnDef *column, const char *charset)
{
    return g_strcmp0(column->charset, charset) == 0;
}

static bool keeps_charset(const ColumnDef *old, const ColumnDef *altered)
{
    return old->charset && altered->charset
               ? g_str_equal(old->charset, altered->charset)
               : is_charset(old, "binary") == is_charset(altered, "binary");
}

/* Servers differ in their tables for other character sets. ascii and utf8mb3 columns can hold
 * invalid bytes, which a lenient session treats differently from version to version. */
static bool keeps_characters(const ColumnDef *old, const ColumnDef *altered, bool strict)
{
    bool is_valid = is_charset(old, "latin1") ||
                    (strict && (is_charset(old, "ascii") || is_charset(old, "utf8mb3")));
    return keeps_charset(old, altered) ||
           (is_valid && (is_charset(altered, "utf8mb3") || is_charset(altered, "utf8mb4")));
}

static uint64_t text_bytes(const ColumnDef *column)
{
    return (UINT64_C(1) << 8 * (column->text_size ? column->text_size : LARGEST_TEXT_SIZE)) - 1;
}

static bool fits_in_text(const ColumnDef *old, const ColumnDef *altered)
{
    if (altered->text_size == LARGEST_TEXT_SIZE)
        return true;
    if (old->type != COLUMN_TEXT)
        return (uint64_t)old->length * charset_max_bytes(charset_find(altered->charset)) <=
               text_bytes(altered);
    bool grows = is_charset(old, "latin1") && !keeps_charset(old, altered);
    return text_bytes(old) * (grows ? LATIN1_UTF8_BYTES : 1) <= text_bytes(altered);
}

static bool string_is_portable(const ColumnDef *old, const ColumnDef *altered, bool strict)
{
    if (old->type < COLUMN_CHAR || old->type > COLUMN_TEXT ||
        !keeps_characters(old, altered, strict))
        return false;
    if (is_charset(old, "binary") && (old->type == COLUMN_CHAR || altered->type == COLUMN_CHAR))
        return old->type == altered->type && old->length == altered->length;
    if (altered->type == COLUMN_TEXT)
        return fits_in_text(old, altered);
    return (old->type == COLUMN_CHAR || old->type == altered->type) &&
           (strict || altered->length >= old->length);
}

/* Servers differ in which of two labels they take if the collation makes them equal. */
static bool has_twin_labels(const ColumnDef *column)
{
    g_autoptr(GHashTable) seen = string_map_new(NULL);
    for (guint i = 0; i < column->members->len; i++)
        if (!g_hash_table_add(seen, g_ascii_strdown(column->members->pdata[i], -1)))
            return true;
    return false;
}

/* Values are carried over by their labels. Servers differ in whether a label is converted to
 * another character set or its bytes are kept. */
static bool keeps_members(const ColumnDef *old, const ColumnDef *altered)
{
    g_autoptr(GHashTable) labels = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < altered->members->len; i++)
        g_hash_table_add(labels, altered->members->pdata[i]);
    for (guint i = 0; i < old->members->len; i++)
        if (!g_hash_table_contains(labels, old->members->pdata[i]) ||
            (!keeps_charset(old, altered) && !g_str_is_ascii(old->members->pdata[i])))
            return false;
    return !has_twin_labels(altered) &&
           keeps_characters(old, altered, true); /* the labels are valid */
}

static unsigned whole_digits(const ColumnDef *column)
{
    static const unsigned OF_INTEGER[] = {[1] = 3, [2] = 5, [3] = 8, [4] = 10, [8] = 20};
    return column->type == COLUMN_INTEGER ? OF_INTEGER[column->length]
                                          : column->length - column->scale;
}

static bool number_is_portable(const ColumnDef *old, const ColumnDef *altered, bool strict)
{
    if (altered->is_unsigned && !old->is_unsigned && !strict)
        return false;
    if (altered->type == COLUMN_INTEGER)
        return old->type == COLUMN_INTEGER &&
               (strict ||
                altered->length >= old->length + (old->is_unsigned && !altered->is_unsigned));
    if (altered->type == COLUMN_DECIMAL)
        return old->type <= COLUMN_DECIMAL && altered->scale >= old->scale &&
               (strict || whole_digits(altered) >= whole_digits(old));
    if (altered->has_float_scale) /* it rounds, and its limit is not tracked */
        return strict && column_types_equal(old, altered) && old->has_float_scale &&
               old->float_scale == altered->float_scale;
    return old->type == COLUMN_FLOAT || old->type == altered->type;
}

bool conversion_is_portable(const ColumnDef *old, const ColumnDef *altered, bool strict)
{
    switch (altered->type) {
    case COLUMN_INTEGER:
    case COLUMN_DECIMAL:
    case COLUMN_FLOAT:
    case COLUMN_DOUBLE:
        return number_is_portable(old, altered, strict);
    case COLUMN_CHAR:
    case COLUMN_VARCHAR:
    case COLUMN_TEXT:
        return string_is_portable(old, altered, strict);
    case COLUMN_ENUM:
    case COLUMN_SET:
        return old->type == altered->type && keeps_members(old, altered);
    case COLUMN_DATETIME:
        return old->type == COLUMN_DATE ||
               (old->type == altered->type && altered->scale >= old->scale);
    case COLUMN_BIT:
    case COLUMN_YEAR:
    case COLUMN_DATE:
    case COLUMN_TIME:
    case COLUMN_TIMESTAMP:
    case COLUMN_JSON:
    case COLUMN_GEOMETRY:
    case COLUMN_VECTOR:
    case COLUMN_UUID:
    case COLUMN_INET4:
    case COLUMN_INET6:
        return old->type == altered->type && altered->length >= old->length &&
               altered->scale >= old->scale;
    }
    return false;
}

bool column_types_equal(const ColumnDef *a, const ColumnDef *b)
{
    if (a->type != b->type || a->length != b->length || a->scale != b->scale ||
        a->text_size != b->text_size || a->is_unsigned != b->is_unsigned ||
        !is_charset(a, b->charset))
        return false;
    for (guint i = 0; a->members && i < a->members->len; i++)
        if (a->members->len != b->members->len ||
            !g_str_equal(a->members->pdata[i], b->members->pdata[i]))
            return false;
    return true;
}
