/* Makes a target connection read and run a statement as the source did.
 */
#pragma once
#include "lib/db/db.h"
#include "target/ddl/ddl_step.h"

/* All borrowed. */
typedef struct {
    const DbConfig *source; /* it is asked what its time zones mean */
    const char *timezone;   /* the task's; may be NULL */
    Cancel *cancel;
    GPtrArray *warnings; /* gets strings */
} DdlEnvironment;

/* Sets the default schema and, for a source's statement, its sql_mode, clock, time zone,
 * character sets, engine and encryption. Afterwards only ASCII means on db what it did before. */
bool ddl_session_prepare(Db *db, const DdlStep *step, const DdlEnvironment *environment,
                         GError **error);
/* Replaces each UNIX_TIMESTAMP('..') in a partition's bound by the number that the source makes of
 * it, since the target may lack the session's time zone. sql is what the step sends. */
bool ddl_session_settle_bounds(const DdlStep *step, GString *sql, const DdlEnvironment *environment,
                               GError **error);

/* What SHOW CREATE leaves unsaid must mean on the target what it meant on the source. A target
 * that lacks either variable has one meaning only. */
bool ddl_session_match_source(Db *target, const DbServer *source, GError **error);
/* Turns off the target's settings that would refuse or alter a definition that the source took, as
 * far as the account may. The two calls above include it. */
bool ddl_session_waive_policies(Db *db, GError **error);
