#include "checker/live/look.h"

#include "lib/base/error.h"
#include "relay/source.h"
#include "stream/events/point.h"

enum {
    LEASE_MS = 3000,
    /* A syncer with a backlog may take long over a batch. Waiting for it costs nothing while no
     * other is held, and else grows with the look's patience. */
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

static void strand_clear(Strand *strand)
{
    g_ptr_array_unref(strand->names);
    binlog_point_clear(&strand->stand.at);
}

static void add_part(Look *look, const TablePart *part)
{
    guint at = 0;
    while (at < look->strands->len && look_strand(look, at)->server->index < part->server->index)
        at++;
    if (at == look->strands->len || look_strand(look, at)->server != part->server) {
        Strand strand = {.server = part->server, .names = g_ptr_array_new()};
        g_array_insert_val(look->strands, at, strand);
    }
    g_ptr_array_add(look_strand(look, at)->names, (void *)&part->name);
}

static Look *look_new(const LookOptions *options)
{
    Look *look = g_new0(Look, 1);
    look->options = *options;
    look->strands = g_array_new(false, false, sizeof(Strand));
    g_array_set_clear_func(look->strands, (GDestroyNotify)strand_clear);
    for (guint i = 0; options->feed && i < options->table->parts[SIDE_SOURCE]->len; i++)
        add_part(look, check_table_part(options->table, SIDE_SOURCE, i));
    return look;
}

static bool hold(const Look *look, Strand *strand, int64_t wait_ms, int64_t lease_ms,
                 GError **error)
{
    const LookOptions *options = &look->options;
    const TableName *target = &check_table_part(options->table, SIDE_TARGET, 0)->name;
    strand->held = options->feed->hold(options->feed->data, strand->server->index, target, wait_ms,
                                       lease_ms, &strand->stand, options->cancel, error);
    return strand->held;
}

/* Always in one order, so that two looks never wait for each other. */
static bool hold_all(Look *look, GError **error)
{
    int64_t wait_ms = WAIT_FACTOR * look->options.patience_ms;
    for (guint i = 0; i < look->strands->len; i++) {
        int64_t later = look->strands->len - 1 - i;
        if (!hold(look, look_strand(look, i), i ? wait_ms : FREE_WAIT_MS,
                  look->options.keep_ms + LEASE_MS + later * wait_ms, error))
            return false;
    }
    return true;
}

static bool renew_all(Look *look, int64_t lease_ms, GError **error)
{
    const Feed *feed = look->options.feed;
    bool unbroken = true;
    for (guint i = 0; i < look->strands->len; i++) {
        Strand *strand = look_strand(look, i);
        if (strand->held)
            unbroken &=
                feed->renew(feed->data, strand->server->index, strand->stand.ticket, lease_ms);
        strand->held &= lease_ms > 0;
    }
    return unbroken ||
           error_set(error, ERROR_TIMEOUT, "replication did not stand still for long enough");
}

bool look_confirm(Look *look, GError **error)
{
    return renew_all(look, look->options.keep_ms, error);
}

void look_free(Look *look)
{
    renew_all(look, 0, NULL);
    g_array_unref(look->strands);
    g_free(look);
}

Look *look_at_stands(const LookOptions *options, GError **error)
{
    g_autoptr(Look) look = look_new(options);
    for (guint i = 0; i < look->strands->len; i++)
        if (!hold(look, look_strand(look, i), FREE_WAIT_MS, LEASE_MS, error) ||
            !renew_all(look, 0, error))
            return NULL;
    return g_steal_pointer(&look);
}

/* A snapshot blocks DDL, so the server is to end that of a master that has frozen. */
static Reader *snapshot_reader(const LookOptions *options, const CheckServer *server,
                               GError **error)
{
    Reader *reader = readers_get(options->readers, server, error);
    uint64_t seconds =
        options->table->indexed && !options->pinned ? IDLE_SECONDS : SCAN_IDLE_SECONDS;
    return reader && db_exec(reader->db, error, "SET wait_timeout=%u", seconds) ? reader : NULL;
}

/* A balancer may have led the check to another server than replication reads. If it can reach that
 * one too, this fails with a passing error, and the check goes on there with new connections. */
static bool check_same_server(const Look *look, const Strand *strand, GError **error)
{
    const char *followed = strand->stand.at.server_uuid;
    bool found = false;
    if (!*followed || g_str_equal(followed, strand->cut.early.server_uuid))
        return true;
    return source_seek(strand->server->config, followed, &found, look->options.cancel, error) &&
           (!found || error_set(error, ERROR_DB_CONNECTION,
                                "the check has reached server %s, but replication reads %s",
                                strand->cut.early.server_uuid, followed));
}

bool look_at_sources(Look *look, GError **error)
{
    const LookOptions *options = &look->options;
    for (guint i = 0; i < look->strands->len; i++) {
        Strand *strand = look_strand(look, i);
        Reader *source = snapshot_reader(options, strand->server, error);
        if (!source ||
            !cut_open(source->db, options->pinned, options->patience_ms, &strand->cut,
                      options->cancel, error) ||
            !check_same_server(look, strand, error))
            return false;
        strand->fold_names = source->folds_names;
    }
    return true;
}

Look *look_open(const LookOptions *options, GError **error)
{
    g_autoptr(Look) look = look_new(options);
    if (!options->feed)
        return g_steal_pointer(&look);
    Reader *target =
        snapshot_reader(options, check_table_part(options->table, SIDE_TARGET, 0)->server, error);
    bool opened = target && hold_all(look, error) && target->ops->snapshot(target, true, error) &&
                  renew_all(look, options->keep_ms, error) && look_at_sources(look, error);
    return opened ? g_steal_pointer(&look) : NULL;
}

static bool end_snapshot(const Look *look, const CheckServer *server, GError **error)
{
    Reader *reader = readers_get(look->options.readers, server, error);
    return reader && reader->ops->snapshot(reader, false, error);
}

bool look_end_snapshots(Look *look, GError **error)
{
    for (guint i = 0; i < look->strands->len; i++)
        if (!end_snapshot(look, look_strand(look, i)->server, error))
            return false;
    return !look->options.feed ||
           end_snapshot(look, check_table_part(look->options.table, SIDE_TARGET, 0)->server, error);
}

typedef struct {
    Look *look;
    const Strand *strand;
    ImageReader *images;
    Replay *replay;
    BinlogPoint at;
} Replaying;

static bool replay_event(void *data, const Event *event, uint64_t transaction, GError **error)
{
    Replaying *replaying = data;
    replaying->look->transaction = replaying->replay->transactions + transaction + 1;
    return image_reader_read(replaying->images, event, error);
}

static bool replay_to(Replaying *replaying, const BinlogPoint *end, GError **error)
{
    const LookOptions *options = &replaying->look->options;
    const Strand *strand = replaying->strand;
    ExcerptRequest request = {&replaying->at, 0, end, strand->names, strand->fold_names};
    while (!point_reached(&replaying->at, end)) {
        g_auto(Excerpt) page = {0};
        if (!options->feed->read(options->feed->data, strand->server->index, &request, &page,
                                 options->cancel, error) ||
            !excerpt_visit(&page, replay_event, replaying, error))
            return false;
        replaying->replay->transactions += page.transactions;
        replaying->replay->doubtful |= page.doubtful;
        replaying->replay->drops |= page.drops;
        binlog_point_copy(&replaying->at, &page.next);
        request.skip = page.skip;
    }
    return true;
}

bool look_replay(Look *look, const Strand *strand, ChangeVisit *visit, void *data, Replay *replay,
                 GError **error)
{
    const Cut *cut = &strand->cut;
    *replay = (Replay){.doubtful = !strand->stand.exact};
    /* Places in two servers' binlogs cannot be compared, as for a while after a fail-over. */
    if (!strand->stand.at.pos.file[0] ||
        !g_str_equal(strand->stand.at.server_uuid, cut->early.server_uuid)) {
        replay->doubtful = true;
        return true;
    }
    g_autoptr(ImageReader) images =
        image_reader_of_table(look->options.table, strand->server, visit, data);
    Replaying replaying = {.look = look, .strand = strand, .images = images, .replay = replay};
    binlog_point_copy(&replaying.at, &strand->stand.at);
    bool done = replay_to(&replaying, &cut->early, error);
    replay->seen = point_reached(&cut->early, &strand->stand.at)
                       ? (int64_t)replay->transactions - (int64_t)cut->committing
                       : -1;
    done = done && replay_to(&replaying, &cut->late, error);
    binlog_point_clear(&replaying.at);
    return done;
}
