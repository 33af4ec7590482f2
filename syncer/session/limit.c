#include "lib/base/error.h"
#include "syncer/session/session_private.h"
#include "syncer/state/catchup_ranges.h"

static bool refuse_as_passed(const Session *session, GError **error)
{
    g_autofree char *position = binlog_pos_format(&session->sync.read.pos);
    error_report(error, ERROR_ARGUMENT,
                 "the target is already past the place to stop at (it stands at or after %s)",
                 position);
    return error_set_hint(error, "choose a later place");
}

static bool refuse_without_gtids(GError **error)
{
    error_report(error, ERROR_ARGUMENT, "cannot stop at a GTID: the source's binlog has none");
    return error_set_hint(error, "give the place as FILE:POS");
}

static bool check_position(const Session *session, const BinlogPos *until, GError **error)
{
    const char *file = session->sync.read.pos.file;
    size_t stem = (size_t)(strrchr(file, '.') - file) + 1;
    if (strncmp(file, until->file, stem) != 0)
        return error_set(error, ERROR_ARGUMENT,
                         "the source's binlog files are named like %s, not %s", file, until->file);
    return binlog_pos_compare(&session->sync.read.pos, until) <= 0 ||
           refuse_as_passed(session, error);
}

bool session_check_limit(const Session *session, GError **error)
{
    const BinlogPoint *until = session->sync.run->until;
    const GtidSet *applied = session->sync.read.gtids;
    if (!until)
        return true;
    if (until->pos.file[0])
        return check_position(session, &until->pos, error);
    if (!applied)
        return refuse_without_gtids(error);
    return !session->sync.run->until_is_new || !gtid_set_covers(applied, until->gtids) ||
           !gtid_set_goes_beyond(applied, until->gtids) || refuse_as_passed(session, error);
}

bool session_is_at_limit(const Session *session, const Transaction *next)
{
    const SyncContext *sync = &session->sync;
    const BinlogPoint *until = sync->run->until;
    if (!until)
        return false;
    if (is_shard_catchup(session) && catchup_ranges_are_over(sync->run->ranges))
        return true;
    if (!until->pos.file[0])
        return gtid_set_covers(sync->read.gtids, until->gtids) ||
               (next && !next->is_marker && next->gtid.kind == GTID_NONE);
    BinlogPos last_byte = next ? next->start : sync->read.pos;
    if (next)
        last_byte.offset = next->end_offset - 1;
    return binlog_pos_compare(&last_byte, &until->pos) >= 0;
}

bool session_stop_at_limit(Session *session, GError **error)
{
    SyncContext *sync = &session->sync;
    const BinlogPoint *until = sync->run->until;
    Checkpoint *checkpoint = &sync->checkpoint;
    if (!merging(session)->settle(sync->sharding, error) || !session_drain(session, error) ||
        !checkpoint_commit(checkpoint, NULL, &sync->read, NULL, error))
        return false;
    if (!is_shard_catchup(session) && !until->pos.file[0] &&
        !gtid_set_covers(sync->read.gtids, until->gtids))
        return refuse_without_gtids(error);
    if (checkpoint->carried || checkpoint->pieces)
        return refuse_as_passed(session, error);
    return error_set(error, ERROR_CANCELLED, "the limit is reached");
}
