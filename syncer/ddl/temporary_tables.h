/* Tells DDL on a session's temporary table from DDL on the real table of that name. One thread uses
 * it.
 *
 * A session that logs statements also logs its temporary tables, and those are remembered here. Its
 * DDL on one has the event's thread-specific flag. The flag alone proves nothing, since a stored
 * procedure that has used a temporary table sets it for DDL on real tables too. So flagged DDL on a
 * table that is not remembered is in doubt, and a resync settles it. Nothing needs to be stored.
 *
 * MariaDB logs RENAME TABLE of a temporary table with no flag, whatever the binlog format. There
 * the source's tables and the DDL still to come decide. */
#pragma once
#include "syncer/route/scope.h"

typedef struct TemporaryTables TemporaryTables;
/* Both outlive it. */
TemporaryTables *temporary_tables_new(const Scope *scope, SchemaBootstrap *bootstrap);
void temporary_tables_free(TemporaryTables *tables);

/* Takes note of CREATE and DROP TEMPORARY TABLE. at is where the query's transaction starts. */
void temporary_tables_follow(TemporaryTables *tables, const BinlogPos *at, const Query *query);
/* Call it once for each DDL statement. Sets *real: whether any of it is left for real tables. It
 * may take parts out of the query, or set its may_be_temporary. begun says that the target may have
 * run the statement already. */
bool temporary_tables_sift(TemporaryTables *tables, const BinlogPos *at, bool begun, Query *query,
                           bool *real, GError **error);
