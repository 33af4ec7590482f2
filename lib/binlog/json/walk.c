#include "lib/binlog/json/walk.h"

#include <math.h>

#include "lib/base/error.h"
#include "lib/binlog/column.h"
#include "lib/binlog/digits.h"

enum {
    MAX_DEPTH = 100,
    DOUBLE_MAX_DIGITS = 17,
};

typedef enum {
    TYPE_SMALL_OBJECT = 0,
    TYPE_LARGE_OBJECT = 1,
    TYPE_SMALL_ARRAY = 2,
    TYPE_LARGE_ARRAY = 3,
    TYPE_LITERAL = 4,
    TYPE_INT16 = 5,
    TYPE_UINT16 = 6,
    TYPE_INT32 = 7,
    TYPE_UINT32 = 8,
    TYPE_INT64 = 9,
    TYPE_UINT64 = 10,
    TYPE_DOUBLE = 11,
    TYPE_STRING = 12,
    TYPE_OPAQUE = 15,
} StoredType;

typedef struct {
    JsonVisitor *visit;
    void *context;
    size_t unread; /* bytes of the document */
    unsigned depth;
} JsonWalk;

static bool damaged(GError **error)
{
    return error_set(error, ERROR_BINLOG_CORRUPT, "a JSON document is damaged");
}

static bool spend(JsonWalk *walk, const ByteReader *reader, uint64_t size, GError **error)
{
    if (reader->failed || size > walk->unread)
        return damaged(error);
    walk->unread -= size;
    return true;
}

static bool emit(JsonWalk *walk, JsonTokenKind kind, GError **error)
{
    return walk->visit(walk->context, &(JsonToken){.kind = kind}, error);
}

/* Zero unless every value of the type has the same size. */
static size_t fixed_size(uint8_t type)
{
    static const uint8_t SIZES[] = {
        [TYPE_LITERAL] = 1, [TYPE_INT16] = 2, [TYPE_UINT16] = 2, [TYPE_INT32] = 4,
        [TYPE_UINT32] = 4,  [TYPE_INT64] = 8, [TYPE_UINT64] = 8, [TYPE_DOUBLE] = 8,
    };
    return type < G_N_ELEMENTS(SIZES) ? SIZES[type] : 0;
}

/* The size comes first, seven bits to a byte. */
static Slice read_sized(ByteReader *reader)
{
    uint64_t size = 0;
    for (unsigned shift = 0; shift < 32; shift += 7) {
        uint64_t byte = byte_reader_le(reader, 1);
        size |= (byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return byte_reader_take(reader, size);
    }
    return byte_reader_take(reader, UINT64_MAX);
}

/* Writes the number with an exponent and `count` digits; false if it does not read back. */
static bool try_digits(double number, int count, char text[G_ASCII_DTOSTR_BUF_SIZE])
{
    char format[16];
    g_snprintf(format, sizeof format, "%%.%de", count - 1);
    double nearest =
        g_ascii_strtod(g_ascii_formatd(text, G_ASCII_DTOSTR_BUF_SIZE, format, number), NULL);
    char *last = strchr(text, 'e') - 1;
    if (nearest >= number || *last == '9')
        return nearest == number;
    /* Doubles lie twice as far apart above a power of two, so the next text up may still do. */
    ++*last;
    return g_ascii_strtod(text, NULL) == number;
}

/* Writes the fewest digits that read back as the number, and returns the first one's exponent. */
static int shortest_digits(double number, char digits[G_ASCII_DTOSTR_BUF_SIZE])
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    /* A normal number that needs fewer than 15 digits shows that by ending in zeros. */
    int tried = isnormal(number) ? DBL_DIG : 1;
    while (!try_digits(number, tried, text) && tried < DOUBLE_MAX_DIGITS)
        tried++;
    size_t count = 0;
    const char *c = text;
    for (; *c != 'e'; c++)
        if (*c != '.')
            digits[count++] = *c;
    while (count > 1 && digits[count - 1] == '0')
        count--;
    digits[count] = '\0';
    return (int)g_ascii_strtoll(c + 1, NULL, 10);
}

static char *write_double(char *out, Slice bytes)
{
    union {
        uint64_t bits;
        double number;
    } value = {slice_little_endian(bytes)};
    if (!isfinite(value.number))
        return NULL;
    if (signbit(value.number))
        *out++ = '-';
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    int exponent = shortest_digits(fabs(value.number), digits);
    int count = (int)strlen(digits);
    if (exponent < -DBL_DIG || (exponent >= DBL_DIG && count <= exponent + 1))
        return out + g_snprintf(out, DIGITS_BUFFER_SIZE - 1, "%c%s%se%d", digits[0],
                                count > 1 ? "." : "", digits + 1, exponent);
    for (int power = MAX(exponent, 0); power >= MIN(exponent - count + 1, -1); power--) {
        int index = exponent - power;
        *out++ = (char)(index >= 0 && index < count ? digits[index] : '0');
        if (power == 0)
            *out++ = '.';
    }
    return out;
}

static char *write_fixed(char *out, uint8_t type, JsonToken *token)
{
    static const char *const LITERALS[] = {"null", "true", "false"};
    Slice bytes = token->value;
    switch (type) {
    case TYPE_LITERAL:
        token->kind = JSON_TOKEN_LITERAL;
        return bytes.data[0] < G_N_ELEMENTS(LITERALS) ? stpcpy(out, LITERALS[bytes.data[0]]) : NULL;
    case TYPE_DOUBLE:
        token->kind = JSON_TOKEN_DOUBLE;
        return write_double(out, bytes);
    case TYPE_INT16:
    case TYPE_INT32:
    case TYPE_INT64:
        token->kind = JSON_TOKEN_SIGNED;
        return digits_signed(out, bytes);
    default:
        token->kind = JSON_TOKEN_UNSIGNED;
        return digits_unsigned(out, slice_little_endian(bytes));
    }
}

static char *write_decimal(char *out, Slice bytes)
{
    ByteReader reader = byte_reader_of(bytes);
    unsigned precision = (unsigned)byte_reader_le(&reader, 1);
    unsigned scale = (unsigned)byte_reader_le(&reader, 1);
    return digits_decimal(out, reader.rest, precision, scale);
}

/* A signed number: the fields, then 24 bits of microseconds. */
static char *write_temporal(char *out, uint8_t sql_type, Slice bytes)
{
    if (bytes.size != 8)
        return NULL;
    uint64_t stored = slice_little_endian(bytes);
    uint64_t packed = stored >> 63 ? -stored : stored;
    bool time = sql_type == WIRE_OLD_TIME;
    Moment moment = time ? moment_of_time(packed >> 24) : moment_of_datetime(packed >> 24);
    moment.negative = stored >> 63;
    moment.microsecond = packed & 0xffffff;
    if (sql_type == WIRE_DATE)
        return digits_date(out, &moment);
    return time ? digits_time(out, &moment, TIME_MAX_SCALE)
                : digits_datetime(out, &moment, TIME_MAX_SCALE);
}

/* The type bytes are the old ones, though not the formats. */
static bool is_temporal(uint8_t sql_type)
{
    return sql_type == WIRE_DATE || sql_type == WIRE_OLD_TIME || sql_type == WIRE_OLD_DATETIME ||
           sql_type == WIRE_OLD_TIMESTAMP;
}

static bool walk_scalar(JsonWalk *walk, uint8_t type, Slice bytes, bool inlined, GError **error)
{
    ByteReader reader = byte_reader_of(bytes);
    JsonToken token = {.kind = type == TYPE_STRING ? JSON_TOKEN_STRING : JSON_TOKEN_OPAQUE};
    size_t size = fixed_size(type);
    if (type == TYPE_OPAQUE)
        token.sql_type = (uint8_t)byte_reader_le(&reader, 1);
    else if (size == 0 && type != TYPE_STRING)
        return damaged(error);
    token.value = size > 0 ? byte_reader_take(&reader, size) : read_sized(&reader);
    if (!spend(walk, &reader, inlined ? 0 : bytes.size - reader.rest.size, error))
        return false;

    char text[DIGITS_BUFFER_SIZE];
    char *end = NULL;
    if (size > 0) {
        end = write_fixed(text, type, &token);
    } else if (token.sql_type == WIRE_DECIMAL) {
        token.kind = JSON_TOKEN_DECIMAL;
        end = write_decimal(text, token.value);
    } else if (is_temporal(token.sql_type)) {
        token.kind = JSON_TOKEN_TEMPORAL;
        end = write_temporal(text, token.sql_type, token.value);
    } else {
        return walk->visit(walk->context, &token, error);
    }
    if (!end)
        return damaged(error);
    token.value = slice_of(text, (size_t)(end - text));
    return walk->visit(walk->context, &token, error);
}

/* An object or an array: count, size, key entries, value entries, then what they point to. */
typedef struct {
    Slice bytes;
    size_t width; /* of a count, a size or an offset */
    ByteReader keys;
    ByteReader values;
} JsonContainer;

static ByteReader container_at(const JsonContainer *container, uint64_t offset)
{
    ByteReader reader = byte_reader_of(container->bytes);
    byte_reader_take(&reader, offset);
    return reader;
}

static bool walk_key(JsonWalk *walk, JsonContainer *object, GError **error)
{
    ByteReader reader = container_at(object, byte_reader_le(&object->keys, object->width));
    JsonToken token = {.kind = JSON_TOKEN_KEY};
    token.value = byte_reader_take(&reader, byte_reader_le(&object->keys, 2));
    return spend(walk, &reader, token.value.size, error) &&
           walk->visit(walk->context, &token, error);
}

static bool walk_value(JsonWalk *walk, uint8_t type, Slice bytes, GError **error);

static bool walk_member(JsonWalk *walk, JsonContainer *container, GError **error)
{
    uint8_t type = (uint8_t)byte_reader_le(&container->values, 1);
    Slice entry = byte_reader_take(&container->values, container->width);
    if (fixed_size(type) > 0 && fixed_size(type) <= container->width)
        return walk_scalar(walk, type, entry, true, error);
    return walk_value(walk, type, container_at(container, slice_little_endian(entry)).rest, error);
}

static bool walk_container(JsonWalk *walk, uint8_t type, Slice bytes, GError **error)
{
    bool object = type == TYPE_SMALL_OBJECT || type == TYPE_LARGE_OBJECT;
    size_t width = type == TYPE_LARGE_OBJECT || type == TYPE_LARGE_ARRAY ? 4 : 2;
    ByteReader reader = byte_reader_of(bytes);
    uint64_t count = byte_reader_le(&reader, width);
    uint64_t size = byte_reader_le(&reader, width);
    JsonContainer container = {.bytes = slice_of(bytes.data, size), .width = width};
    container.keys = byte_reader_of(byte_reader_take(&reader, object ? count * (width + 2) : 0));
    container.values = byte_reader_of(byte_reader_take(&reader, count * (1 + width)));
    size_t header_size = bytes.size - reader.rest.size;
    reader.failed |= size < header_size || size > bytes.size;
    if (!spend(walk, &reader, header_size, error))
        return false;
    if (++walk->depth > MAX_DEPTH)
        return error_set(error, ERROR_BINLOG_CORRUPT,
                         "a JSON document is nested more than %d levels deep", MAX_DEPTH);

    if (!emit(walk, object ? JSON_TOKEN_OBJECT : JSON_TOKEN_ARRAY, error))
        return false;
    for (uint64_t i = 0; i < count; i++)
        if ((i > 0 && !emit(walk, JSON_TOKEN_COMMA, error)) ||
            (object && !walk_key(walk, &container, error)) || !walk_member(walk, &container, error))
            return false;
    walk->depth--;
    return emit(walk, object ? JSON_TOKEN_OBJECT_END : JSON_TOKEN_ARRAY_END, error);
}

static bool walk_value(JsonWalk *walk, uint8_t type, Slice bytes, GError **error)
{
    return type <= TYPE_LARGE_ARRAY ? walk_container(walk, type, bytes, error)
                                    : walk_scalar(walk, type, bytes, false, error);
}

bool json_walk(Slice document, JsonVisitor *visit, void *context, GError **error)
{
    /* The server reads no bytes, which a NOT NULL column can be left with, as null. */
    static const uint8_t NULL_DOCUMENT[] = {TYPE_LITERAL, 0};
    if (document.size == 0)
        document = slice_of(NULL_DOCUMENT, sizeof NULL_DOCUMENT);
    JsonWalk walk = {.visit = visit, .context = context, .unread = document.size - 1};
    return walk_value(&walk, document.data[0], slice_of(document.data + 1, walk.unread), error);
}
