/* Numbers written in decimal, read with no loss of digits. No I/O. */
#pragma once
#include <glib.h>

#include "lib/base/bytes.h"

/* The digits before and after the point, and the power of ten after them. It borrows its text. */
typedef struct {
    bool negative;
    Slice whole;
    Slice fraction;
    long exponent;
} NumberText;

/* False unless all of text is one number, such as "-1.50" or "2e-3". */
bool number_text_read(Slice text, NumberText *number);
/* Places count from the first digit that is written. Those outside the text are '0'. */
uint8_t number_text_digit(const NumberText *number, long place);
/* The places of the first digit that is not zero, and after the last. They are equal for 0. */
void number_text_find_significant(const NumberText *number, long *first, long *end);
/* How many digits its value needs before the point, and after it. */
size_t number_text_whole_digits(const NumberText *number);
size_t number_text_fraction_digits(const NumberText *number);
/* Whether text is a number of the same value. */
bool number_text_equals(const NumberText *number, const char *text);

double number_text_to_double(Slice text);
/* Writes the fewest digits that read back as this DOUBLE, with an exponent. Returns text. */
const char *number_text_of_double(char text[G_ASCII_DTOSTR_BUF_SIZE], double number);
/* The number rounded to so many digits after the point, with no exponent. */
char *number_text_round(double number, size_t digits);
