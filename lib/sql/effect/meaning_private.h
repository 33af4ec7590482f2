/* What the files that spell a part's meanings share. */
#pragma once
#include "lib/sql/definition/spelling.h"
#include "lib/sql/definition/table_internal.h"
#include "lib/sql/effect/meaning.h"

typedef struct {
    const Statement *statement;
    const Router *router;
    const Part *part;
    Clause clause;
    GPtrArray *meanings;
} PartReader;

/* meaning.c */

/* Appends a space and a name in lower case; nothing for TOKEN_END. */
void meaning_append_name(GString *out, const PartReader *reading, Token name);
/* Appends a space and the routed table at the cursor, and passes over it. */
void meaning_append_table(GString *out, const PartReader *reading, Cursor *cursor);
/* Sorts words, which it frees, and appends each after a space. */
void meaning_append_sorted(GString *out, GPtrArray *words);

/* meaning_settings.c */

/* Adds each of the options of a table, key, reference or column to settings, but for those that
 * say only how or what would hold anyway. */
void meaning_read_settings(const PartReader *reading, Cursor tokens, GPtrArray *settings);

/* meaning_column.c */

/* Appends the type and attributes, without keys and position, and with or without the comment.
 * Returns the column, or NULL if it is not understood and stands as written. */
ColumnDef *meaning_append_column(GString *out, const PartReader *reading, bool commented,
                                 ColumnExtras *extras);
/* ADD, MODIFY or CHANGE COLUMN. */
void meaning_add_column(const PartReader *reading);
