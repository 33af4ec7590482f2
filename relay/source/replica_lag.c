#include "relay/source/replica_lag.h"

#include "lib/base/error.h"
#include "lib/binlog/position.h"

enum {
    /* Seconds_Behind_Source is the difference of two times that are each cut to a second. */
    ROUNDING_SECONDS = 2,
    HEARTBEAT_GRACE_US = 2 * G_USEC_PER_SEC,
};

/* What earlier samples have shown of one channel. */
typedef struct {
    int64_t first_us;
    int64_t complete_us;
    char *goal; /* what it had received at goal_us; NULL if there is none */
    int64_t goal_us;
    char *quiet_at; /* where it had nothing to apply at quiet_us, and ever since; or NULL */
    int64_t quiet_us;
    char *mark; /* what it had received at sample_us, heartbeats included; NULL if it was stopped */
    int64_t sample_us;
    int64_t heard_us;  /* it has received something since then */
    int64_t silent_us; /* it has been listening, and has received nothing, since then */
} Track;

struct ReplicaLag {
    GHashTable *tracks; /* a channel's name and primary to its Track */
};

static void track_free(void *data)
{
    Track *track = data;
    g_free(track->goal);
    g_free(track->quiet_at);
    g_free(track->mark);
    g_free(track);
}

static GHashTable *tracks_new(void)
{
    return string_map_new(track_free);
}

ReplicaLag *replica_lag_new(void)
{
    ReplicaLag *lag = g_new0(ReplicaLag, 1);
    lag->tracks = tracks_new();
    return lag;
}

void replica_lag_free(ReplicaLag *lag)
{
    g_hash_table_unref(lag->tracks);
    g_free(lag);
}

static bool is_running(const ReplicaChannel *channel)
{
    return channel->receiver == THREAD_RUNNING && channel->applier == THREAD_RUNNING;
}

static bool has_applied(const ReplicaChannel *channel, const char *place)
{
    if (!channel->primary) {
        g_autoptr(GtidSet) applied = gtid_set_parse(channel->applied, NULL);
        g_autoptr(GtidSet) wanted = gtid_set_parse(place, NULL);
        return applied && wanted && gtid_set_covers(applied, wanted);
    }
    BinlogPos applied = {0};
    BinlogPos wanted = {0};
    return binlog_pos_parse(channel->applied, &applied, NULL) &&
           binlog_pos_parse(place, &wanted, NULL) && binlog_pos_compare(&applied, &wanted) >= 0;
}

/* Returns whether the channel has nothing to apply. */
static bool track_quiet(Track *track, const ReplicaChannel *channel, int64_t sample_us)
{
    /* A receiver that has connected again may be at an earlier place than the applier. */
    bool quiet = is_running(channel) && channel->listening &&
                 (channel->primary ? g_str_equal(channel->applied, channel->received)
                                   : has_applied(channel, channel->received));
    bool same = quiet && g_strcmp0(track->quiet_at, channel->received) == 0;
    if (same && sample_us - track->quiet_us < REPLICA_QUIET_MS * G_TIME_SPAN_MILLISECOND)
        return true;
    if (same)
        track->complete_us =
            MAX(track->complete_us, sample_us - REPLICA_QUIET_MS * G_TIME_SPAN_MILLISECOND);
    g_free(track->quiet_at);
    track->quiet_at = quiet ? g_strdup(channel->received) : NULL;
    track->quiet_us = sample_us;
    return quiet;
}

/* Under load: it has applied what it had received at an earlier sample. As its receiver may have
 * been behind then, it must also be at work on changes that were made after that sample. */
static void track_goal(Track *track, const ReplicaChannel *channel, int64_t sample_us)
{
    uint64_t waited = (uint64_t)((sample_us - track->goal_us) / G_TIME_SPAN_SECOND);
    bool reached = is_running(channel) && track->goal && has_applied(channel, track->goal) &&
                   waited >= channel->seconds_behind + ROUNDING_SECONDS;
    if (reached)
        track->complete_us = MAX(track->complete_us, track->goal_us);
    if (!is_running(channel) || track->complete_us >= track->goal_us)
        g_clear_pointer(&track->goal, g_free);
    if (!track->goal && is_running(channel) && channel->listening) {
        track->goal = g_strdup(channel->received);
        track->goal_us = sample_us;
    }
}

/* A replication group notices a silent member itself. */
static void track_link(Track *track, const ReplicaChannel *channel, int64_t sample_us,
                       ReplicaProgress *progress)
{
    if (!channel->primary)
        return;
    char *mark =
        channel->receiver == THREAD_RUNNING
            ? g_strdup_printf("%s %" G_GUINT64_FORMAT, channel->received, channel->heartbeats)
            : NULL;
    bool changed = g_strcmp0(mark, track->mark) != 0;
    if (changed && mark && track->mark)
        track->heard_us = track->sample_us;
    if (changed || !mark || !channel->listening)
        track->silent_us = sample_us;
    g_free(track->mark);
    track->mark = mark;
    track->sample_us = sample_us;
    progress->heard_us = MIN(progress->heard_us, track->heard_us);
    if (channel->heartbeat_us == 0)
        return;
    int64_t due_us = track->silent_us + channel->heartbeat_us;
    progress->due_us = MIN(progress->due_us, due_us);
    if (sample_us > due_us + HEARTBEAT_GRACE_US)
        progress->silent = channel;
}

static uint64_t seconds_behind(const Track *track, const ReplicaChannel *channel, int64_t sample_us)
{
    int64_t since_us = sample_us;
    if (!is_running(channel))
        since_us = MAX(track->complete_us, track->first_us);
    else if (track->goal && !has_applied(channel, track->goal))
        since_us = track->goal_us;
    uint64_t seconds = (uint64_t)((sample_us - since_us) / G_TIME_SPAN_SECOND);
    return MAX(seconds, is_running(channel) ? channel->seconds_behind : 1);
}

/* Moves the channel's track from the earlier sample's table to that of this one. */
static Track *carry_track(ReplicaLag *lag, GHashTable *earlier, const ReplicaChannel *channel,
                          int64_t sample_us)
{
    char *key = g_strconcat(channel->name, " ", channel->primary, NULL);
    g_autofree void *earlier_key = NULL;
    void *track = NULL;
    if (!g_hash_table_steal_extended(earlier, key, &earlier_key, &track))
        track = g_memdup2(&(Track){.first_us = sample_us}, sizeof(Track));
    g_hash_table_insert(lag->tracks, key, track);
    return track;
}

ReplicaProgress replica_lag_update(ReplicaLag *lag, const ReplicaStatus *status, int64_t sample_us)
{
    g_autoptr(GHashTable) earlier = lag->tracks;
    lag->tracks = tracks_new();
    bool cut_off = status->unseen || (status->galera && !status->galera_connected);
    ReplicaProgress progress = {.complete_us = cut_off ? 0 : sample_us,
                                .settling = !cut_off && status->channels->len > 0,
                                .heard_us = INT64_MAX,
                                .due_us = INT64_MAX};
    for (guint i = 0; i < status->channels->len; i++) {
        const ReplicaChannel *channel = replica_status_channel(status, i);
        Track *track = carry_track(lag, earlier, channel, sample_us);
        bool quiet = track_quiet(track, channel, sample_us);
        track_goal(track, channel, sample_us);
        track_link(track, channel, sample_us, &progress);
        progress.settling &= quiet;
        progress.complete_us = MIN(progress.complete_us, track->complete_us);
        if (!quiet)
            progress.seconds = MAX(progress.seconds, seconds_behind(track, channel, sample_us));
    }
    return progress;
}

static const char *describe_threads(const ReplicaChannel *channel)
{
    if (channel->applier != THREAD_RUNNING)
        return channel->receiver == THREAD_STOPPED ? "its replication is stopped"
                                                   : "its applier (SQL thread) is stopped";
    return channel->receiver == THREAD_STOPPED ? "its receiver (I/O thread) is stopped"
                                               : "its receiver (I/O thread) is not connected";
}

static bool report_channel(const ReplicaChannel *channel, GError **error)
{
    if (!channel->primary) {
        error_report(error, ERROR_NOT_READY,
                     "the source belongs to a replication group, but is not online with a "
                     "majority of it, so it may lack what the group has committed");
        return error_set_hint(error,
                              "bring it back into the group. If it has left for good, add "
                              "`ignore-channels: [%s]` to the source's file",
                              channel->name);
    }
    g_autofree char *cause =
        channel->error_number
            ? g_strdup_printf(" after error %" G_GUINT64_FORMAT, channel->error_number)
            : g_strdup("");
    error_report(error, ERROR_NOT_READY,
                 "the source is a replica of %s (channel %s), and %s%s, so it may lack what was "
                 "committed there",
                 channel->primary, channel->name, describe_threads(channel), cause);
    return error_set_hint(error,
                          "get that channel running again. If the source has been promoted, remove "
                          "the channel with RESET REPLICA ALL (RESET SLAVE ALL before MySQL "
                          "8.0.22), or list it under ignore-channels in the source's file");
}

static bool report_silence(const ReplicaChannel *channel, GError **error)
{
    error_report(error, ERROR_NOT_READY,
                 "the source is a replica of %s (channel %s), and has had no event or heartbeat "
                 "from it for longer than the heartbeat period, so it may lack what was committed "
                 "there",
                 channel->primary, channel->name);
    return error_set_hint(error, "check that primary, and the link to it");
}

bool replica_check_running(const ReplicaStatus *status, const ReplicaProgress *progress,
                           GError **error)
{
    for (guint i = 0; i < status->channels->len; i++)
        if (!is_running(replica_status_channel(status, i)))
            return report_channel(replica_status_channel(status, i), error);
    if (progress->silent)
        return report_silence(progress->silent, error);
    if (status->galera && !status->galera_connected) {
        error_report(error, ERROR_NOT_READY,
                     "the source is a Galera node that is not in its cluster's primary component, "
                     "so it may lack what the cluster has committed");
        return error_set_hint(error, "bring it back into the cluster");
    }
    if (!status->unseen)
        return true;
    error_report(error, ERROR_NOT_READY,
                 "the source may be a replica, and Sluice cannot know how far behind it is: its "
                 "account may not see the replication status");
    return error_set_hint(error, "grant %s to the source's account", status->unseen);
}
