/* The one rule for whether a column holds a value unchanged. The copy,
 * replication, repairs and the merging of definitions all ask it. No I/O.
 *
 * Even a strict server alters some values with no warning: it rounds fractions of a second, makes a
 * DOUBLE a FLOAT, drops the date of a DATETIME, strips a CHAR's spaces and takes a number for an
 * ENUM's index. So every pair of types is judged here, and a pair that is not known to be safe is
 * refused. What only the server knows, such as the characters of a character set, it reports as an
 * error or a warning; see write_warnings.h. */
#pragma once
#include "lib/sql/definition/table_def.h"

/* U+FFFD. In a source's label, it stands for a '?' that may hide another character. */
#define UNKNOWN_CHARACTER "\xef\xbf\xbd"

typedef enum {
    FIT_ALWAYS,   /* the target stores each value as it is, or says that it cannot */
    FIT_BY_VALUE, /* ask fit_obstacle */
    FIT_NEVER,    /* only NULL can be written */
} Fit;

Fit fit_of_types(const ColumnDef *source, const ColumnDef *target);
/* Whether wide's type has room for every value of narrow's. */
bool fit_holds_all(const ColumnDef *wide, const ColumnDef *narrow);

/* Why target cannot hold a value, as in "it is too long"; NULL if it can. The value is not NULL. It
 * is the text of a number or a time, the labels of an ENUM or SET, or a string's bytes in charset,
 * where "binary" means that the target takes them as they are. source may be NULL if unknown. */
const char *fit_obstacle(const ColumnDef *source, const ColumnDef *target, Slice value,
                         const char *charset);
/* The same for NULL, in the columns where the server would put a value of its own with no word. */
const char *fit_null_obstacle(const ColumnDef *target);
/* A FLOAT's 0.1 is 0.10000000149, which a DECIMAL holds as 0.10 if that reads back as the same
 * FLOAT. Returns that text to write in place of value, or else NULL. */
char *fit_shorten_float(const ColumnDef *source, const ColumnDef *target, Slice value);
/* The largest value of FLOAT(10,2), 99999999.99, is stored as 100000000, which the column refuses
 * as input. For such a value, returns the text that stores it, or else NULL. It finds no row. */
char *fit_float_limit(const ColumnDef *target, Slice value);

/* The number of an ENUM's or a SET's member, from 0; -1 if it has none with just these bytes. */
int fit_find_member(const ColumnDef *column, Slice label);
bool fit_has_same_charset(const ColumnDef *a, const ColumnDef *b);
/* The most that a TEXT or BLOB holds. */
uint64_t fit_text_bytes(const ColumnDef *column);
/* The size of a UUID, INET4 or INET6. */
size_t fit_address_bytes(ColumnType type);

static inline bool fit_is_string(const ColumnDef *column)
{
    return column->type >= COLUMN_CHAR && column->type <= COLUMN_TEXT;
}

static inline bool fit_is_binary(const ColumnDef *column)
{
    return g_strcmp0(column->charset, "binary") == 0;
}

/* Whether it has a character set other than binary. ENUM and SET do too. */
static inline bool fit_is_text(const ColumnDef *column)
{
    return column->charset && !fit_is_binary(column);
}

static inline bool fit_is_float(const ColumnDef *column)
{
    return column->type == COLUMN_FLOAT || column->type == COLUMN_DOUBLE;
}

static inline bool fit_is_exact_number(const ColumnDef *column)
{
    return column->type == COLUMN_INTEGER || column->type == COLUMN_DECIMAL;
}

static inline bool fit_is_number(const ColumnDef *column)
{
    return column->type <= COLUMN_YEAR;
}

static inline bool fit_is_moment(const ColumnDef *column)
{
    return column->type >= COLUMN_DATE && column->type <= COLUMN_TIMESTAMP;
}

static inline bool charset_is_binary(const char *charset)
{
    return g_strcmp0(charset, "binary") == 0;
}

static inline bool charset_is_utf8(const char *charset)
{
    return g_str_has_prefix(charset, "utf8");
}
