/* Rows that say which connection holds a lock, for a target without HAS_LOCAL_NAMED_LOCKS. There a
 * named lock is an open transaction, which holds back garbage collection and lapses after an hour,
 * and nobody is told whose it is.
 *
 * A row has a token of lib/db/cluster.h, and counts for as long as that connection exists, so
 * nothing releases it. The rows are in sluice_kept_event, and go with the rest of meta's state.
 * They only find connections: the fence is what keeps a former owner from committing.
 * db is in no transaction. For meta/. */
#pragma once
#include "meta/schema/meta.h"

/* A transient error if another connection has the row. */
bool holder_row_take(const Meta *meta, Db *db, const char *name, GError **error);
bool holder_row_is_taken(const Meta *meta, Db *db, const char *name, bool *taken, GError **error);
/* Ends the holder, and waits until it is gone. With patient, its statement may finish first. */
bool holder_row_break(const Meta *meta, Db *db, const char *name, bool patient, GError **error);

/* Takes a named lock that is held for moments, and writes the row of that name in the same round
 * trip. A holder that is idle after two waits of so many seconds is ended. */
bool holder_row_take_named_lock(const Meta *meta, Db *db, const char *name, unsigned seconds,
                                GError **error);
