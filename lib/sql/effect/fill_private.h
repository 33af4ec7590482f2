/* What the files behind fill.h share about one statement. */
#pragma once
#include "lib/sql/effect/fill.h"
#include "lib/sql/effect/meaning_private.h"

/* One server's table before and after the statement. Each is NULL if unknown. */
typedef struct {
    const TableDef *before;
    const TableDef *after;
} AlteredTable;

typedef struct {
    const Statement *statement;
    const FillFacts *facts;
    AlteredTable source; /* the target's, if the source's is unknown */
    AlteredTable target;
    Fill *fill;
} FillJudge;

/* Takes reason. The first one is kept, unless a later one concerns keys. */
void fill_note(const FillJudge *judge, bool keys, char *reason);

/* fill_column.c */

/* ADD, MODIFY or CHANGE COLUMN. */
void fill_judge_column(const FillJudge *judge, const Part *part);
/* The columns that no clause defines anew, which CONVERT TO and ADD PRIMARY KEY can change. */
void fill_judge_other_columns(const FillJudge *judge);
/* For a clause that may copy the table, which computes its stored generated columns again. */
void fill_judge_copy(const FillJudge *judge);
/* def may be NULL, and then it is true. */
bool fill_is_in_unique_key(const TableDef *def, const char *column);
