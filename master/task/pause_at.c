#include "master/task/pause_at.h"

#include "lib/base/error.h"
#include "lib/binlog/place.h"
#include "lib/rpc/message.h"
#include "master/task/change.h"

typedef struct {
    const char *place;
    Arena *arena;
    Pb__Stage former_stage;
    char *former_place;
} PauseTarget;

static void set_place(Pb__SubtaskSpec *subtask, G_GNUC_UNUSED const Job *job, void *data)
{
    PauseTarget *aim = data;
    aim->former_stage = subtask->stage;
    aim->former_place = message_string(aim->arena, subtask->pause_at);
    subtask->stage = PB__STAGE__Running;
    subtask->pause_at = message_string(aim->arena, aim->place);
    subtask->pause_at_is_new = true;
}

static void restore_place(Pb__SubtaskSpec *subtask, G_GNUC_UNUSED const Job *job, void *data)
{
    const PauseTarget *aim = data;
    subtask->stage = aim->former_stage;
    subtask->pause_at = aim->former_place;
}

bool pause_at(Store *store, GPtrArray *jobs, const char *place, Cancel *cancel, GError **error)
{
    g_auto(BinlogPoint) parsed = {0};
    if (!place_parse(place, &parsed, error))
        return false;
    if (jobs->len > 1) {
        error_report(error, ERROR_ARGUMENT, "--at names a place in one source, and the task has %u",
                     jobs->len);
        return error_set_hint(error, "choose the source with --source");
    }
    Job *job = g_ptr_array_index(jobs, 0);
    PauseTarget aim = {.place = place, .arena = job->arena};
    if (!change_turn(store, jobs, &(Turn){"pause at a place", set_place, &aim, true}, cancel,
                     error))
        return false;
    if (!job->error)
        return true;
    g_autoptr(GError) refusal = g_steal_pointer(&job->error);
    bool undone = change_turn(store, jobs, &(Turn){"go on as before", restore_place, &aim, false},
                              cancel, error);
    g_clear_error(&job->error);
    job->error = g_steal_pointer(&refusal);
    return undone;
}
