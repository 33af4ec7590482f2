/* Commits a transaction in pieces, on a target that cannot take it whole (no TAKES_ANY_SIZE).
 *
 * Say an UPDATE has 900 rows events, and the target's limit is reached at the 300th. That piece
 * commits with a note, "300 events of the transaction at this place", while progress stays at the
 * transaction's start. After a crash the transaction is read again, and the changes of its first
 * 300 events are dropped. The last piece moves progress and deletes the note.
 *
 * While there is a note the target stands at no place of the binlog, so checks, parking and
 * handovers wait: see checkpoint_is_past_recovery. For the session's thread. */
#pragma once
#include "syncer/session/session_private.h"

/* Call it before a transaction is read alone. Fails if the note is of another transaction. */
bool pieces_resume(Session *session, GError **error);
/* Whether the target has the changes of the event being read. */
bool pieces_have_event(const Session *session);
/* Applies the batch, which ends with the event being read. end is the transaction's. */
bool pieces_send(Session *session, const BinlogPoint *end, bool last, GError **error);
