#include "stream/rows/key_bloom.h"

#include <xxhash.h>

#include "lib/fit/fit.h"
#include "lib/sql/lex/charset.h"

enum {
    BITS_PER_KEY = 6
};

GArray *key_bloom_columns(const TableDef *def)
{
    GArray *columns = ARRAY_OF(unsigned);
    const KeyDef *key = table_def_row_key(def);
    for (guint i = 0; i < (key ? key->parts->len : def->columns->len); i++) {
        unsigned column = key ? (unsigned)g_array_index(key->parts, KeyPart, i).column : i;
        g_array_append_val(columns, column);
    }
    return columns;
}

/* Types that an ALTER can change into each other without changing a value's text share a name. */
static const char *type_class(const ColumnDef *column)
{
    if (column->type == COLUMN_INTEGER || column->type == COLUMN_DECIMAL)
        return "number";
    if (column->type == COLUMN_DATE || column->type == COLUMN_DATETIME)
        return column->type == COLUMN_DATE ? "date" : "datetime";
    if ((column->type == COLUMN_CHAR || column->type == COLUMN_VARCHAR) && column->charset)
        return fit_is_binary(column) ? "bytes" : "text";
    return column->type == COLUMN_TIMESTAMP ? "timestamp" : NULL;
}

uint64_t key_bloom_column_id(const char *name, const ColumnDef *column)
{
    const char *type = type_class(column);
    if (!type || column->generated)
        return 0;
    g_autofree char *folded = name_fold(name);
    g_autofree char *text = g_strdup_printf("%s %u %s", type, column->scale, folded);
    return XXH3_64bits(text, strlen(text));
}

/* Takes off the padding of a string, or the needless zeros of a fraction. */
static Slice trim(Slice value, bool is_string)
{
    bool has_fraction = !is_string && memchr(value.data, '.', value.size);
    while (value.size > 0 && (is_string || has_fraction)) {
        uint8_t last = value.data[value.size - 1];
        if (is_string ? last != ' ' && last != '\0' : last != '0' && last != '.')
            break;
        has_fraction &= last != '.';
        value.size--;
    }
    return value;
}

bool key_bloom_hash(uint64_t *hash, uint64_t id, const ColumnDef *column, const char *charset,
                    Slice value)
{
    if (!value.data)
        return true;
    g_autoptr(GString) text = NULL;
    if (fit_is_text(column)) {
        text = g_string_new(NULL);
        if (!charset_decode(charset_find(charset), value, text, NULL))
            return false;
        value = slice_of(text->str, text->len);
    }
    value = trim(value, column->charset != NULL);
    *hash += XXH3_64bits_withSeed(value.data, value.size, id);
    return true;
}

BloomBits key_bloom_bits(uint64_t hash, FilterRowEvent event)
{
    uint64_t bytes = GUINT64_TO_LE(hash);
    uint64_t rest = XXH3_64bits_withSeed(&bytes, sizeof bytes, event);
    BloomBits found = {.word = (unsigned)(rest % KEY_BLOOM_WORDS)};
    rest /= KEY_BLOOM_WORDS;
    for (int i = 0; i < BITS_PER_KEY; i++, rest /= 64)
        found.bits |= UINT64_C(1) << rest % 64;
    return found;
}
