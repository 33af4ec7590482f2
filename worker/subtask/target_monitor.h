/* Notices when a subtask's target is replaced, goes back or falls silent.
 *
 * Its thread probes the target on a fresh connection: every few seconds during an attempt, and
 * otherwise when asked. A probe that finds another server at the address, or commits missing, ends
 * the attempt, so that the next one claims what is really there. Callable from any thread. */
#pragma once
#include "loader/loader.h"

typedef struct {
    Syncer *syncer;
    Loader *loader; /* may be NULL */
    /* Called with no lock held, when commits are found missing outside any attempt. */
    void (*on_loss)(void *data);
    void *data;
} TargetMonitorOptions;

typedef struct TargetMonitor TargetMonitor;
/* What options points to outlives it. */
TargetMonitor *target_monitor_new(const TargetMonitorOptions *options, GError **error);
void target_monitor_free(TargetMonitor *monitor);

/* Until the attempt ends, the monitor may fire both signals. */
void target_monitor_begin_attempt(TargetMonitor *monitor, Cancel *stop, Cancel *abort);
/* Why it fired them, or NULL. The caller frees it. */
GError *target_monitor_end_attempt(TargetMonitor *monitor);

typedef struct {
    int64_t max_age_ms;         /* of the probe, from its start */
    int64_t wait_ms;            /* for a probe, from when it was first asked for */
    const BinlogPoint *applied; /* may be NULL; else all before it had been applied at the start */
    bool copied;                /* the copy had been finished at the start */
} TargetQuestion;

/* Whether such a probe has found the target to hold all that the subtask had committed. */
bool target_monitor_confirms(TargetMonitor *monitor, const TargetQuestion *question);
/* What is wrong with the target, or NULL. It does not wait. The caller frees it. */
GError *target_monitor_fault(TargetMonitor *monitor);
