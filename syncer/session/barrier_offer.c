/* Where a session can tell a barrier that the target stands exactly at one position. */
#include "lib/base/error.h"
#include "syncer/session/session_private.h"

bool session_offer_barrier(Session *session, bool idle, GError **error)
{
    Barrier *barrier = session->syncer->barrier;
    if (!barrier_is_wanted(barrier, idle) ||
        !checkpoint_is_past_recovery(&session->sync.checkpoint, &session->sync.read))
        return true;
    if (!session_drain(session, error))
        return false;
    barrier_stand(barrier, &session->sync.read);
    return true;
}

/* Other lanes of a failed batch may have committed. */
static bool left_nothing(const Batch *failed, const GError *cause)
{
    FOR_EACH_ELEMENT (const Change, change, failed->changes)
        if (change->binding ? !change->binding->target->transactional : change->unprotected)
            return false;
    return failed->transactions->len <= 1 && cause && !error_is(cause, ERROR_CANCELLED);
}

void session_leave_barrier(Session *session, const GError *cause)
{
    Pipeline *pipeline = session->pipeline;
    if (!pipeline) {
        barrier_leave(session->syncer->barrier, NULL, false);
        return;
    }
    /* What was sent on a lost connection may have taken effect. */
    bool exact = !pipeline->streaming && !error_is(cause, ERROR_FENCED) &&
                 !(cause && error_is_transient(cause)) &&
                 checkpoint_is_past_recovery(&session->sync.checkpoint, &pipeline->applied) &&
                 (pipeline->failed ? left_nothing(pipeline->failed, cause) : !pipeline->in_flight);
    g_auto(BinlogPoint) at = {0};
    binlog_point_copy(&at, &pipeline->applied);
    /* Its lanes may still be at work. */
    g_clear_pointer(&session->pipeline, pipeline_free);
    barrier_leave(session->syncer->barrier, &at, exact);
}
