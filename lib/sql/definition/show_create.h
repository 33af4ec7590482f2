/* Finds things by their place in the text that SHOW CREATE TABLE prints. The text need not be valid
 * UTF-8. Pure; callable from any thread. */
#pragma once
#include "lib/sql/definition/table_def.h"

typedef enum {
    LITERAL_LABEL,         /* of an ENUM or SET */
    LITERAL_DEFAULT,       /* all of a column's default */
    LITERAL_IN_EXPRESSION, /* of a default, a generated column, a check or an index */
    LITERAL_IN_PARTITION,
    LITERAL_ELSEWHERE, /* such as a comment */
} LiteralPlace;

/* A string, a hex literal, or a default that is a number. */
typedef struct {
    Slice text; /* borrowed from the definition; with its quotes or sign */
    GString *value;
    LiteralPlace place;
    unsigned column; /* the index of a label's or a default's column */
    bool is_hex;
    bool introduced; /* the name of its character set stands before it */
} ShownLiteral;

/* ShownLiteral, in the order of the text. */
GArray *show_create_literals(const char *text, bool mariadb, GError **error);

/* Whether the server may have printed another value than it holds for that label or default. It
 * prints six digits of a FLOAT, and '?' for a character that utf8mb3 lacks. */
bool show_create_may_alter(const ColumnDef *column, const ShownLiteral *literal);

/* Whether that holds for any of the text's literals. False if it is no CREATE TABLE. */
bool show_create_may_be_inexact(const char *text, bool mariadb);

/* The name and definition of the column at index, without what makes it generated. NULL if the text
 * has no such column. */
char *show_create_plain_column(const char *text, bool mariadb, unsigned index);
/* All of the text, with that column made plain. */
char *show_create_make_plain(const char *text, bool mariadb, unsigned index);

/* How often a phrase of keywords and symbols occurs outside quotes and comments, as "ON DELETE
 * CASCADE". "?" stands for any one token. text may also be one element. */
unsigned show_create_count(const char *text, const char *phrase);
/* The text of each column, key and constraint, in order. g_strfreev it. */
char **show_create_elements(const char *text);
/* Whether a stored generated column reads a TIMESTAMP, and so depends on the time zone. */
bool show_create_stores_from_timestamp(const char *text, const TableDef *def);
/* SHOW CREATE TABLE's text without the next automatic ID, which writes move. */
char *show_create_without_counters(const char *text);
