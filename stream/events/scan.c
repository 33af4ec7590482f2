#include "stream/events/scan.h"

#include "lib/base/error.h"
#include "stream/events/point.h"

enum {
    RELAY_WAIT_MS = 1000
};

static bool wait_for_relay(Relay *relay, RelayReader *events, GError **error)
{
    g_auto(RelayStatus) status = {0};
    relay_status(relay, &status);
    return status.error ? error_move(error, &status.error)
                        : relay_reader_wait(events, RELAY_WAIT_MS, error);
}

bool scan_relay(Relay *relay, BinlogPoint *point, const BinlogPoint *end, ScanVisitor visit,
                void *data, Cancel *cancel, GError **error)
{
    g_autoptr(RelayReader) events = relay_reader_open(relay, point, cancel, error);
    if (!events)
        return false;
    binlog_point_copy(point, relay_reader_start(events));
    g_autoptr(TransactionReader) reader = transaction_reader_new(events);
    for (bool stop = false; !stop && !point_reached(point, end);) {
        const Transaction *transaction = NULL;
        if (!cancel_check(cancel, error) ||
            !transaction_reader_begin(reader, &transaction, error) ||
            !(transaction ? !visit || visit(data, reader, transaction, &stop, error)
                          : wait_for_relay(relay, events, error)))
            return false;
        if (transaction && !stop)
            transaction_reader_advance(reader, point);
    }
    return true;
}
