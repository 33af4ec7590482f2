/* Tokens in one regular spelling, as UTF-8: keywords in upper case, names in backquotes, tables
 * routed, single spaces and no comments. After a failure a Printer goes on, and keeps the first
 * error for its owner to take. */
#pragma once
#include "lib/sql/statement/statement_internal.h"

typedef struct {
    const Statement *statement;
    const Router *router;
    GString *out;
    GError *error;
    bool glue;          /* no space before what comes next */
    bool after_operand; /* a bare word next is not a column */
} Printer;

/* Where tokens stand, which decides what a bare word is. */
typedef enum {
    PLACE_ATTRIBUTES, /* after a column's type or a key's columns: a keyword */
    PLACE_OPTIONS,    /* among a table's or schema's options: a keyword */
    PLACE_EXPRESSION, /* a name where an operand may stand */
    PLACE_QUERY,      /* a name unless it is reserved */
} TokenPlace;

void printer_words(Printer *printer, const char *words);
/* The same with no space before. */
void printer_attach(Printer *printer, const char *words);
/* Each bracket is printed with no space on its inner side. */
void printer_open(Printer *printer, bool attached);
void printer_close(Printer *printer);
/* Prints nothing for TOKEN_END. */
void printer_name(Printer *printer, Token name);
void printer_table(Printer *printer, const TableName *table);
void printer_tokens(Printer *printer, Cursor tokens, TokenPlace place);
