/* Which of a list of operators acts where. No I/O.
 * Lists hold Operator, oldest first, and results point into them. */
#pragma once
#include "stream/events/transaction_reader.h"
#include "syncer/operator/operator.h"

/* Says which server wrote the transactions that the calls below are given from now on. */
void operators_note_server(const GPtrArray *operators, const char *server_uuid);
/* As the next, for a transaction that was read earlier, perhaps from another relay. */
bool operator_is_between(const Operator *op, const BinlogPoint *start, uint64_t end_offset);
/* Whether the place that op names, or has matched, is in the transaction. */
bool operator_is_within(const Operator *op, const Transaction *transaction);
bool operators_touch(const GPtrArray *operators, const Transaction *transaction);

/* The skip or replacement for one event. A position beats a pattern that matched earlier. */
Operator *operators_find_at(const GPtrArray *operators, const Transaction *transaction,
                            const PlacedEvent *event, unsigned inner);
/* Sets *found to the oldest pending one whose pattern matches one of texts, or to NULL. After a
 * failure it is the one whose pattern could not be tried. */
bool operators_find_by_text(const GPtrArray *operators, const GPtrArray *texts, Operator **found,
                            GError **error);
/* An injection that is due before the transaction; with NULL, one that is due anywhere. */
Operator *operators_find_injection(const GPtrArray *operators, const Transaction *transaction);
