/* The simulated target table, which judges all that reaches it. It knows the script, and nothing of
 * groups. */
#pragma once
#include "tests/unit/shard/shard_script.h"

typedef struct {
    const Script *script;
    uint32_t definition;
    unsigned runs[MAX_CHANGES];
    unsigned rounds;    /* that have run, or that the user has given up */
    unsigned unawaited; /* the user has let rounds run without all shards, up to this one */
    bool applied[MAX_SOURCES][MAX_ENTRIES];
    char *violation; /* the first */
} Target;

void target_violate(Target *target, const char *format, ...) G_GNUC_PRINTF(2, 3);
void target_apply_row(Target *target, unsigned source, unsigned index);
void target_run(Target *target, unsigned change);
/* Once the sources have nothing left to do. */
void target_check_end(Target *target);
