/* Keeps the types and character sets that a DBA has given the target's columns. No I/O.
 *
 * A column's type is the target's own if it differs from the source's before a statement, other
 * than by the dialect. Say that n is INT on the source and BIGINT on the target. The source's
 * MODIFY n MEDIUMINT NOT NULL is then sent as MODIFY n bigint NOT NULL. Nothing is stored: a
 * statement that a crash kept from running finds the same two tables, and gets the same text.
 *
 * Where the source's earlier type is unknown or assumed, the target's may be the DBA's. It is then
 * kept if the statement would make it smaller, and a warning says so. */
#pragma once
#include "lib/db/db.h"
#include "lib/sql/definition/table_def.h"

/* All borrowed. */
typedef struct {
    const TableDef *source;  /* before the statement; NULL if unknown */
    const char *target_text; /* SHOW CREATE TABLE of the target's table */
    const char *schema_text; /* SHOW CREATE DATABASE of its schema; may be NULL */
    const DbServer *server;  /* the target */
} TypeFacts;

typedef struct {
    GString *sql; /* in the source's dialect; NULL if the statement can run as it is */
    /* Names of the columns whose values may change on the source alone; NULL for none. */
    GPtrArray *drifting;
    GPtrArray *doubts; /* warnings about types that may or may not be the DBA's; NULL for none */
} OwnTypes;

/* Fills *kept, which is zeroed. statement is ALTER TABLE, or the CREATE TABLE of a table that is to
 * replace the target's. context is what it was parsed with. */
bool own_types_keep(const Statement *statement, const SqlContext *context, const TypeFacts *facts,
                    OwnTypes *kept, GError **error);
void own_types_clear(OwnTypes *kept);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OwnTypes, own_types_clear)

/* Gives the columns of target that have a type or a character set of their own those of source. */
void own_types_hide(TableDef *target, const TableDef *source);
