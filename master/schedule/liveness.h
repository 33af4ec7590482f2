/* When the leader last heard of each worker, and what follows from that. Workers go by their IDs.
 * No I/O and no clock. Callable from any thread. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    LIVENESS_OVERDUE_MS = 2000, /* two heartbeats */
    LIVENESS_DEFAULT_TTL_SECONDS = 5,
};

typedef enum {
    WORKER_ALIVE,
    WORKER_OVERDUE, /* worth a call, and no place for a source */
    WORKER_LOST,
} WorkerHealth;

typedef struct Liveness Liveness;
Liveness *liveness_new(void);
void liveness_free(Liveness *liveness);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Liveness, liveness_free)

void liveness_heard(Liveness *liveness, const char *worker, int64_t now_ms);
/* It did not answer a call. */
void liveness_missed(Liveness *liveness, const char *worker, int64_t now_ms);
/* Silence proves nothing about the time when this master did not lead, so it forgets all.
 * The election has used up time, so each worker then starts out as just overdue. */
void liveness_reset(Liveness *liveness);

/* A worker is lost after ttl_seconds of silence, 0 for the default, with two calls missed: the
 * master may itself have been frozen during the silence, and during one of the calls. */
WorkerHealth liveness_judge(Liveness *liveness, const char *worker, uint32_t ttl_seconds,
                            int64_t now_ms);
