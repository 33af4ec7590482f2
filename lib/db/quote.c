#include "lib/db/quote.h"

#include <inttypes.h>

enum {
    BLOCK_BYTES = 16,
    PIECE_BYTES = 4096, /* so that a huge value does not reserve twice its size */
};

void quote_name(GString *sql, const char *name)
{
    g_string_append_c(sql, '`');
    for (const char *c = name; *c; c++) {
        if (*c == '`')
            g_string_append_c(sql, '`');
        g_string_append_c(sql, *c);
    }
    g_string_append_c(sql, '`');
}

void quote_table(GString *sql, const char *schema, const char *table)
{
    quote_name(sql, schema);
    if (table) {
        g_string_append_c(sql, '.');
        quote_name(sql, table);
    }
}

/* Grows sql by size bytes, to be filled from the returned address. */
static char *extend(GString *sql, size_t size)
{
    size_t length = sql->len;
    g_string_set_size(sql, length + size);
    return sql->str + length;
}

static bool needs_escape(uint8_t c)
{
    return c == '\'' || c == '\\' || c == '\0';
}

/* How many of the BLOCK_BYTES come before the first that needs an escape. */
static size_t plain_prefix(const uint8_t *bytes)
{
    uint8_t block __attribute__((vector_size(BLOCK_BYTES)));
    memcpy(&block, bytes, sizeof block);
    __auto_type found = (block == '\'') | (block == '\\') | (block == '\0');
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    if (!(halves[0] | halves[1]))
        return BLOCK_BYTES;
    size_t half = halves[0] ? 0 : 1;
    return half * sizeof *halves + (size_t)__builtin_ctzll(GUINT64_FROM_LE(halves[half])) / 8;
}

/* out has room for twice the bytes. Returns the end of what was written. */
static char *escape(char *out, const uint8_t *at, const uint8_t *end)
{
    while (at < end) {
        if (end - at >= BLOCK_BYTES) {
            size_t plain = plain_prefix(at);
            memcpy(out, at, BLOCK_BYTES);
            out += plain;
            at += plain;
            if (plain == BLOCK_BYTES)
                continue;
        }
        uint8_t c = *at++;
        /* A doubled quote cannot end the string even if backslashes were switched off. */
        if (needs_escape(c))
            *out++ = c == '\'' ? '\'' : '\\';
        *out++ = (char)(c ? c : '0');
    }
    return out;
}

void quote_bytes(GString *sql, Slice bytes)
{
    g_string_append_c(sql, '\'');
    for (size_t done = 0; done < bytes.size; done += PIECE_BYTES) {
        size_t size = MIN(bytes.size - done, PIECE_BYTES);
        char *end = escape(extend(sql, size * 2), bytes.data + done, bytes.data + done + size);
        sql->len = (size_t)(end - sql->str);
    }
    g_string_append_c(sql, '\'');
}

void quote_hex(GString *sql, Slice bytes)
{
    static const char DIGITS[] = "0123456789abcdef";
    char *out = extend(sql, bytes.size * 2 + 3);
    *out++ = 'x';
    *out++ = '\'';
    for (size_t i = 0; i < bytes.size; i++) {
        *out++ = DIGITS[bytes.data[i] >> 4];
        *out++ = DIGITS[bytes.data[i] & 15];
    }
    *out = '\'';
}

void sql_append_valist(GString *sql, const char *format, va_list args)
{
    for (const char *c = format; *c; c++) {
        if (*c != '%' || *++c == '%') {
            g_string_append_c(sql, *c);
            continue;
        }
        if (*c == 'u') {
            g_string_append_printf(sql, "%" PRIu64, va_arg(args, uint64_t));
            continue;
        }
        const char *text = va_arg(args, const char *);
        if (!text)
            g_string_append(sql, "NULL");
        else if (*c == 'n')
            quote_name(sql, text);
        else if (*c == 't')
            quote_table(sql, text, va_arg(args, const char *));
        else if (*c == 'q')
            quote_bytes(sql, slice_of_string(text));
        else if (*c == 'x')
            quote_hex(sql, slice_of_string(text));
        else if (*c == 's')
            g_string_append(sql, text);
        else
            g_assert_not_reached();
    }
}

void sql_append(GString *sql, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    sql_append_valist(sql, format, args);
    va_end(args);
}

char *sql_format(const char *format, ...)
{
    GString *sql = g_string_new(NULL);
    va_list args;
    va_start(args, format);
    sql_append_valist(sql, format, args);
    va_end(args);
    return g_string_free(sql, false);
}
