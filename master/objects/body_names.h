/* The names in a program's body, and where each stands. This is not MySQL's grammar: a name is said
 * to be a table only where nothing else can stand. Pure. */
#pragma once
#include "lib/sql/lex/cursor.h"

typedef enum {
    USE_OTHER, /* a column, an alias, a variable or a keyword; or a table in a rare statement */
    USE_TABLE,
    USE_DELETED, /* a table or an alias that a DELETE of several tables deletes from */
    USE_ROUTINE, /* or a function of the server's, or a keyword before a bracket */
} NameRole;

/* A name, with those that dots join to it. */
typedef struct {
    NameRole role;
    unsigned at; /* its first token */
    unsigned count;
    char *parts[3];  /* the last may be "*" */
    bool is_defined; /* the body makes a temporary table or a WITH query of that name here */
} NameUse;

/* NameUse: those of the tokens between two semicolons. */
GArray *body_names_find(Cursor statement);
/* Whether the statement may name a table or a schema in a place that is taken for USE_OTHER. */
bool body_names_may_hide(Cursor statement);
