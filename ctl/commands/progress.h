/* Follows a task and shows on stderr how it goes: on a terminal in one line that is redrawn, else
 * in a line now and then. Each error is shown once, with its hint. */
#pragma once
#include "ctl/session/session.h"

typedef struct {
    char *task;
    const char *advice; /* shown after the hint when an error pauses the task; may be NULL */
    /* Called about once a second; false ends the watch with that error. May be NULL. */
    bool (*check)(void *data, GError **error);
    void *data;
} WatchedTask;

/* From --timeout; 0 if it is not given. */
bool progress_read_timeout(const Invocation *invocation, uint32_t *seconds, GError **error);
/* Returns the reply to WaitSynced. A timeout of 0 is none. */
Pb__WaitSyncedResponse *progress_until_synced(CtlSession *session, const WatchedTask *watched,
                                              uint32_t timeout_seconds, GError **error);
/* True once a signal comes. */
bool progress_until_interrupted(CtlSession *session, const WatchedTask *watched, GError **error);
