#include "checker/recheck/snapshot_pair.h"

#include "lib/base/error.h"
#include "relay/source/source.h"
#include "stream/events/point.h"

enum {
    LEASE_MS = 3000,
    /* A syncer with a backlog may take long over a batch. Waiting for it costs nothing while no
     * other is held, and else grows with the pair's timeout. */
    FREE_WAIT_MS = 60000,
    WAIT_FACTOR = 20,
    /* A snapshot's connection is idle while the other side is read: by key, or whole. */
    IDLE_SECONDS = 120,
    SCAN_IDLE_SECONDS = 3600,
};

bool side_is_transactional(const CheckTable *table, Side side)
{
    for (guint i = 0; i < table->parts[side]->len; i++) {
        const char *engine = check_table_part(table, side, i)->shape.def->engine;
        if (engine && !g_str_equal(engine, "innodb"))
            return false;
    }
    return true;
}

static void source_snapshot_clear(SourceSnapshot *source)
{
    g_ptr_array_unref(source->names);
    binlog_point_clear(&source->position.at);
}

static void add_part(SnapshotPair *pair, const TablePart *part)
{
    guint at = 0;
    while (at < pair->sources->len &&
           snapshot_pair_source(pair, at)->server->index < part->server->index)
        at++;
    if (at == pair->sources->len || snapshot_pair_source(pair, at)->server != part->server) {
        SourceSnapshot source = {.server = part->server, .names = g_ptr_array_new()};
        g_array_insert_val(pair->sources, at, source);
    }
    g_ptr_array_add(snapshot_pair_source(pair, at)->names, (void *)&part->name);
}

static SnapshotPair *snapshot_pair_new(const SnapshotPairOptions *options)
{
    SnapshotPair *pair = g_new0(SnapshotPair, 1);
    pair->options = *options;
    pair->sources = ARRAY_CLEARED_BY(SourceSnapshot, source_snapshot_clear);
    for (guint i = 0; options->feed && i < options->table->parts[SIDE_SOURCE]->len; i++)
        add_part(pair, check_table_part(options->table, SIDE_SOURCE, i));
    return pair;
}

static bool hold(const SnapshotPair *pair, SourceSnapshot *source, int64_t wait_ms,
                 int64_t lease_ms, GError **error)
{
    const SnapshotPairOptions *options = &pair->options;
    const TableName *target = &check_table_part(options->table, SIDE_TARGET, 0)->name;
    source->held = options->feed->hold(options->feed->data, source->server->index, target, wait_ms,
                                       lease_ms, &source->position, options->cancel, error);
    return source->held;
}

/* Always in one order, so that two snapshot pairs never wait for each other. */
static bool hold_all(SnapshotPair *pair, GError **error)
{
    int64_t wait_ms = WAIT_FACTOR * pair->options.timeout_ms;
    for (guint i = 0; i < pair->sources->len; i++) {
        int64_t later = pair->sources->len - 1 - i;
        if (!hold(pair, snapshot_pair_source(pair, i), i ? wait_ms : FREE_WAIT_MS,
                  pair->options.keep_ms + LEASE_MS + later * wait_ms, error))
            return false;
    }
    return true;
}

static bool renew_all(SnapshotPair *pair, int64_t lease_ms, GError **error)
{
    const ReplicationFeed *feed = pair->options.feed;
    bool unbroken = true;
    FOR_EACH_ELEMENT (SourceSnapshot, source, pair->sources) {
        if (source->held)
            unbroken &=
                feed->renew(feed->data, source->server->index, source->position.ticket, lease_ms);
        source->held &= lease_ms > 0;
    }
    return unbroken ||
           error_set(error, ERROR_TIMEOUT, "replication did not stand still for long enough");
}

bool snapshot_pair_confirm(SnapshotPair *pair, GError **error)
{
    return renew_all(pair, pair->options.keep_ms, error);
}

void snapshot_pair_free(SnapshotPair *pair)
{
    renew_all(pair, 0, NULL);
    g_array_unref(pair->sources);
    g_free(pair);
}

SnapshotPair *snapshot_pair_read_positions(const SnapshotPairOptions *options, GError **error)
{
    g_autoptr(SnapshotPair) pair = snapshot_pair_new(options);
    for (guint i = 0; i < pair->sources->len; i++)
        if (!hold(pair, snapshot_pair_source(pair, i), FREE_WAIT_MS, LEASE_MS, error) ||
            !renew_all(pair, 0, error))
            return NULL;
    return g_steal_pointer(&pair);
}

/* A snapshot blocks DDL, so the server is to end that of a master that has frozen. */
static Reader *snapshot_reader(const SnapshotPairOptions *options, const CheckServer *server,
                               GError **error)
{
    Reader *reader = readers_get(options->readers, server, error);
    uint64_t seconds =
        options->table->indexed && !options->pinned ? IDLE_SECONDS : SCAN_IDLE_SECONDS;
    return reader && db_exec(reader->db, error, "SET wait_timeout=%u", seconds) ? reader : NULL;
}

/* A balancer may have led the check to another server than replication reads. If it can reach that
 * one too, this fails with a transient error, and the check goes on there with new connections. */
static bool check_same_server(const SnapshotPair *pair, const SourceSnapshot *source,
                              GError **error)
{
    const char *followed = source->position.at.server_uuid;
    bool found = false;
    if (!*followed || g_str_equal(followed, source->snapshot_at.early.server_uuid))
        return true;
    return source_seek(source->server->config, followed, &found, pair->options.cancel, error) &&
           (!found || error_set(error, ERROR_DB_CONNECTION,
                                "the check has reached server %s, but replication reads %s",
                                source->snapshot_at.early.server_uuid, followed));
}

bool snapshot_pair_open_sources(SnapshotPair *pair, GError **error)
{
    const SnapshotPairOptions *options = &pair->options;
    FOR_EACH_ELEMENT (SourceSnapshot, source, pair->sources) {
        Reader *reader = snapshot_reader(options, source->server, error);
        if (!reader ||
            !snapshot_open_at_position(reader->db, options->pinned, options->timeout_ms,
                                       &source->snapshot_at, options->cancel, error) ||
            !check_same_server(pair, source, error))
            return false;
        source->fold_names = reader->folds_names;
    }
    return true;
}

SnapshotPair *snapshot_pair_open(const SnapshotPairOptions *options, GError **error)
{
    g_autoptr(SnapshotPair) pair = snapshot_pair_new(options);
    if (!options->feed)
        return g_steal_pointer(&pair);
    Reader *target =
        snapshot_reader(options, check_table_part(options->table, SIDE_TARGET, 0)->server, error);
    bool opened = target && hold_all(pair, error) && target->ops->snapshot(target, true, error) &&
                  renew_all(pair, options->keep_ms, error) &&
                  snapshot_pair_open_sources(pair, error);
    return opened ? g_steal_pointer(&pair) : NULL;
}

static bool end_snapshot(const SnapshotPair *pair, const CheckServer *server, GError **error)
{
    Reader *reader = readers_get(pair->options.readers, server, error);
    return reader && reader->ops->snapshot(reader, false, error);
}

bool snapshot_pair_close(SnapshotPair *pair, GError **error)
{
    for (guint i = 0; i < pair->sources->len; i++)
        if (!end_snapshot(pair, snapshot_pair_source(pair, i)->server, error))
            return false;
    return !pair->options.feed ||
           end_snapshot(pair, check_table_part(pair->options.table, SIDE_TARGET, 0)->server, error);
}

typedef struct {
    SnapshotPair *pair;
    const SourceSnapshot *source;
    ImageReader *images;
    Replay *replay;
    BinlogPoint at;
} Replaying;

static bool replay_event(void *data, const Event *event, uint64_t transaction, GError **error)
{
    Replaying *replaying = data;
    replaying->pair->transaction = replaying->replay->transactions + transaction + 1;
    return image_reader_read(replaying->images, event, error);
}

static bool replay_to(Replaying *replaying, const BinlogPoint *end, GError **error)
{
    const SnapshotPairOptions *options = &replaying->pair->options;
    const SourceSnapshot *source = replaying->source;
    BinlogSliceRequest request = {&replaying->at, 0, end, source->names, source->fold_names};
    while (!point_reached(&replaying->at, end)) {
        g_auto(BinlogSlice) page = {0};
        if (!options->feed->read(options->feed->data, source->server->index, &request, &page,
                                 options->cancel, error) ||
            !binlog_slice_visit(&page, replay_event, replaying, error))
            return false;
        replaying->replay->transactions += page.transactions;
        replaying->replay->doubtful |= page.doubtful;
        replaying->replay->drops |= page.drops;
        binlog_point_copy(&replaying->at, &page.next);
        request.skip = page.skip;
    }
    return true;
}

bool snapshot_pair_replay(SnapshotPair *pair, const SourceSnapshot *source, ChangeVisit *visit,
                          void *data, Replay *replay, GError **error)
{
    const SnapshotPosition *snapshot_at = &source->snapshot_at;
    *replay = (Replay){.doubtful = !source->position.exact};
    /* Places in two servers' binlogs cannot be compared, as for a while after a fail-over. */
    if (!source->position.at.pos.file[0] ||
        !g_str_equal(source->position.at.server_uuid, snapshot_at->early.server_uuid)) {
        replay->doubtful = true;
        return true;
    }
    g_autoptr(ImageReader) images =
        image_reader_of_table(pair->options.table, source->server, visit, data);
    Replaying replaying = {.pair = pair, .source = source, .images = images, .replay = replay};
    binlog_point_copy(&replaying.at, &source->position.at);
    bool done = replay_to(&replaying, &snapshot_at->early, error);
    replay->seen = point_reached(&snapshot_at->early, &source->position.at)
                       ? (int64_t)replay->transactions - (int64_t)snapshot_at->committing
                       : -1;
    done = done && replay_to(&replaying, &snapshot_at->late, error);
    binlog_point_clear(&replaying.at);
    return done;
}
