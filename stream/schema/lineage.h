/* What the DDL still to come makes of a source table. The source shows only its present tables, so
 * this finds the descendants, which show what columns a table had earlier. After CREATE TABLE c
 * LIKE a and RENAME TABLE a TO b, those of a are b and c. No I/O. */
#pragma once
#include "lib/rules/rules.h"
#include "stream/events/history.h"

typedef struct {
    TableName name;
    bool altered;  /* its columns are no longer those of the start */
    bool is_copy;  /* it was made after the table, and is not that table under a later name */
    TableDef *def; /* what the ALTERs make of the guess; NULL if they do not apply to it */
    /* An ALTER moves, or drops, a column whose type another has too. Nothing then shows which of
     * the two places it had. */
    bool moved;
    bool dropped;
} Descendant;

typedef struct {
    GPtrArray *descendants; /* Descendant: those that are left at the end, the oldest first */
    unsigned steps;         /* how many statements have had a part in that */
    bool outlived; /* a table on the target keeps the rows of one that the source has dropped */
} Lineage;

typedef struct {
    const History *history;
    const BinlogPos *from;
    const Rules *rules;
    bool several_sources; /* any target table may be merged */
} LineageOptions;

/* guess, which may be NULL, is the table's supposed definition at from. */
Lineage *lineage_follow(const LineageOptions *options, const TableName *name,
                        const TableDef *guess);
void lineage_free(Lineage *lineage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lineage, lineage_free)

/* Whether it is an ALTER TABLE that changes columns, or their default encoding. */
bool lineage_reshapes(const Statement *statement);
