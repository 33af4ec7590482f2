/* Whether a numeric column holds a value. */
#include <float.h>
#include <math.h>

#include "lib/fit/fit_private.h"
#include "lib/fit/number_text.h"

enum {
    FIRST_YEAR = 1901,
    LAST_YEAR = 2155,
    WIDEST_DOUBLE = sizeof "-1.2345678901234567e-308" - 1,
};

/* A column that a route extracts from a name, such as the 01 of `part_01`, has no length. */
static bool is_stored_text(const ColumnDef *source)
{
    return source && source->type >= COLUMN_CHAR &&
           !(source->type == COLUMN_VARCHAR && source->length == 0);
}

static const char *integer_obstacle(const ColumnDef *source, const ColumnDef *target,
                                    const NumberText *number)
{
    long point = (long)number->whole.size + number->exponent;
    uint64_t size = 0;
    for (long place = point - (long)number_text_whole_digits(number); place < point; place++)
        if (!g_uint64_checked_mul(&size, size, 10) ||
            !g_uint64_checked_add(&size, size, number_text_digit(number, place) - '0'))
            return FIT_OUT_OF_RANGE;
    if (size == 0) /* the text '0' is the year 2000 */
        return target->type == COLUMN_YEAR && source && source->type >= COLUMN_CHAR
                   ? FIT_OUT_OF_RANGE
                   : NULL;
    if (target->type == COLUMN_YEAR)
        return !number->negative && size >= FIRST_YEAR && size <= LAST_YEAR ? NULL
                                                                            : FIT_OUT_OF_RANGE;
    bool is_unsigned = target->is_unsigned || target->type == COLUMN_BIT;
    unsigned bits = (target->type == COLUMN_BIT ? target->length : target->length * 8);
    uint64_t most = UINT64_MAX >> (64 - CLAMP(bits - !is_unsigned, 1, 64));
    return (number->negative ? !is_unsigned && size - 1 <= most : size <= most) ? NULL
                                                                                : FIT_OUT_OF_RANGE;
}

/* The server rounds the fraction of a FLOAT(M,D) apart from its whole part. */
static double stored_float(const ColumnDef *target, double value)
{
    if (target->has_float_scale) {
        double unit = pow(10, target->float_scale);
        value = floor(value) + rint((value - floor(value)) * unit) / unit;
    }
    return target->type == COLUMN_FLOAT ? (float)value : value;
}

/* What the target stores must read back as the same value of the source's type. */
static const char *float_obstacle(const ColumnDef *source, const ColumnDef *target,
                                  const NumberText *number, double value)
{
    if (fabs(value) > (target->type == COLUMN_FLOAT ? FLT_MAX : DBL_MAX))
        return FIT_OUT_OF_RANGE;
    double stored = stored_float(target, value);
    if (source && fit_is_float(source))
        return (source->type == COLUMN_FLOAT ? (float)stored == (float)value : stored == value)
                   ? NULL
                   : FIT_ROUNDED;
    char shortest[G_ASCII_DTOSTR_BUF_SIZE];
    if (!(source && source->type == COLUMN_INTEGER) &&
        number_text_equals(number, number_text_of_double(shortest, stored)))
        return NULL;
    g_autofree char *read_back =
        number_text_round(stored, (size_t)MAX((long)number->fraction.size - number->exponent, 0));
    return number_text_equals(number, read_back) ? NULL : FIT_ROUNDED;
}

/* Reads a FLOAT's or DOUBLE's text by its fewest digits, which it writes to buffer. */
static void read_shortest(Slice text, char buffer[G_ASCII_DTOSTR_BUF_SIZE], NumberText *number)
{
    number_text_read(slice_of_string(number_text_of_double(buffer, number_text_to_double(text))),
                     number);
}

char *fit_shorten_float(const ColumnDef *source, const ColumnDef *target, Slice value)
{
    if (!source || source->type != COLUMN_FLOAT || target->type != COLUMN_DECIMAL)
        return NULL;
    char buffer[G_ASCII_DTOSTR_BUF_SIZE];
    NumberText number;
    read_shortest(value, buffer, &number);
    if (number_text_fraction_digits(&number) <= target->scale)
        return NULL;
    double exact = number_text_to_double(value);
    g_autofree char *rounded = number_text_round(exact, target->scale);
    return (float)g_ascii_strtod(rounded, NULL) == (float)exact ? g_steal_pointer(&rounded) : NULL;
}

char *fit_float_limit(const ColumnDef *target, Slice value)
{
    if (target->type != COLUMN_FLOAT || !target->has_float_scale)
        return NULL;
    double limit =
        pow(10, target->display_width - target->float_scale) - 1 / pow(10, target->float_scale);
    double number = number_text_to_double(value);
    if (fabs(number) <= limit || (float)fabs(number) != (float)limit)
        return NULL;
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    return g_strdup(number_text_of_double(text, copysign(limit, number)));
}

size_t fit_float_width(Slice text)
{
    char buffer[G_ASCII_DTOSTR_BUF_SIZE];
    NumberText number;
    read_shortest(text, buffer, &number);
    size_t fraction = number_text_fraction_digits(&number);
    return MIN(number.negative + MAX(number_text_whole_digits(&number), 1) + (fraction > 0) +
                   fraction,
               WIDEST_DOUBLE);
}

const char *fit_number_obstacle(const ColumnDef *source, const ColumnDef *target, Slice text)
{
    NumberText number;
    if (!number_text_read(text, &number))
        return "it is no number";
    if (is_stored_text(source) && number.whole.size > 1 && number.whole.data[0] == '0')
        return "it would lose its leading zeros";
    if (number.negative && target->is_unsigned && !number_text_equals(&number, "0"))
        return FIT_OUT_OF_RANGE;
    if (fit_is_float(target))
        return float_obstacle(source, target, &number, number_text_to_double(text));

    char buffer[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *shorter = fit_shorten_float(source, target, text);
    if (shorter)
        number_text_read(slice_of_string(shorter), &number);
    else if (source && fit_is_float(source))
        read_shortest(text, buffer, &number);
    if (number_text_fraction_digits(&number) > target->scale)
        return FIT_ROUNDED;
    if (target->type != COLUMN_DECIMAL)
        return integer_obstacle(source, target, &number);
    return number_text_whole_digits(&number) > target->length - target->scale ? FIT_OUT_OF_RANGE
                                                                              : NULL;
}
