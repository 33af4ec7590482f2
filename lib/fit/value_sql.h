/* How a value is spelt in MySQL's SQL, and how a column is selected so that no bit is lost. The
 * copy, replication, key ranges and the checker all spell through it. No I/O. */
#pragma once
#include "lib/db/quote.h"
#include "lib/fit/fit.h"

/* An ENUM's error value. It reads as '', but that would mean an empty label. */
#define VALUE_SQL_ENUM_ERROR "0"
/* SQL for the text of a number with a fraction, without the fraction's last zeros: 1.50 is 1.5. */
#define WITHOUT_TRAILING_ZEROS(sql) "TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM " sql "))"

/* Appends a number such as -1.50 bare: in quotes it is slower to read, and is compared as a DOUBLE.
 * False, with nothing appended, for any other text and for more digits than a DECIMAL has. */
bool value_sql_number(GString *sql, Slice text);

/* A string. With a NULL charset it is in the session's. */
static inline void value_sql_string(GString *sql, const char *charset, Slice bytes)
{
    if (charset)
        g_string_append(g_string_append_c(sql, '_'), charset);
    quote_bytes(sql, bytes);
}

/* The same in ASCII, which means the same to any client and under any sql_mode. */
void value_sql_hex_string(GString *sql, const char *charset, Slice bytes);

/* Appends what reads the column, whose quoted name is given, as text that stores the same value. A
 * TIMESTAMP comes in UTC; zoned says that the session is not. */
void value_sql_select(GString *sql, const ColumnDef *column, const char *name, bool zoned);
