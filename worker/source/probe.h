/* Asks a source where its binlog ends, and what may be missing from it, on a thread of its own, so
 * that callers can give up on a source that does not answer. Callers that come together share one
 * question. Callable from any thread. */
#pragma once
#include "relay/relay.h"
#include "relay/source/hidden_changes.h"
#include "relay/source/replica_lag.h"

/* It never changes, so threads may share it. */
typedef struct {
    int64_t asked_us; /* by g_get_monotonic_time */
    GError *failure;  /* if set, the rest is not to be used, but for end's server if it has one */
    BinlogPoint end;
    SourceSettings settings;
    /* Where the source is a replica: up to when its primaries' changes lie before end. */
    ReplicaProgress progress;
    GError *stall; /* why it is not catching up with them; NULL if it is, or is no replica */
} SourceAnswer;

void source_answer_unref(SourceAnswer *answer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceAnswer, source_answer_unref)

typedef struct SourceProbe SourceProbe;
/* The config and the relay, which may be NULL, outlive it. Asks nothing until it is called. */
SourceProbe *probe_new(const SourceConfig *source, Relay *relay, GError **error);
void probe_free(SourceProbe *probe);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceProbe, probe_free)

/* The answer to a question asked at most max_age_ms before this call. Its failure is ERROR_TIMEOUT
 * if none comes within timeout_ms, and ERROR_PRECHECK if the source keeps no binlog. */
SourceAnswer *probe_ask(SourceProbe *probe, int64_t max_age_ms, int64_t timeout_ms);
/* The latest answer, if it came after that one, which may be NULL; else NULL. Does not wait, but
 * sees to it that a question is asked if none was within max_age_ms. */
SourceAnswer *probe_poll(SourceProbe *probe, const SourceAnswer *seen, int64_t max_age_ms);
/* The Unix time by the source's clock, going by its last answer; before one, by this machine's. */
int64_t probe_source_time_ms(SourceProbe *probe);
