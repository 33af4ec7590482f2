/* One period of replication, from a claim of the progress rows to a stop or an error.
 *
 * A session reads transactions from the relay and adds their rows to a batch, which lanes apply
 * while the next batch fills. A transaction that has DDL, is very large or meets an operator runs
 * alone, once all before it are in the target.
 *
 * There is one way to recover from anything: drop the session and start another, whose claim reads
 * from the target what was applied. These are the calls that merge hooks may make, on its thread.
 */
#pragma once
#include "syncer/context/context.h"

SyncContext *session_context(Session *session);
/* Waits until all before the transaction being read is in the target. */
bool session_drain(Session *session, GError **error);
/* Fills *end, which is zeroed, with the end of the transaction being read, and only its own GTID.
 */
void session_transaction_end(const Session *session, BinlogPoint *end);
/* Gives *error its position and the commands that get past it. */
void session_report(Session *session, const BinlogPos *pos, unsigned inner, const char *sql,
                    GError **error);
