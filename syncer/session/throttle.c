/* Where replication waits for the throttle: before a batch starts, when the target holds no lock of
 * ours and stands exactly at one position. A transaction above a second's worth is paid for before
 * it starts. Only one that is streamed waits while it is open, and then only for the rates. */
#include "syncer/session/session_private.h"

enum {
    BARRIER_POLL_MS = 20
};

static Throttle *throttle_of(const Session *session)
{
    return session->syncer->options.throttle;
}

static ThrottleAmount sum(ThrottleAmount a, ThrottleAmount b)
{
    return (ThrottleAmount){a.rows + b.rows, a.bytes + b.bytes};
}

void session_throttle_count(Session *session)
{
    session->unpaid_earlier = sum(session->unpaid_earlier, session->unpaid_last);
    session->unpaid_last = session->reading.unpaid;
}

bool session_throttle_is_full(const Session *session, bool alone)
{
    ThrottleAmount most = throttle_allowance(throttle_of(session),
                                             alone ? THROTTLE_RATES_ONLY : THROTTLE_REPLICATION);
    ThrottleAmount read =
        alone ? session->reading.unpaid : sum(session->unpaid_earlier, session->unpaid_last);
    return read.rows >= most.rows || read.bytes >= most.bytes;
}

static ThrottleAmount at_most(ThrottleAmount amount, ThrottleAmount most)
{
    return (ThrottleAmount){MIN(amount.rows, most.rows), MIN(amount.bytes, most.bytes)};
}

static void offer_barrier(Session *session)
{
    Barrier *barrier = session->syncer->barrier;
    const BinlogPoint *applied = &session->pipeline->applied;
    if (barrier_is_wanted(barrier, true) &&
        checkpoint_is_past_recovery(&session->sync.checkpoint, applied))
        barrier_stand(barrier, applied);
}

/* A second's worth at a time, so that other work gets its turns and a new rate counts at once. */
static bool pay(Session *session, ThrottleWork work, ThrottleAmount unpaid, GError **error)
{
    Throttle *throttle = throttle_of(session);
    for (;;) {
        ThrottleAmount part = at_most(unpaid, throttle_allowance(throttle, work));
        bool admitted = false;
        if (!throttle_try(throttle, work, part, BARRIER_POLL_MS, &admitted, NULL, error))
            return false;
        if (admitted) {
            unpaid = (ThrottleAmount){unpaid.rows - part.rows, unpaid.bytes - part.bytes};
            if (unpaid.rows == 0 && unpaid.bytes == 0)
                return true;
        } else if (!cancel_check(session->sync.run->stop, error)) {
            return false;
        } else if (work == THROTTLE_REPLICATION) {
            offer_barrier(session);
        }
    }
}

bool session_throttle_batch(void *data, GError **error)
{
    Session *session = data;
    /* There is more only if the limit was lowered after the batch was read. Paying for all of it
     * could take hours, and would not make it smaller. */
    ThrottleAmount earlier = at_most(
        session->unpaid_earlier, throttle_allowance(throttle_of(session), THROTTLE_REPLICATION));
    ThrottleAmount unpaid = sum(earlier, session->unpaid_last);
    session->unpaid_earlier = session->unpaid_last = (ThrottleAmount){0};
    return pay(session, THROTTLE_REPLICATION, unpaid, error);
}

bool session_throttle_piece(Session *session, GError **error)
{
    ThrottleAmount unpaid = session->reading.unpaid;
    session->reading.unpaid = (ThrottleAmount){0};
    return unpaid.rows == 0 || pay(session, THROTTLE_RATES_ONLY, unpaid, error);
}
