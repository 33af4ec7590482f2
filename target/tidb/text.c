#include "target/tidb/text.h"

#include "lib/base/error.h"
#include "lib/sql/lex/lexer.h"

/* The characters that iconv reads otherwise than MySQL, by their bytes. */
typedef struct {
    const char *charset;
    uint32_t first;
    uint32_t last;
    gunichar meaning; /* MySQL's; 0 to refuse the text */
} OddCharacters;

/* clang-format off */
static const OddCharacters ODD[] = {
    {"armscii8", 0xa2, 0xa2, 0xa7}, {"armscii8", 0xad, 0xad, 0x55f},
    {"armscii8", 0xfe, 0xfe, 0x2019},
    {"big5", 0xa145, 0xa145, 0x2022}, {"big5", 0xa14e, 0xa14e, 0xff64},
    {"big5", 0xa15a, 0xa15a, 0}, {"big5", 0xa1c2, 0xa1c2, 0x203e}, {"big5", 0xa1c3, 0xa1c3, 0},
    {"big5", 0xa1c5, 0xa1c5, 0}, {"big5", 0xa1e3, 0xa1e3, 0x223c},
    {"big5", 0xa1f2, 0xa1f2, 0x2641}, {"big5", 0xa1f3, 0xa1f3, 0x2609},
    {"big5", 0xa1fe, 0xa240, 0}, {"big5", 0xa241, 0xa241, 0xff0f}, {"big5", 0xa242, 0xa242, 0},
    {"big5", 0xa244, 0xa244, 0}, {"big5", 0xa246, 0xa247, 0}, {"big5", 0xa2cc, 0xa2cc, 0},
    {"big5", 0xa2ce, 0xa2ce, 0}, {"big5", 0xc6a1, 0xc8fe, 0},
    {"cp866", 0xfc, 0xfc, 0x207f}, {"cp866", 0xfd, 0xfd, 0xb2},
    {"gb18030", 0xa6d9, 0xa6df, 0}, {"gb18030", 0xa6ec, 0xa6ed, 0}, {"gb18030", 0xa6f3, 0xa6f3, 0},
    {"gb18030", 0xfe51, 0xfea0, 0}, {"gb18030", 0x82359037, 0x82359134, 0},
    {"gb18030", 0x84318236, 0x84318335, 0},
    {"greek", 0xa1, 0xa1, 0x2bd}, {"greek", 0xa2, 0xa2, 0x2bc},
    {"hebrew", 0xaf, 0xaf, 0x203e},
    {"koi8u", 0x95, 0x95, 0x2022},
    {"macroman", 0xc6, 0xc6, 0x2206}, {"macroman", 0xf0, 0xf0, 0xf8ff},
    {"sjis", 0x815f, 0x815f, 0x5c},
    {"ujis", 0xa1c0, 0xa1c0, 0x5c},
};
/* clang-format on */

/* For the character sets in ODD. rest is not empty. */
static size_t character_size(const char *charset, Slice rest)
{
    size_t size = charset_step(charset_find(charset), rest);
    if (rest.data[0] >= 0x80 && g_str_equal(charset, "ujis"))
        size = rest.data[0] == 0x8f ? 3 : 2;
    else if (rest.data[0] >= 0x80 && size == 1 && g_str_equal(charset, "gb18030"))
        size = 4;
    return MIN(size, rest.size);
}

/* from is the charset's first entry in ODD. */
static const OddCharacters *find_odd(const OddCharacters *from, Slice character)
{
    uint32_t code = 0;
    for (size_t i = 0; i < character.size; i++)
        code = code << 8 | character.data[i];
    for (const OddCharacters *odd = from;
         odd < ODD + G_N_ELEMENTS(ODD) && g_str_equal(odd->charset, from->charset); odd++)
        if (code >= odd->first && code <= odd->last)
            return odd;
    return NULL;
}

static bool decode_as_mysql(const char *name, Slice value, GString *out)
{
    const Charset *charset = charset_find(name);
    const OddCharacters *own = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(ODD) && !own; i++)
        own = g_str_equal(ODD[i].charset, name) ? &ODD[i] : NULL;
    if (g_str_equal(name, "swe7") &&
        value.size > 0) /* its letters take the bytes of ASCII's signs */
        return false;
    size_t done = 0;
    for (size_t at = 0, size = 0; own && at < value.size; at += size) {
        size = character_size(name, slice_of(value.data + at, value.size - at));
        const OddCharacters *odd =
            value.data[at] < 0x80 ? NULL : find_odd(own, slice_of(value.data + at, size));
        if (!odd)
            continue;
        if (!odd->meaning ||
            !charset_decode(charset, slice_of(value.data + done, at - done), out, NULL))
            return false;
        g_string_append_unichar(out, odd->meaning);
        done = at + size;
    }
    return done == value.size ||
           charset_decode(charset, slice_of(value.data + done, value.size - done), out, NULL);
}

bool tidb_text_convert(const ColumnDef *column, const char *charset, Slice value, GString *out,
                       GError **error)
{
    if (decode_as_mysql(charset, value, out))
        return true;
    error_report(
        error, ERROR_VALUE_LOSS,
        "column `%s` holds text in %s that cannot be converted to UTF-8, which is all that "
        "the target stores",
        column->name, charset);
    return error_set_hint(error,
                          "give the column `%s` on the target a binary type, which keeps the bytes",
                          column->name);
}

/* Such an expression writes a DECIMAL, and nothing else, with a point and no exponent. */
bool tidb_json_check_decimals(const ColumnDef *column, Slice sql, GError **error)
{
    static const ColumnDef DOUBLE = {.type = COLUMN_DOUBLE};
    Lexer lexer = lexer_of(sql, &(SqlContext){0});
    for (Token token; lexer_next(&lexer, &token, error);) {
        Slice number = token.text;
        if (token.kind == TOKEN_END)
            return true;
        if (token.kind != TOKEN_NUMBER || !memchr(number.data, '.', number.size) ||
            memchr(number.data, 'e', number.size))
            continue;
        number.size -= number.data[number.size - 1] == '.';
        if (!fit_obstacle(NULL, &DOUBLE, number, "utf8mb4"))
            continue;
        error_report(error, ERROR_VALUE_LOSS,
                     "column `%s` is json on the target, which has no DECIMAL and cannot hold "
                     "\"%.*s\": it would be rounded",
                     column->name, (int)number.size, (const char *)number.data);
        return error_set_hint(
            error, "give the column `%s` on the target the type longtext, which holds the value",
            column->name);
    }
    return false;
}
