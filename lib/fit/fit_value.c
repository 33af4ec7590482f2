/* Whether a column holds one value. */
#include <arpa/inet.h>

#include "lib/fit/fit_private.h"
#include "lib/sql/lex/charset.h"

#define TOO_LONG "it is too long"
#define NO_MEMBER "it has no such member"

/* Takes text of a shape such as "99:99" off *rest. A 9 is any digit, and an f a hex digit. */
static bool take_shape(Slice *rest, const char *shape)
{
    size_t size = strlen(shape);
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = i < rest->size ? rest->data[i] : 0;
        bool matches = shape[i] == '9'   ? g_ascii_isdigit(byte)
                       : shape[i] == 'f' ? g_ascii_isxdigit(byte) && !g_ascii_isupper(byte)
                                         : byte == (uint8_t)shape[i];
        if (!matches)
            return false;
    }
    *rest = slice_of(rest->data + size, rest->size - size);
    return true;
}

static bool is_zero_from(Slice text, size_t start)
{
    for (size_t i = start; i < text.size; i++)
        if (text.data[i] >= '1' && text.data[i] <= '9')
            return false;
    return true;
}

/* The server reads many other spellings too, and guesses at some. */
static const char *time_obstacle(const ColumnDef *target, Slice text)
{
    static const char NO_TIME[] = "it is no date or time";
    bool is_time = target->type == COLUMN_TIME;
    if (!is_time && !take_shape(&text, "9999-99-99"))
        return NO_TIME;
    if (!is_time && text.size == 0)
        return NULL;
    Slice clock = text;
    if (is_time) {
        take_shape(&text, "-");
        while (text.size > 2 && text.data[2] != ':' && take_shape(&text, "9"))
            continue;
    }
    if (!take_shape(&text, is_time ? "99:99:99" : " 99:99:99"))
        return NO_TIME;
    bool has_point = take_shape(&text, ".");
    Slice fraction = text;
    while (has_point && take_shape(&text, "9"))
        continue;
    if (text.size > 0)
        return NO_TIME;
    bool kept = target->type == COLUMN_DATE ? is_zero_from(clock, 0)
                                            : is_zero_from(fraction, target->scale);
    return kept ? NULL : FIT_ROUNDED;
}

int fit_find_member(const ColumnDef *column, Slice label)
{
    for (guint i = 0; i < column->members->len; i++)
        if (slice_equal(slice_of_string(column->members->pdata[i]), label))
            return (int)i;
    return -1;
}

/* The server would also take a label in another case, or a number for a member's index. */
static const char *label_obstacle(const ColumnDef *source, const ColumnDef *target, Slice text)
{
    bool is_ascii = true;
    for (size_t i = 0; i < text.size; i++)
        is_ascii &= text.data[i] < 0x80;
    for (guint i = 0; !is_ascii && i < target->members->len; i++)
        if (strchr(target->members->pdata[i], '?'))
            return NULL; /* the server shows some characters so, and only it knows them */
    if (target->type == COLUMN_ENUM)
        return fit_find_member(target, text) >= 0 ? NULL : NO_MEMBER;
    bool is_set = !source || source->type == COLUMN_SET;
    int previous = -1;
    for (size_t at = 0; text.size > 0 && at <= text.size;) {
        const uint8_t *comma = memchr(text.data + at, ',', text.size - at);
        size_t end = comma ? (size_t)(comma - text.data) : text.size;
        int member = fit_find_member(target, slice_of(text.data + at, end - at));
        if (member < 0)
            return NO_MEMBER;
        if (!is_set && member <= previous)
            return "its members would be put in another order";
        previous = member;
        at = end + 1;
    }
    return NULL;
}

/* Text must be spelt as the server prints it. */
static const char *address_obstacle(const ColumnDef *target, Slice value, bool is_binary)
{
    bool kept = false;
    if (is_binary) {
        kept = value.size == fit_address_bytes(target->type);
    } else if (target->type == COLUMN_UUID) {
        kept = take_shape(&value, "ffffffff-ffff-ffff-ffff-ffffffffffff") && value.size == 0;
    } else {
        int family = target->type == COLUMN_INET4 ? AF_INET : AF_INET6;
        g_autofree char *text = g_strndup((const char *)value.data, value.size);
        struct in6_addr address;
        char printed[INET6_ADDRSTRLEN];
        kept = text && inet_pton(family, text, &address) == 1 &&
               inet_ntop(family, &address, printed, sizeof printed) &&
               slice_equal(value, slice_of_string(printed));
    }
    return kept ? NULL : "it would be spelt in another way";
}

/* Sets *text to value in UTF-8, which may be kept in *buffer. If it cannot be read, that is left
 * to the server: *text is value, and the result is false. */
static bool decode(Slice value, const char *charset, GString **buffer, Slice *text)
{
    *text = value;
    if (charset_is_utf8(charset) || g_str_equal(charset, "binary"))
        return true;
    *buffer = g_string_new(NULL);
    if (!charset_decode(charset_find(charset), value, *buffer, NULL))
        return false;
    *text = slice_of((*buffer)->str, (*buffer)->len);
    return true;
}

static size_t count_characters(Slice utf8)
{
    size_t count = 0;
    for (size_t i = 0; i < utf8.size; i++)
        count += (utf8.data[i] & 0xc0) != 0x80;
    return count;
}

static const char *bytes_obstacle(const ColumnDef *target, size_t size)
{
    if (size > (target->type == COLUMN_TEXT ? fit_text_bytes(target) : target->length))
        return TOO_LONG;
    return target->type == COLUMN_CHAR && fit_is_binary(target) && size < target->length
               ? "it would be padded"
               : NULL;
}

static const char *string_obstacle(const ColumnDef *source, const ColumnDef *target, Slice value,
                                   const char *charset)
{
    if (source && fit_is_float(source)) /* the server drops digits until it fits */
        return bytes_obstacle(target, fit_float_width(value));
    if (fit_is_binary(target))
        return bytes_obstacle(target, value.size);
    const char *own = target->charset ? target->charset : "utf8mb4";
    charset = g_str_equal(charset, "binary") ? own : charset;
    if (target->type == COLUMN_TEXT && g_str_equal(charset, own))
        return bytes_obstacle(target, value.size);
    g_autoptr(GString) buffer = NULL;
    Slice text;
    bool decoded = decode(value, charset, &buffer, &text);
    if (target->type == COLUMN_TEXT)
        return decoded && charset_is_utf8(own) ? bytes_obstacle(target, text.size) : NULL;
    if (decoded && text.size > target->length && count_characters(text) > target->length)
        return TOO_LONG;
    return target->type == COLUMN_CHAR && text.size > 0 && text.data[text.size - 1] == ' '
               ? "it would lose its trailing spaces"
               : NULL;
}

const char *fit_obstacle(const ColumnDef *source, const ColumnDef *target, Slice value,
                         const char *charset)
{
    if (fit_is_string(target))
        return string_obstacle(source, target, value, charset);
    g_autoptr(GString) buffer = NULL;
    Slice text;
    decode(value, charset, &buffer, &text);
    if (target->type <= COLUMN_YEAR)
        return fit_number_obstacle(source, target, text);
    if (target->type <= COLUMN_TIMESTAMP)
        return time_obstacle(target, text);
    if (target->members)
        return label_obstacle(source, target, text);
    if (target->type == COLUMN_JSON)
        return fit_json_obstacle(text);
    if (target->type >= COLUMN_UUID)
        return address_obstacle(target, text, source && fit_is_binary(source));
    return NULL;
}

const char *fit_null_obstacle(const ColumnDef *target)
{
    return target->auto_increment || (target->type == COLUMN_TIMESTAMP && !target->nullable)
               ? "it is NULL"
               : NULL;
}
