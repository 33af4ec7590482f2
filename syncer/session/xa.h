/* The events that an XA COMMIT stands for. */
#pragma once
#include "meta/records/kept.h"
#include "syncer/session/session_private.h"

/* Visits the events that were kept at the XA PREPARE of xid; in a catch-up, those that the main
 * stream has left for it. ERROR_NOT_FOUND if it was prepared before the task's start. */
bool session_read_prepared_xa(const Session *session, const char *xid, KeptEventVisitor visit,
                              void *data, GError **error);
