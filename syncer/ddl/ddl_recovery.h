/* Tells, after a crash or a lost connection, whether a statement ran. Before the statement, a text
 * called its evidence is stored with its intent; recovery compares it with the target. For most DDL
 * it is a digest of the tables' definitions. A RENAME may swap tables that look alike, so it also
 * renames a marker table, and the evidence is the marker's name. */
#pragma once
#include "meta/schema/meta.h"
#include "syncer/ddl/ddl_plan.h"

typedef enum {
    OUTCOME_NOT_RUN,
    OUTCOME_RAN,
    OUTCOME_UNKNOWN,
} DdlOutcome;

/* Returns the evidence. Where a marker is needed, creates it and adds its renaming to sql, the
 * step's text. */
char *ddl_recovery_prepare(const Meta *meta, Db *db, const DdlStep *step, GString *sql,
                           GError **error);
/* Call it only once the statement's connection has ended. */
bool ddl_recovery_judge(const Meta *meta, Db *db, const DdlStep *step, const char *evidence,
                        DdlOutcome *outcome, GError **error);
/* For a marked RENAME or a source's ALTER that the target has acknowledged as sql. Sets *lost only
 * if the target is certain to lack it. */
bool ddl_recovery_find_loss(const Meta *meta, Db *db, const DdlStep *step, Slice sql,
                            const char *evidence, bool *lost, GError **error);
/* Drops the subtask's markers, but for that of the stored intent's evidence, which may be NULL. */
bool ddl_recovery_sweep(const Meta *meta, Db *db, const char *current, GError **error);
