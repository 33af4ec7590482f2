/* The ways past an event that has stopped a task, the safest first. Each command has a line of its
 * own, and runs as it is printed. Each way that drops or replaces rows says so. A hint holds no
 * value of a row, as the web page shows it whole. */
#pragma once
#include "syncer/session/session_private.h"

/* The event; all borrowed. */
typedef struct {
    const BinlogPos *pos;
    unsigned inner;       /* which of the events that share pos; 0 if it has it alone */
    const char *sql;      /* as in errorSQL; may be NULL */
    const Change *change; /* the row that the target refused; may be NULL */
} FailedEvent;

/* Replaces the hint of *error, which says how to fix the cause or is empty. */
void stop_hint_set(Session *session, const FailedEvent *event, GError **error);
