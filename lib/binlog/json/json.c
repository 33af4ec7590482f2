#include "lib/binlog/json/json.h"

#include <float.h>
#include <inttypes.h>

#include "lib/base/error.h"
#include "lib/binlog/column.h"
#include "lib/binlog/json/walk.h"
#include "lib/db/quote.h"

enum {
    BASE64_LINE_BYTES = 57,
    EXACT_POWERS_OF_TEN = 22,
};

static void append_slice(GString *text, Slice bytes)
{
    g_string_append_len(text, (const char *)bytes.data, (gssize)bytes.size);
}

static void append_between(GString *text, const char *before, Slice bytes, const char *after)
{
    g_string_append(text, before);
    append_slice(text, bytes);
    g_string_append(text, after);
}

static void print_string(GString *text, Slice string)
{
    static const char SHORT_ESCAPES[] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
                                         ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};
    g_string_append_c(text, '"');
    size_t plain = 0;
    for (size_t i = 0; i < string.size; i++) {
        uint8_t c = string.data[i];
        if (c >= ' ' && c != '"' && c != '\\')
            continue;
        append_between(text, "", slice_of(string.data + plain, i - plain), "\\");
        if (SHORT_ESCAPES[c])
            g_string_append_c(text, SHORT_ESCAPES[c]);
        else
            g_string_append_printf(text, "u%04x", c);
        plain = i + 1;
    }
    append_between(text, "", slice_of(string.data + plain, string.size - plain), "\"");
}

static void print_opaque(GString *text, const JsonToken *token)
{
    g_string_append_printf(text, "\"base64:type%u:", token->sql_type);
    for (size_t done = 0; done < token->value.size; done += BASE64_LINE_BYTES) {
        g_autofree char *line = g_base64_encode(token->value.data + done,
                                                MIN(token->value.size - done, BASE64_LINE_BYTES));
        g_string_append(text, done > 0 ? "\\n" : "");
        g_string_append(text, line);
    }
    g_string_append_c(text, '"');
}

bool json_print_token(void *context, const JsonToken *token, G_GNUC_UNUSED GError **error)
{
    static const char *const PUNCTUATION[] = {
        [JSON_TOKEN_OBJECT] = "{",    [JSON_TOKEN_OBJECT_END] = "}", [JSON_TOKEN_ARRAY] = "[",
        [JSON_TOKEN_ARRAY_END] = "]", [JSON_TOKEN_COMMA] = ", ",
    };
    GString *text = context;
    switch (token->kind) {
    case JSON_TOKEN_OBJECT ... JSON_TOKEN_COMMA:
        g_string_append(text, PUNCTUATION[token->kind]);
        break;
    case JSON_TOKEN_KEY:
        print_string(text, token->value);
        g_string_append(text, ": ");
        break;
    case JSON_TOKEN_STRING:
        print_string(text, token->value);
        break;
    case JSON_TOKEN_LITERAL ... JSON_TOKEN_DECIMAL:
        append_slice(text, token->value);
        break;
    case JSON_TOKEN_TEMPORAL:
        append_between(text, "\"", token->value, "\"");
        break;
    case JSON_TOKEN_OPAQUE:
        print_opaque(text, token);
        break;
    }
    return true;
}

bool json_append_text(GString *text, Slice document, GError **error)
{
    return json_walk(document, json_print_token, text, error);
}

/* The server's JSON parser makes an integer unsigned just if it is this large. */
bool json_parses_as_unsigned(Slice integer)
{
    static const char FIRST[] = "4294967296";
    size_t size = sizeof FIRST - 1;
    return integer.data[0] != '-' &&
           (integer.size > size ||
            (integer.size == size && memcmp(integer.data, FIRST, size) >= 0));
}

/* It reads a double as its digits times or over a power of ten, and rounds all three. The result is
 * certain only if the first two need no rounding. */
static bool parses_to_same_double(Slice number)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE] = {0};
    memcpy(text, number.data, MIN(number.size, sizeof text - 1));
    int digits = 0;
    int64_t power = 0;
    bool in_fraction = false;
    const char *c = text;
    for (; *c && *c != 'e'; c++) {
        digits += g_ascii_isdigit(*c) && (digits > 0 || *c != '0');
        power -= in_fraction;
        in_fraction |= *c == '.';
    }
    if (*c)
        power += g_ascii_strtoll(c + 1, NULL, 10);
    return digits <= DBL_DIG && ABS(power) <= EXACT_POWERS_OF_TEN;
}

bool json_survives_as_text(const JsonToken *token)
{
    switch (token->kind) {
    case JSON_TOKEN_SIGNED:
    case JSON_TOKEN_UNSIGNED:
        return json_parses_as_unsigned(token->value) == (token->kind == JSON_TOKEN_UNSIGNED);
    case JSON_TOKEN_DOUBLE:
        return parses_to_same_double(token->value);
    case JSON_TOKEN_DECIMAL:
    case JSON_TOKEN_TEMPORAL:
    case JSON_TOKEN_OPAQUE:
        return false;
    default:
        return true;
    }
}

/* JSON records the SQL type of a value, and some types belong to columns, never to expressions.
 * JSON_TABLE makes a column of any type out of what the caller appends between these two. */
static void open_typed_column(GString *sql)
{
    g_string_append(sql, "(SELECT CAST(v AS JSON) FROM JSON_TABLE(CAST(");
}

static void close_typed_column(GString *sql, const char *type)
{
    g_string_append_printf(sql, " AS JSON), '$' COLUMNS (v %s PATH '$' ERROR ON ERROR)) AS t)",
                           type);
}

/* It was kept as the time of day where it was made, which can lie outside the range in UTC. */
static bool fits_timestamp(Slice text)
{
    return memcmp(text.data, "0000-00-00 00:00:00.000000", text.size) == 0 ||
           (memcmp(text.data, "1970-01-01 00:00:01.000000", text.size) >= 0 &&
            memcmp(text.data, "2038-01-19 03:14:07.999999", text.size) <= 0);
}

/* MySQL up to 8.4 silently changes a longer one as it puts it into JSON. */
static bool is_under_32_hours(Slice time)
{
    const uint8_t *hours = time.data + (time.data[0] == '-');
    return hours[2] == ':' && memcmp(hours, "32", 2) < 0;
}

static bool refuse_temporal(const char *type, Slice text, GError **error)
{
    return error_set(error, ERROR_UNSUPPORTED,
                     "a JSON document holds the %s \"%.*s\", which SQL cannot make exactly", type,
                     (int)text.size, (const char *)text.data);
}

static bool build_temporal(GString *sql, const JsonToken *token, GError **error)
{
    if (token->sql_type == WIRE_DATE) {
        append_between(sql, "DATE'", token->value, "'");
    } else if (token->sql_type == WIRE_OLD_TIME) {
        if (!is_under_32_hours(token->value))
            return refuse_temporal("TIME", token->value, error);
        append_between(sql, "TIME'", token->value, "'");
    } else if (token->sql_type == WIRE_OLD_DATETIME) {
        append_between(sql, "TIMESTAMP'", token->value, "'"); /* this literal is a DATETIME */
    } else if (fits_timestamp(token->value)) {
        open_typed_column(sql);
        append_between(sql, "'\"", token->value, "\"'");
        close_typed_column(sql, "TIMESTAMP(6)");
    } else {
        return refuse_temporal("TIMESTAMP", token->value, error);
    }
    return true;
}

/* The column type that gives this opaque value, or NULL. */
static char *opaque_column_type(const JsonToken *token)
{
    size_t size = token->value.size;
    switch (token->sql_type) {
    case WIRE_BIT:
        return size >= 1 && size <= 8 ? g_strdup_printf("BIT(%zu)", size * 8) : NULL;
    case WIRE_STRING:
        return size <= UINT8_MAX ? g_strdup_printf("BINARY(%zu)", size) : NULL;
    case WIRE_TINYBLOB:
        return size <= UINT8_MAX ? g_strdup("TINYBLOB") : NULL;
    case WIRE_BLOB:
        return size <= UINT16_MAX ? g_strdup("BLOB") : NULL;
    case WIRE_MEDIUMBLOB:
        return size < 1 << 24 ? g_strdup("MEDIUMBLOB") : NULL;
    case WIRE_LONGBLOB:
        return g_strdup("LONGBLOB");
    default:
        return NULL;
    }
}

static bool refuse_opaque(const JsonToken *token, GError **error)
{
    static const char *const NAMES[UINT8_MAX + 1] = {
        [WIRE_YEAR] = "YEAR",         [WIRE_BIT] = "BIT",
        [WIRE_VECTOR] = "VECTOR",     [WIRE_ENUM] = "ENUM",
        [WIRE_SET] = "SET",           [WIRE_TINYBLOB] = "TINYBLOB",
        [WIRE_BLOB] = "BLOB",         [WIRE_MEDIUMBLOB] = "MEDIUMBLOB",
        [WIRE_STRING] = "BINARY",     [WIRE_VAR_STRING] = "VAR_STRING",
        [WIRE_GEOMETRY] = "GEOMETRY",
    };
    const char *name = NAMES[token->sql_type];
    return error_set(
        error, ERROR_UNSUPPORTED,
        "a JSON document holds an opaque value of type %u (%s) and %zu bytes, which no "
        "SQL can make",
        token->sql_type, name ? name : "unknown", token->value.size);
}

static bool build_opaque(GString *sql, const JsonToken *token, GError **error)
{
    if (token->sql_type == WIRE_VARCHAR) {
        /* MySQL 5.7 takes a bare one for a BIT. */
        quote_hex(g_string_append(sql, "_binary "), token->value);
        return true;
    }
    g_autofree char *type = opaque_column_type(token);
    if (!type)
        return refuse_opaque(token, error);
    open_typed_column(sql);
    if (token->sql_type == WIRE_BIT)
        g_string_append_printf(sql, "%" PRIu64, slice_big_endian(token->value));
    else
        quote_hex(sql, token->value);
    close_typed_column(sql, type);
    return true;
}

static bool contains(Slice text, char c)
{
    return memchr(text.data, c, text.size) != NULL;
}

/* Writes SQL literals, whose types carry over into JSON and which the server reads exactly. */
bool json_build_token(void *context, const JsonToken *token, GError **error)
{
    static const char *const PUNCTUATION[] = {
        [JSON_TOKEN_OBJECT] = "JSON_OBJECT(",
        [JSON_TOKEN_OBJECT_END] = ")",
        [JSON_TOKEN_ARRAY] = "JSON_ARRAY(",
        [JSON_TOKEN_ARRAY_END] = ")",
        [JSON_TOKEN_COMMA] = ",",
    };
    GString *sql = context;
    switch (token->kind) {
    case JSON_TOKEN_OBJECT ... JSON_TOKEN_COMMA:
        g_string_append(sql, PUNCTUATION[token->kind]);
        break;
    case JSON_TOKEN_KEY:
    case JSON_TOKEN_STRING:
        quote_bytes(sql, token->value);
        g_string_append(sql, token->kind == JSON_TOKEN_KEY ? "," : "");
        break;
    case JSON_TOKEN_LITERAL:
        append_between(sql, "CAST('", token->value, "' AS JSON)");
        break;
    case JSON_TOKEN_SIGNED:
        append_slice(sql, token->value);
        break;
    case JSON_TOKEN_UNSIGNED:
        append_between(sql, "CAST(", token->value, " AS UNSIGNED)");
        break;
    case JSON_TOKEN_DOUBLE:
        append_between(sql, "", token->value, contains(token->value, 'e') ? "" : "e0");
        break;
    case JSON_TOKEN_DECIMAL:
        append_between(sql, "", token->value, contains(token->value, '.') ? "" : ".");
        break;
    case JSON_TOKEN_TEMPORAL:
        return build_temporal(sql, token, error);
    case JSON_TOKEN_OPAQUE:
        return build_opaque(sql, token, error);
    }
    return true;
}

static bool is_untyped(G_GNUC_UNUSED void *context, const JsonToken *token,
                       G_GNUC_UNUSED GError **error)
{
    return token->kind != JSON_TOKEN_TEMPORAL && token->kind != JSON_TOKEN_OPAQUE;
}

bool json_has_typed_strings(Slice document)
{
    return !json_walk(document, is_untyped, NULL, NULL);
}

bool json_append_sql(GString *sql, Slice document, GError **error)
{
    if (json_append_patched(sql, document))
        return true;
    /* This walk reports any damage that stopped the first. */
    if (!json_walk(document, json_build_token, g_string_append(sql, "CAST("), error))
        return false;
    g_string_append(sql, " AS JSON)");
    return true;
}
