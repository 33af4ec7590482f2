/* One source that a worker serves, with the relay that its subtasks share. Its fields never change,
 * so threads may share it. It outlives its subtasks. */
#pragma once
#include "lib/base/arena.h"
#include "relay/relay.h"
#include "worker/source/converge.h"
#include "worker/source/probe.h"
#include "worker/source/relay_dir.h"

typedef struct {
    Pb__SourceSpec *spec;
    SourceFacts facts;
    GError *failure; /* why it is broken; the next four are then not to be used */
    SourceConfig *config;
    Relay *relay;
    char *relay_path;
    SourceProbe *probe;
    Arena *arena;
} Source;

/* Never fails: a source that cannot be opened is kept as broken, so that its error can be shown. */
Source *source_open(const Pb__SourceSpec *spec, bool has_subtasks, RelayDir *dir);
void source_close(Source *source);
/* Gives its relay the duty that follows from the latest spec. Does no I/O. */
void source_steer_relay(const Source *source, const Pb__SourceSpec *wanted, bool has_subtasks);

/* Fails with ERROR_NOT_FOUND unless its relay has that binlog file or, with a NULL name, any. */
bool source_find_relay_file(const Source *source, const char *name, GError **error);

/* Whether the source that spec describes lets this worker in, and has the flavor that spec names.
 */
bool source_check(const Pb__SourceSpec *spec, GError **error);
