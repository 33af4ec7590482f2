/* A task's resyncs, in query-status and wait-synced. */
#include <inttypes.h>

#include "lib/base/error.h"
#include "lib/rpc/message.h"
#include "meta/check/resync.h"
#include "worker/report/report_private.h"

void report_resyncs(Arena *arena, const GPtrArray *resyncs, Pb__SyncStatus *sync)
{
    FOR_EACH (const Resync, resync, resyncs) {
        g_autofree char *name = table_name_format(&resync->target);
        Pb__ResyncStatus *entry = message_new(arena, &pb__resync_status__descriptor);
        entry->table = message_string(arena, name);
        entry->reason = message_string(arena, resync->reason);
        entry->stage =
            message_string(arena, resync->stuck ? "failed" : resync_stage_name(resync->stage));
        entry->finishedrows = (int64_t)resync->rows;
        entry->estimatetotalrows = (int64_t)resync->estimated_rows;
        entry->repairedrows = (int64_t)resync->repaired_rows;
        entry->error = message_string(arena, resync->error);
        MESSAGE_APPEND(arena, sync, resyncs, entry);
    }
    sync->synced &= resyncs->len == 0;
}

GError *report_failed_resync(const char *task, const GPtrArray *resyncs)
{
    FOR_EACH (const Resync, resync, resyncs) {
        if (!resync->stuck)
            continue;
        g_autofree char *name = table_name_format(&resync->target);
        g_autofree char *again = resync_format_command(task, &resync->target, "");
        g_autofree char *cancel = resync_format_command(task, &resync->target, "--cancel ");
        GError *failure = NULL;
        error_report(&failure, ERROR_RESYNC, "the resync of %s has failed: %s", name,
                     resync->error);
        /* The copy's hints end in its own next step. */
        g_autoptr(GString) advice = g_string_new(resync->hint);
        g_string_replace(advice, "\nThen resume-task.", "", 0);
        error_set_hint(&failure,
                       "Fix the cause%s%s\nThen:\n%s\nTo leave the table as it is, different from "
                       "its source:\n%s",
                       advice->len ? ": " : ".", advice->str, again, cancel);
        return failure;
    }
    return NULL;
}

char *report_resync_obstacle(Arena *arena, const GPtrArray *resyncs)
{
    const Resync *first = resyncs->pdata[0];
    g_autofree char *name = table_name_format(&first->target);
    return message_printf(
        arena, "%s%s being resynced, at %" PRIu64 " of about %" PRIu64 " rows: %s%s%s", name,
        resyncs->len > 1 ? " and other tables are" : " is", first->rows, first->estimated_rows,
        first->reason, first->error ? "; it waits: " : "", first->error ? first->error : "");
}
