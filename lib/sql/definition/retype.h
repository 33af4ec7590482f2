/* Writes CREATE TABLE or ALTER TABLE again with other types for some columns. The rest of each
 * column's definition stays: MODIFY n INT NOT NULL FIRST becomes MODIFY n bigint NOT NULL FIRST.
 * Pure. */
#pragma once
#include "lib/sql/definition/table_def.h"

/* What a statement does to the column that has a given name afterwards. */
typedef struct {
    char *old_name; /* NULL if ALTER TABLE adds it */
    bool defined;   /* the statement spells out its type */
    bool gets_default;
} ColumnOrigin;

ColumnOrigin retype_find_origin(const Statement *statement, const char *name);
/* Whether it has CONVERT TO CHARACTER SET. */
bool retype_converts(const Statement *statement);

/* All borrowed. */
typedef struct {
    /* ColumnDef, by their names afterwards. The type, character set and collation count, and the
     * default where the statement has SET DEFAULT. */
    const GPtrArray *columns;
    /* If charset is not NULL, these stand for any default that the statement gives the table.
     * CONVERT TO then sets just that default, and a clause of its own converts each of columns that
     * the statement does not define. */
    const char *charset;
    const char *collation;
    const char *table_text; /* SHOW CREATE TABLE of the altered table, for those clauses */
    bool table_is_mariadbs;
    bool text_takes_default; /* else a column that becomes TEXT loses its default */
} Retyping;

/* The text, in the character set and sql_mode that it came in. ALGORITHM and LOCK are left to the
 * server, as other types may not allow the same. */
GString *retype_statement(const Statement *statement, const Retyping *retyping, GError **error);
