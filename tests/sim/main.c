/* sluice-sim: runs the simulator for some seeds. See README.md. */
#include <stdio.h>

#include "lib/db/reaper.h"
#include "tests/sim/runtime/trace.h"
#include "tests/sim/scenario/scenario.h"

typedef struct {
    gint64 first_seed;
    int seeds;
    int crash_step;
    gboolean every_step;
    gboolean twice;
    gboolean without_proof;
    gboolean traces;
} Arguments;

static bool parse_arguments(int argc, char **argv, Arguments *given)
{
    const GOptionEntry entries[] = {
        {"seed", 0, 0, G_OPTION_ARG_INT64, &given->first_seed, "The first seed (1)", "N"},
        {"seeds", 0, 0, G_OPTION_ARG_INT, &given->seeds, "How many seeds to run (1)", "N"},
        {"trace", 0, 0, G_OPTION_ARG_NONE, &given->traces, "Print all that happens", NULL},
        {"twice", 0, 0, G_OPTION_ARG_NONE, &given->twice, "Check that each seed repeats", NULL},
        {"crash-at", 0, 0, G_OPTION_ARG_INT, &given->crash_step,
         "Have one fault only, a crash at this step", "N"},
        {"every-step", 0, 0, G_OPTION_ARG_NONE, &given->every_step,
         "Run each seed once for each of its steps, with a crash there", NULL},
        {"without-proof", 0, 0, G_OPTION_ARG_NONE, &given->without_proof,
         "Take the proof of earlier commits out of the fence, which loses rows", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_autoptr(GError) error = NULL;
    g_option_context_add_main_entries(context, entries, NULL);
    if (g_option_context_parse(context, &argc, &argv, &error) && argc == 1 && given->seeds > 0)
        return true;
    fprintf(stderr, "%s; see --help\n",
            error ? error->message : "it takes only options, and at least one seed");
    return false;
}

static void crash_at_every_step(const char *program, RunOptions options, FaultCounts *counts)
{
    unsigned crashes;
    do {
        crashes = counts->struck[FAULT_CRASH];
        options.crash_step++;
        scenario_run(program, &options, counts);
    } while (counts->struck[FAULT_CRASH] > crashes);
}

int main(int argc, char **argv)
{
    Arguments given = {.first_seed = 1, .seeds = 1};
    if (!parse_arguments(argc, argv, &given))
        return 2;
    trace_catch_crashes();
    reaper_init();

    FaultCounts counts = {0};
    for (int i = 0; i < given.seeds; i++) {
        RunOptions options = {(uint64_t)given.first_seed + (unsigned)i, (unsigned)given.crash_step,
                              given.without_proof, given.traces};
        if (given.every_step) {
            crash_at_every_step(argv[0], options, &counts);
            continue;
        }
        scenario_run(argv[0], &options, &counts);
        if (!given.twice)
            continue;
        uint64_t digest = trace_digest();
        scenario_run(argv[0], &options, &counts);
        if (trace_digest() != digest)
            fail("a second run went differently");
    }
    printf("%d seeds passed, with %u steps and these faults:", given.seeds, counts.steps);
    for (FaultKind kind = 0; kind < FAULT_KINDS; kind++)
        printf("%s %s %u", kind ? "," : "", fault_name(kind), counts.struck[kind]);
    printf("\n");
    return 0;
}
