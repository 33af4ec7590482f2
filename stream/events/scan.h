/* Reads ahead in the relay, with a reader of its own. */
#pragma once
#include "stream/events/transaction_reader.h"

/* Sets *stop to end the scan before this transaction. */
typedef bool (*ScanVisitor)(void *data, TransactionReader *reader, const Transaction *transaction,
                            bool *stop, GError **error);

/* Visits each transaction from *point to end, a result of relay_source_end, and moves *point past
 * it. Waits for the relay, and fails if that cannot fetch. visit may be NULL. */
bool scan_relay(Relay *relay, BinlogPoint *point, const BinlogPoint *end, ScanVisitor visit,
                void *data, Cancel *cancel, GError **error);
