/* Numbers and times as text, without printf. Private to lib/binlog.
 * Each function writes at most DIGITS_BUFFER_SIZE bytes at `out`, with no NUL, and returns their
 * end, or NULL if no server could have stored the value. */
#pragma once
#include "lib/base/bytes.h"

enum {
    DIGITS_BUFFER_SIZE = 96,
};

char *digits_unsigned(char *out, uint64_t number);
/* Two's complement of 1 to 8 bytes, least significant first. */
char *digits_signed(char *out, Slice bytes);
/* The server's binary DECIMAL. */
char *digits_decimal(char *out, Slice bytes, unsigned precision, unsigned scale);

/* A date, a time or both. Zero and impossible days, such as 30 February, are allowed. */
typedef struct {
    bool negative;
    unsigned year, month, day;
    unsigned hour, minute, second, microsecond;
} Moment;

/* From the bit fields that DATETIME and TIME have without their fraction. */
Moment moment_of_datetime(uint64_t fields);
Moment moment_of_time(uint64_t fields);

char *digits_date(char *out, const Moment *moment);
char *digits_time(char *out, const Moment *moment, unsigned scale);
char *digits_datetime(char *out, const Moment *moment, unsigned scale);
