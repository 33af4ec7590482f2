/* What a skip, a replacement or an overwrite costs. A hint says it before the user decides, and a
 * stored warning says it afterwards. All of these are about the transaction that the session is
 * reading. Those that count rows read it again from its start, so call them only when no more of
 * its events are needed. */
#pragma once
#include "syncer/session/session_private.h"

/* The rows, as text, that a skip of the event would drop; NULL if there are none. With end_offset
 * 0, those of the whole transaction. */
char *operator_effect_of_skip(Session *session, uint64_t end_offset, unsigned inner);
/* How overwriting with the change can leave its table different from the source, as words that
 * follow "may"; NULL if it cannot. */
const char *operator_effect_of_overwrite(const Session *session, const Change *change);

/* Warns of the rows that operators have skipped or replaced, and keeps their events on the target,
 * so that a check can name the cause. The transaction is alone, and not committed yet. */
bool operator_effect_record_rows(Session *session, GError **error);
/* Warns that a DDL statement is skipped. */
void operator_effect_record_ddl(const Session *session, const Statement *statement);
/* Warns of each table of the batch being filled that an overwrite may leave different. */
void operator_effect_record_overwrite(const Session *session);
