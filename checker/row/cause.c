#include "checker/row/cause.h"

#include <math.h>

#include "checker/row/value.h"
#include "lib/sql/lex/charset.h"

/* Time zones are whole quarters of an hour apart, and at most 26 hours. */
#define ZONE_STEP (15 * G_TIME_SPAN_MINUTE)
#define WIDEST_SHIFT (26 * G_TIME_SPAN_HOUR)
#define FLOAT_AS_PRINTED 5e-6 /* six digits */
#define REPLACEMENT_CHARACTER 0xfffd

static bool is_prefix(Slice start, Slice whole)
{
    return start.size < whole.size && memcmp(start.data, whole.data, start.size) == 0;
}

static char *moment_cause(Slice expected, Slice actual)
{
    g_autoptr(GDateTime) was = value_as_date_time(expected);
    g_autoptr(GDateTime) is = value_as_date_time(actual);
    GTimeSpan shift = was && is ? g_date_time_difference(is, was) : 0;
    if (shift != 0 && shift % ZONE_STEP == 0 && llabs(shift) <= WIDEST_SHIFT) {
        int minutes = (int)(llabs(shift) / G_TIME_SPAN_MINUTE);
        return g_strdup_printf("a constant time shift of %c%02d:%02d, as between two time zones",
                               shift < 0 ? '-' : '+', minutes / 60, minutes % 60);
    }
    bool shorter = value_fraction_digits(actual) < value_fraction_digits(expected);
    if (shorter &&
        (is_prefix(actual, expected) || (shift != 0 && llabs(shift) < G_TIME_SPAN_SECOND)))
        return g_strdup("lost precision");
    return NULL;
}

static char *number_cause(Slice expected, Slice actual)
{
    static const double LIMITS[] = {127,     255,      32767,      65535,
                                    8388607, 16777215, 2147483647, 4294967295};
    if (!value_is_number(expected) || !value_is_number(actual))
        return NULL;
    double was = value_as_double(expected), is = value_as_double(actual);
    size_t digits = value_fraction_digits(actual);
    bool rounded =
        digits < value_fraction_digits(expected) && fabs(was - is) < pow(10, -(double)digits);
    bool through_float = (float)was == is || (fabs(was - is) <= fabs(was) * FLOAT_AS_PRINTED &&
                                              (digits > 0 || actual.data[actual.size - 1] == '0'));
    if (rounded || through_float)
        return g_strdup("lost precision");
    for (size_t i = 0; i < G_N_ELEMENTS(LIMITS); i++)
        if ((is == LIMITS[i] && was > is) || (is == -LIMITS[i] - 1 && was < is))
            return g_strdup("truncation to the limit of a narrower integer");
    return NULL;
}

/* Whether actual is expected, with marks in place of some characters beyond ASCII. */
static bool has_lost_characters(Slice expected, Slice actual)
{
    const char *was = (const char *)expected.data, *was_end = was + expected.size;
    const char *is = (const char *)actual.data, *is_end = is + actual.size;
    if (!g_utf8_validate_len(was, expected.size, NULL) ||
        !g_utf8_validate_len(is, actual.size, NULL))
        return false;
    bool lost = false;
    while (was < was_end && is < is_end) {
        gunichar original = g_utf8_get_char(was), copy = g_utf8_get_char(is);
        if (original != copy && (original < 0x80 || (copy != '?' && copy != REPLACEMENT_CHARACTER)))
            return false;
        lost |= original != copy;
        was = g_utf8_next_char(was);
        is = g_utf8_next_char(is);
        /* Or a mark for each byte. */
        while (original != copy && is < is_end && g_utf8_get_char(is) == copy &&
               (was == was_end || (*was != '?' && (uint8_t)*was < 0x80)))
            is = g_utf8_next_char(is);
    }
    return lost && was == was_end && is == is_end;
}

static bool is_read_as_latin1(Slice bytes, Slice text)
{
    g_autoptr(GString) decoded = g_string_new(NULL);
    return text.size > bytes.size && charset_decode(charset_find("latin1"), bytes, decoded, NULL) &&
           slice_equal(slice_of(decoded->str, decoded->len), text);
}

static char *text_cause(Slice expected, Slice actual)
{
    if (is_prefix(actual, expected) && actual.size > 0)
        return g_strdup("truncation");
    if (has_lost_characters(expected, actual) ||
        (value_is_marked(expected) && memchr(actual.data, '?', actual.size)))
        return g_strdup("character-set damage: characters were replaced");
    if (is_read_as_latin1(expected, actual) || is_read_as_latin1(actual, expected))
        return g_strdup("character-set damage: UTF-8 was taken for latin1");
    return NULL;
}

char *cause_of_values(const CheckColumn *column, Slice expected, Slice actual)
{
    switch (column->form) {
    case FORM_NUMBER:
        return column->role == ROLE_PLACEMENT ? g_strdup("it is in the wrong shard")
                                              : number_cause(expected, actual);
    case FORM_DATETIME:
    case FORM_TIME:
        return moment_cause(expected, actual);
    case FORM_BYTES:
    case FORM_JSON:
        return value_has_typed_strings(column, expected) && is_prefix(actual, expected)
                   ? g_strdup("a copy through text: dates or bytes in the JSON became strings")
                   : text_cause(expected, actual);
    case FORM_DATE:
    case FORM_ENUM:
    case FORM_SET:
        break;
    }
    return NULL;
}
