#include "worker/source/converge.h"

#include <string.h>

bool converge_source_is_obsolete(const Pb__SourceSpec *wanted, const SourceFacts *facts,
                                 int64_t now_ms)
{
    return !wanted || strcmp(wanted->config, facts->config) != 0 ||
           wanted->generation != facts->generation ||
           (facts->broken && now_ms - facts->opened_ms >= CONVERGE_REOPEN_MS);
}

bool converge_subtask_is_obsolete(const Pb__SubtaskSpec *wanted, const SubtaskFacts *facts)
{
    return !wanted || strcmp(wanted->run_id, facts->run_id) != 0 ||
           strcmp(wanted->config, facts->config) != 0 ||
           ((facts->broken || facts->fenced) && wanted->turn != facts->turn);
}

SubtaskStep converge_subtask(const Pb__SubtaskSpec *wanted, const SubtaskFacts *facts,
                             int64_t now_ms)
{
    bool obsolete = converge_subtask_is_obsolete(wanted, facts);
    switch (facts->phase) {
    case RUN_ACTIVE:
        return obsolete || wanted->turn != facts->turn ? STEP_STOP : STEP_NONE;
    case RUN_STOPPING:
        return now_ms - facts->stopping_since_ms >= CONVERGE_GRACE_MS ? STEP_ABORT : STEP_NONE;
    case RUN_ABORTING:
        return STEP_NONE;
    case RUN_NONE:
        break;
    }
    if (obsolete)
        return STEP_REMOVE;
    /* A run that an error ended has had its turn, so it stays paused until the next. */
    if (facts->editing || wanted->turn == facts->turn)
        return STEP_NONE;
    return wanted->stage == PB__STAGE__Running ? STEP_START : STEP_HOLD;
}
