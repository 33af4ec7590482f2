/* The keys, foreign keys, checks and generated columns of a table, as SHOW CREATE TABLE prints
 * them. A TableDef has only what replicating rows depends on; this is what an application depends
 * on too. Pure; callable from any thread. */
#pragma once
#include "lib/sql/statement/statement.h"

typedef enum {
    CONSTRAINT_UNIQUE, /* the primary key too */
    CONSTRAINT_INDEX,
    CONSTRAINT_SEARCH, /* a FULLTEXT, SPATIAL or VECTOR index */
    CONSTRAINT_FOREIGN,
    CONSTRAINT_CHECK,
    CONSTRAINT_GENERATED,
} ConstraintKind;

typedef struct {
    char *column;     /* NULL for an expression */
    char *expression; /* SQL; NULL for a column */
    uint32_t prefix;  /* 0 for the whole value */
} ConstraintPart;

typedef struct {
    ConstraintKind kind;
    bool primary;
    bool invisible;   /* an index that queries do not use */
    char *name;       /* a generated column's is the column's; NULL if it has none */
    char *text;       /* as ALTER TABLE .. ADD takes it, unless it is a generated column */
    GArray *parts;    /* ConstraintPart; a check and a generated column have their expression */
    TableName parent; /* of a foreign key */
    GPtrArray *parent_columns; /* char *: those that a foreign key refers to */
    GString *settings; /* the rest that matters, in one spelling: actions, a parser and the like */
} Constraint;

/* Constraint, owned by the array. It leaves out checks that restrict nothing, and the one that is
 * MariaDB's JSON type. renames is as for canonical_rename, and is for the table's own columns. */
GPtrArray *constraints_parse(const char *sql, const SqlContext *context, GHashTable *renames,
                             GError **error);

static inline const ConstraintPart *constraint_part(const Constraint *constraint, unsigned index)
{
    return &g_array_index(constraint->parts, ConstraintPart, index);
}
