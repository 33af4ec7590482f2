/* tests/sim/scenario/scenario.h: one run, from empty servers to the verdict. */
#pragma once
#include "tests/sim/scenario/faults.h"

typedef struct {
    uint64_t seed;
    unsigned crash_step; /* see faults_start */
    bool without_proof;  /* see Server's waives_proof */
    bool traces;
} RunOptions;

/* It returns only if all was well. It adds to *counts. */
void scenario_run(const char *program, const RunOptions *options, FaultCounts *counts);
