/* How many statements a server runs for others than Sluice.
 *
 * Sluice's own connections are those of this process, and those of its other programs with the same
 * account, where performance_schema shows their attributes. Callable from any thread. */
#pragma once
#include "lib/db/db.h"

/* The connection attribute program_name. */
#define DB_PROGRAM_NAME "sluice"

/* Each new connection is noted, once. */
void db_load_note_own(const Db *db);

/* Threads_running less Sluice's own threads; 0 if the server does not tell. Telling them apart
 * takes more queries, so a count of up to `harmless` may include them. Needs no privilege. */
bool db_load_read(Db *db, unsigned harmless, unsigned *running, GError **error);
