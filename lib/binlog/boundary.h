/* Where transactions begin and end in a run of events as stored on disk.
 * A transaction is all that one GTID covers: BEGIN to COMMIT, one DDL, XA START to XA PREPARE, one
 * XA COMMIT, or a compressed payload. Feed it every event from a boundary on. */
#pragma once
#include "lib/binlog/event.h"

/* Zeroed at a boundary. */
typedef struct {
    int state;
} Boundary;

/* Fails with ERROR_BINLOG_CORRUPT, and changes nothing, if the event cannot come here. */
bool boundary_advance(Boundary *boundary, const Event *event, GError **error);
/* True if the events so far end between two transactions. */
bool boundary_reached(const Boundary *boundary);
