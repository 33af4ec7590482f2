#include "lib/fit/number_text.h"

#include <stdlib.h>

enum {
    MAX_EXPONENT = 400, /* beyond a DOUBLE's */
    MAX_NUMBER_BYTES = 1024,
};

static size_t count_digits(Slice text, size_t from)
{
    size_t end = from;
    while (end < text.size && g_ascii_isdigit(text.data[end]))
        end++;
    return end - from;
}

bool number_text_read(Slice text, NumberText *number)
{
    *number = (NumberText){.negative = text.size > 0 && text.data[0] == '-'};
    size_t at = number->negative;
    number->whole = slice_of(text.data + at, count_digits(text, at));
    at += number->whole.size;
    if (at < text.size && text.data[at] == '.') {
        number->fraction = slice_of(text.data + at + 1, count_digits(text, at + 1));
        at += 1 + number->fraction.size;
    }
    if (at + 1 < text.size && g_ascii_tolower((char)text.data[at]) == 'e') {
        bool down = text.data[++at] == '-';
        at += down || text.data[at] == '+';
        if (count_digits(text, at) == 0)
            return false;
        for (; count_digits(text, at) > 0 && number->exponent <= MAX_EXPONENT; at++)
            number->exponent = number->exponent * 10 + (text.data[at] - '0');
        number->exponent *= down ? -1 : 1;
    }
    return at == text.size && number->whole.size + number->fraction.size > 0 &&
           labs(number->exponent) <= MAX_EXPONENT;
}

uint8_t number_text_digit(const NumberText *number, long place)
{
    if (place < 0 || (size_t)place >= number->whole.size + number->fraction.size)
        return '0';
    return (size_t)place < number->whole.size ? number->whole.data[place]
                                              : number->fraction.data[place - number->whole.size];
}

void number_text_find_significant(const NumberText *number, long *first, long *end)
{
    *first = 0;
    *end = (long)(number->whole.size + number->fraction.size);
    while (*first < *end && number_text_digit(number, *first) == '0')
        ++*first;
    while (*end > *first && number_text_digit(number, *end - 1) == '0')
        --*end;
}

static long point_of(const NumberText *number)
{
    return (long)number->whole.size + number->exponent;
}

size_t number_text_whole_digits(const NumberText *number)
{
    long first, end;
    number_text_find_significant(number, &first, &end);
    return first == end ? 0 : (size_t)MAX(point_of(number) - first, 0);
}

size_t number_text_fraction_digits(const NumberText *number)
{
    long first, end;
    number_text_find_significant(number, &first, &end);
    return first == end ? 0 : (size_t)MAX(end - point_of(number), 0);
}

bool number_text_equals(const NumberText *number, const char *text)
{
    NumberText other;
    if (!number_text_read(slice_of_string(text), &other))
        return false;
    long whole = (long)number_text_whole_digits(number);
    long fraction = (long)number_text_fraction_digits(number);
    if (whole != (long)number_text_whole_digits(&other) ||
        fraction != (long)number_text_fraction_digits(&other))
        return false;
    for (long place = -whole; place < fraction; place++)
        if (number_text_digit(number, point_of(number) + place) !=
            number_text_digit(&other, point_of(&other) + place))
            return false;
    return whole + fraction == 0 || number->negative == other.negative;
}

double number_text_to_double(Slice text)
{
    char copy[MAX_NUMBER_BYTES];
    size_t size = MIN(text.size, sizeof copy - 1);
    memcpy(copy, text.data, size);
    copy[size] = '\0';
    return g_ascii_strtod(copy, NULL);
}

const char *number_text_of_double(char text[G_ASCII_DTOSTR_BUF_SIZE], double number)
{
    static const char *const FORMATS[] = {"%.14e", "%.15e", "%.16e"};
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++)
        if (g_ascii_strtod(g_ascii_formatd(text, G_ASCII_DTOSTR_BUF_SIZE, FORMATS[i], number),
                           NULL) == number)
            break;
    return text;
}

char *number_text_round(double number, size_t digits)
{
    char format[32], text[MAX_NUMBER_BYTES];
    g_snprintf(format, sizeof format, "%%.%zuf", MIN(digits, (size_t)MAX_EXPONENT));
    return g_strdup(g_ascii_formatd(text, sizeof text, format, number));
}
