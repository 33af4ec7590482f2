#include "worker/api/checking.h"

#include "checker/binlog/binlog_slice.h"
#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "lib/daemon/point_message.h"

enum {
    LONGEST_LEASE_MS = 10 * 60 * 1000,
    TARGET_WAIT_MS = 4000,
};

static bool check_copied(Subtask *subtask, GError **error)
{
    Loader *loader = subtask_loader(subtask);
    if (!loader || loader_wait_finished(loader, 0))
        return true;
    error_report(error, ERROR_NOT_RUNNING,
                 "task %s is paused, and its copy is not known to be done", subtask_name(subtask));
    return shell_word_hint(error, "resume-task %s", subtask_name(subtask));
}

bool checking_hold(Subtask *subtask, const Pb__HoldRequest *request, Cancel *cancel, Arena *arena,
                   Pb__HoldResponse *reply, GError **error)
{
    if (!request->lease_ms || !request->target)
        return check_copied(subtask, error);
    Syncer *syncer = subtask_syncer(subtask, NULL);
    /* A target that has gone back is not where the syncer says. A repair would write rows there
     * that the syncer is about to apply again. */
    bool confirmed = subtask_is_confirmed(subtask, &(TargetQuestion){.wait_ms = TARGET_WAIT_MS});
    Standstill still = {0};
    if (!barrier_hold(syncer_barrier(syncer), (int64_t)MIN(request->wait_ms, LONGEST_LEASE_MS),
                      (int64_t)MIN(request->lease_ms, LONGEST_LEASE_MS), &still))
        return error_set(error, ERROR_TIMEOUT,
                         "the syncer is busy with a long transaction or DDL, or with its recovery");
    g_auto(BinlogPoint) at = still.at;
    /* A master that has died in the queue must not cost replication one more lease. */
    if (!cancel_check(cancel, error)) {
        barrier_renew(syncer_barrier(syncer), still.ticket, 0);
        return false;
    }
    g_auto(SubtaskState) state = subtask_state(subtask);
    bool apart =
        subtask_holds_back(subtask, &(TableName){request->target->schema, request->target->table});
    reply->ticket = still.ticket;
    reply->at = apart ? NULL : point_to_message(arena, &at);
    reply->exact = still.exact && !apart && confirmed;
    reply->paused = apart || state.stage == PB__STAGE__Paused;
    return true;
}

bool checking_renew(Subtask *subtask, const Pb__RenewRequest *request, GError **error)
{
    return barrier_renew(syncer_barrier(subtask_syncer(subtask, NULL)), request->ticket,
                         (int64_t)MIN(request->lease_ms, LONGEST_LEASE_MS)) ||
           error_set(error, ERROR_TIMEOUT, "the hold has lapsed");
}

bool checking_read_binlog_slice(const Loan *loan, const Pb__BinlogSliceRequest *request,
                                Arena *arena, Pb__BinlogSliceResponse *reply, GError **error)
{
    g_auto(BinlogPoint) from = {0};
    g_auto(BinlogPoint) to = {0};
    g_auto(BinlogSlice) slice = {0};
    g_autoptr(GPtrArray) tables = table_names_new();
    for (size_t i = 0; i < request->n_tables; i++)
        g_ptr_array_add(tables, table_name_copy(&(TableName){request->tables[i]->schema,
                                                             request->tables[i]->table}));
    if (!request->from || !request->to)
        return error_set(error, ERROR_ARGUMENT, "the request names no range of the binlog");
    BinlogSliceRequest wanted = {&from, request->skip, &to, tables, request->fold_names};
    if (!point_from_message(request->from, &from, error) ||
        !point_from_message(request->to, &to, error) ||
        !binlog_slice_read(loan->source->relay, &wanted, &slice, loan->cancel, error))
        return false;
    Slice events = arena_copy(arena, slice_of(slice.events->data, slice.events->len));
    reply->events = (ProtobufCBinaryData){events.size, (uint8_t *)events.data};
    reply->transactions = slice.transactions;
    reply->doubtful = slice.doubtful;
    reply->drops = slice.drops;
    reply->next = point_to_message(arena, &slice.next);
    reply->skip = slice.skip;
    return true;
}
