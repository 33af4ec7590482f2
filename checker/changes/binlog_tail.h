/* Reads a part of a server's binlog straight from that server, which need not be a source. */
#pragma once
#include "lib/binlog/event.h"
#include "lib/binlog/position.h"
#include "lib/db/db.h"

/* Compressed events come as the plain ones inside them. event lives until the call returns. */
typedef bool TailVisit(void *data, const Event *event, GError **error);

/* Visits the events from *from up to `to`, which the server has given as its binlog's end. *from
 * moves along, from one transaction's start to the next. */
bool binlog_tail_read(const DbConfig *server, BinlogPos *from, const BinlogPoint *to,
                      TailVisit *visit, void *data, Cancel *cancel, GError **error);
/* Fails unless the account may read the binlog, whose end is given. */
bool binlog_tail_try(const DbConfig *server, const BinlogPoint *end, Cancel *cancel,
                     GError **error);
