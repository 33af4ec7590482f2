/* What a session does about target tables that were altered under it, that cannot roll back, or
 * that other shards write too. The session's thread calls these. */
#pragma once
#include "syncer/session/session_private.h"

/* The changes from first on in the batch being filled are one event's. Decides whether they may
 * overwrite rows, and stores an intent if they cannot be rolled back; for that it may ask that the
 * transaction be alone. in_replay says that the target may hold them already. */
bool session_guard_rows(Session *session, guint first, bool in_replay, GError **error);

/* Call it first when a session has failed. Returns true, having asked for another session, if the
 * cause is that a target table is no longer as this one read it. */
bool session_plans_again(Session *session, const GError *cause);
