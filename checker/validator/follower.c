#include "checker/validator/follower.h"

#include "checker/validator/probe.h"
#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/rpc/json.h"
#include "meta/check/stored_json.h"
#include "relay/source/source.h"
#include "stream/events/point.h"
#include "stream/events/query.h"
#include "stream/events/start_time.h"
#include "stream/events/transaction_reader.h"

enum {
    SLICE_MS = 100,      /* of reading, before all else gets a turn */
    STEP_BATCHES = 16,   /* likewise of look-ups, for each thread */
    ROUND_ROWS = 100000, /* new ones, that do not wait for validate-interval */
    CROWDED_MAPS = 10000,
    BACKLOG_BYTES = 1 << 20,
    /* While the syncer has a backlog, each period of work is followed by a rest so much longer. */
    REST_FACTOR = 19,
    LONGEST_REST_MS = 5000,
};

typedef struct {
    Validator *validator;
    const SyncerOptions *subtask;
    const ValidatorConfig *config;
    Cancel *stop;
    Db *db;
    ValidatorRecord record;
    RelayReader *relay;
    TransactionReader *reader;
    ImageReader *images;
    Pending *pending;
    Prober *prober;
    bool fold_names;
    BinlogPoint at; /* the start of the transaction being read */
    Bookmark *bookmark;
    uint64_t uncommitted[ROW_KIND_COUNT]; /* the changes of that transaction */
    bool no_room;                         /* for more errors, in this round */
    int64_t working_since_ms;
    int64_t round_ms;
    int64_t saved_ms;
    /* The syncer has applied all that the relay had at passed_ms, and is on its way to goal. */
    int64_t passed_ms;
    int64_t goal_ms;
    BinlogPoint goal;
} RelayFollower;

static void follower_clear(RelayFollower *follower)
{
    g_clear_pointer(&follower->images, image_reader_free);
    g_clear_pointer(&follower->prober, prober_free);
    g_clear_pointer(&follower->pending, pending_free);
    g_clear_pointer(&follower->bookmark, bookmark_unref);
    g_clear_pointer(&follower->reader, transaction_reader_free);
    g_clear_pointer(&follower->relay, relay_reader_close);
    g_clear_pointer(&follower->db, db_close);
    validator_record_clear(&follower->record);
    binlog_point_clear(&follower->at);
    binlog_point_clear(&follower->goal);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RelayFollower, follower_clear)

static bool is_fed(const RelayFollower *follower)
{
    return !follower->subtask->task->validates_only;
}

/* Moves passed_ms on. True if the syncer is catching up. */
static bool watch_syncer(RelayFollower *follower)
{
    g_auto(RelayStatus) relay = {0};
    int64_t now_ms = clock_now_ms();
    if (!is_fed(follower)) {
        follower->passed_ms = now_ms;
        return false;
    }
    g_auto(SyncerStatus) syncer = syncer_status(follower->validator->syncer);
    relay_status(follower->subtask->relay, &relay);
    bool flows = !relay.error && !follower->validator->holds_back(follower->validator->data);
    if (flows && (!follower->goal_ms || point_reached(&syncer.applied, &follower->goal))) {
        follower->passed_ms =
            point_reached(&syncer.applied, &relay.end) ? now_ms : follower->goal_ms;
        follower->goal_ms = now_ms;
        binlog_point_copy(&follower->goal, &relay.end);
    }
    syncer.applied.pos.offset += BACKLOG_BYTES;
    return !point_reached(&syncer.applied, &relay.end);
}

/* Ends a period of work. */
static bool rest(RelayFollower *follower, int64_t at_least_ms, GError **error)
{
    int64_t worked_ms = clock_now_ms() - follower->working_since_ms;
    int64_t rest_ms = watch_syncer(follower) ? MIN(worked_ms * REST_FACTOR, LONGEST_REST_MS) : 0;
    bool rested = cancel_sleep(follower->stop, MAX(rest_ms, at_least_ms), error);
    follower->working_since_ms = clock_now_ms();
    return rested;
}

static json_t *describe_tables(const Pending *pending)
{
    json_t *list = json_array();
    g_autoptr(GList) labels =
        g_list_sort(g_hash_table_get_keys(pending->tables), (GCompareFunc)strcmp);
    for (const GList *label = labels; label; label = label->next) {
        const PendingTable *table = g_hash_table_lookup(pending->tables, label->data);
        const char *message = table->obstacle ? table->obstacle : table->caveat;
        for (guint i = 0; i < table->sources->len; i++) {
            g_autofree char *source = table_name_format(g_ptr_array_index(table->sources, i));
            json_array_append_new(
                list, json_pack("{s:o, s:o, s:b, s:o}", "source", json_text(source), "target",
                                json_text(table->label), "running", !table->obstacle, "message",
                                json_text(message ? message : "")));
        }
    }
    return list;
}

static void publish(RelayFollower *follower)
{
    json_t *tables = describe_tables(follower->pending);
    ValidatorStatus *status = &follower->validator->status;
    LOCK_SCOPE(&follower->validator->mutex);
    validator_record_copy(&status->record, &follower->record);
    memcpy(status->pending, follower->pending->counts, sizeof status->pending);
    json_decref(status->tables);
    status->tables = tables;
    g_clear_error(&status->fault);
}

static bool save(RelayFollower *follower, GError **error)
{
    follower->saved_ms = clock_now_ms();
    return validator_record_save(SUBTASK_RUN(follower->subtask), follower->db, &follower->record,
                                 error);
}

static void probed_clear(Probed *probed)
{
    json_decref(probed->finding);
}

static bool store_error(RelayFollower *follower, const Probed *probed, GError **error)
{
    bool stored = !follower->no_room;
    if (stored &&
        !row_errors_add(SUBTASK_RUN(follower->subtask), follower->db, probed->row->table->label,
                        probed->row->key, probed->finding, &stored, error))
        return false;
    follower->no_room = !stored;
    follower->record.unstored += !stored;
    return true;
}

static bool look_up(RelayFollower *follower, const ProbeTerms *terms, void *const *rows,
                    guint count, GError **error)
{
    g_autoptr(GArray) step = g_array_sized_new(false, true, sizeof(Probed), count);
    g_array_set_clear_func(step, (GDestroyNotify)probed_clear);
    for (guint i = 0; i < count; i++)
        g_array_append_val(step, ((Probed){.row = rows[i]}));
    Probed *probed = (Probed *)step->data;
    if (!prober_run(follower->prober, terms, probed, count, error))
        return false;
    for (guint i = 0; i < count; i++) {
        if (probed[i].finding && !store_error(follower, &probed[i], error))
            return false;
        if (probed[i].settled)
            pending_remove(follower->pending, probed[i].row);
    }
    return true;
}

/* Lowers *count to a second's worth of the rows. */
static bool wait_for_throttle(RelayFollower *follower, void *const *rows, guint *count,
                              GError **error)
{
    Throttle *throttle = follower->subtask->throttle;
    ThrottleAmount most = throttle_allowance(throttle, THROTTLE_COPY), piece = {0};
    while (piece.rows < MIN(*count, most.rows) && piece.bytes < most.bytes) {
        const PendingRow *row = rows[piece.rows++];
        piece.bytes += check_table_row_bytes(row->table->table);
    }
    *count = (guint)piece.rows;
    int64_t began_ms = clock_now_ms();
    bool admitted = throttle_wait(throttle, THROTTLE_COPY, piece, follower->stop, error);
    follower->working_since_ms += clock_now_ms() - began_ms;
    return admitted;
}

static bool validate(RelayFollower *follower, bool final, GError **error)
{
    const ValidatorConfig *config = follower->config;
    follower->round_ms = clock_now_ms();
    follower->no_room = false;
    g_autoptr(GPtrArray) due =
        pending_due(follower->pending, final ? INT64_MAX : follower->round_ms, error);
    if (!due)
        return false;
    for (guint first = 0; first < due->len;) {
        unsigned threads = watch_syncer(follower) ? 1 : config->worker_count;
        ProbeTerms terms = {follower->record.mode, follower->passed_ms, final, threads};
        guint count =
            (guint)MIN(due->len - first, (uint64_t)STEP_BATCHES * threads * config->batch_rows);
        if (!wait_for_throttle(follower, due->pdata + first, &count, error) ||
            !look_up(follower, &terms, due->pdata + first, count, error) ||
            !rest(follower, 0, error))
            return false;
        first += count;
    }
    const Bookmark *oldest = pending_oldest(follower->pending);
    binlog_point_copy(&follower->record.from, oldest ? &oldest->point : &follower->at);
    return true;
}

/* Reading waits while too much is pending, as rows are found right or become errors. */
static bool make_room(RelayFollower *follower, GError **error)
{
    if (follower->pending->fresh < ROUND_ROWS && !pending_is_full(follower->pending))
        return true;
    while (validate(follower, false, error)) {
        publish(follower);
        if (!pending_is_full(follower->pending))
            return true;
        if (!rest(follower, follower->config->validate_ms, error))
            break;
    }
    return false;
}

static bool find_part(void *data, const TableName *name, const CheckTable **table,
                      const TablePart **part, GError **error)
{
    return pending_find_part(((RelayFollower *)data)->pending, name, table, part, error);
}

static bool take_change(void *data, const RowChange *change, G_GNUC_UNUSED GError **error)
{
    RelayFollower *follower = data;
    follower->uncommitted[change->kind]++;
    pending_add(follower->pending, change, follower->bookmark);
    return true;
}

static bool read_event(RelayFollower *follower, const Event *event, GError **error)
{
    if (event->type == EVENT_TABLE_MAP || event_is_rows(event))
        return image_reader_read(follower->images, event, error) && make_room(follower, error);
    g_auto(Query) query = {0};
    if (event->type == EVENT_QUERY &&
        query_decode(event, follower->fold_names, false, &query, NULL) && query.statement &&
        pending_follow_ddl(follower->pending, query.statement))
        image_reader_forget(follower->images);
    return true;
}

static bool read_transaction(RelayFollower *follower, GError **error)
{
    if (follower->pending->retired->len > 0 || image_reader_size(follower->images) > CROWDED_MAPS) {
        image_reader_forget(follower->images);
        prober_reset(follower->prober);
        g_ptr_array_set_size(follower->pending->retired, 0);
    }
    memset(follower->uncommitted, 0, sizeof follower->uncommitted);
    for (const PlacedEvent *placed = NULL;;) {
        if (!transaction_reader_next(follower->reader, &placed, error) ||
            (placed && !read_event(follower, &placed->event, error)))
            return false;
        if (!placed)
            break;
    }
    ValidatorRecord *record = &follower->record;
    bool is_new = point_reached(&follower->at, &record->read);
    transaction_reader_advance(follower->reader, &follower->at);
    for (RowKind kind = 0; is_new && kind <= ROW_DELETE; kind++)
        record->processed[kind] += follower->uncommitted[kind];
    if (is_new && follower->at.pos.suffix == record->read.pos.suffix)
        transaction_reader_advance(follower->reader, &record->read);
    else if (is_new)
        binlog_point_copy(&record->read, &follower->at);
    return true;
}

static bool is_at_cutover(const RelayFollower *follower)
{
    const BinlogPoint *cutover = &follower->record.cutover, *at = &follower->at;
    if (cutover->pos.file[0])
        return binlog_pos_compare(&at->pos, &cutover->pos) >= 0;
    return cutover->gtids && at->gtids && gtid_set_covers(at->gtids, cutover->gtids);
}

/* Sets *drained if there is no more to read for now. */
static bool read_slice(RelayFollower *follower, bool *drained, GError **error)
{
    g_auto(SyncerStatus) syncer = syncer_status(follower->validator->syncer);
    Bookmark *last = follower->bookmark;
    follower->bookmark = bookmark_new(&follower->at, last ? last->serial + 1 : 0);
    g_clear_pointer(&last, bookmark_unref);
    while (!is_at_cutover(follower) && clock_now_ms() < follower->working_since_ms + SLICE_MS) {
        const Transaction *transaction = NULL;
        bool may_read = !is_fed(follower) || (syncer.applied.pos.file[0] &&
                                              !point_reached(&follower->at, &syncer.applied));
        if (may_read && !transaction_reader_begin(follower->reader, &transaction, error))
            return false;
        *drained = !transaction;
        if (*drained)
            return !may_read || relay_reader_wait(follower->relay, 0, error);
        if (!read_transaction(follower, error))
            return false;
    }
    return true;
}

static bool step(RelayFollower *follower, GError **error)
{
    const ValidatorConfig *config = follower->config;
    bool drained = false;
    if (!read_slice(follower, &drained, error))
        return false;
    bool final = is_at_cutover(follower);
    if ((final || clock_now_ms() >= follower->round_ms + config->validate_ms) &&
        !validate(follower, final, error))
        return false;
    if (final)
        binlog_point_copy(&follower->record.cutover, &(BinlogPoint){0});
    if ((final || clock_now_ms() >= follower->saved_ms + config->flush_ms) &&
        !save(follower, error))
        return false;
    publish(follower);
    int64_t until_round_ms = follower->round_ms + config->validate_ms - clock_now_ms();
    return rest(follower, drained ? CLAMP(until_round_ms, 0, config->check_ms) : 0, error);
}

static bool find_start(RelayFollower *follower, BinlogPoint *start, GError **error)
{
    const SyncerOptions *subtask = follower->subtask;
    int64_t time = follower->record.start_time;
    if (!time && !is_fed(follower))
        time = subtask->start_time;
    if (time)
        return start_time_find(subtask->source, subtask->relay, time, follower->stop, start, error);
    if (!is_fed(follower)) {
        binlog_point_copy(start, &subtask->instance->start);
        return start->pos.file[0] || start->gtids ||
               relay_source_end(subtask->source, follower->stop, start, error);
    }
    do {
        LOCK_SCOPE(&follower->validator->mutex);
        binlog_point_copy(start, &follower->validator->first);
    } while (!start->pos.file[0] && cancel_sleep(follower->stop, SLICE_MS, error));
    return start->pos.file[0];
}

static bool begin(RelayFollower *follower, GError **error)
{
    const SyncerOptions *subtask = follower->subtask;
    ValidatorRecord *record = &follower->record;
    bool exists = false, is_first = !record->from.pos.file[0];
    follower->db = meta_connect(&subtask->task->target, follower->stop, error);
    if (!follower->db || !check_meta_open(follower->db, subtask->task, true, &exists, error) ||
        (is_first && !find_start(follower, &record->from, error)))
        return false;
    follower->relay = relay_reader_open(subtask->relay, &record->from, follower->stop, error);
    if (!follower->relay)
        return false;
    follower->reader = transaction_reader_new(follower->relay);
    binlog_point_copy(&follower->at, relay_reader_start(follower->relay));
    binlog_point_copy(&record->from, &follower->at);
    if (is_first)
        binlog_point_copy(&record->read, &follower->at);
    follower->pending = pending_new(subtask, follower->stop);
    follower->prober = prober_new(follower->config, follower->stop);
    follower->images = image_reader_new(find_part, take_change, follower);
    follower->working_since_ms = follower->round_ms = clock_now_ms();
    publish(follower);
    g_autoptr(Db) source =
        save(follower, error) ? db_connect(&subtask->source->from, follower->stop, error) : NULL;
    follower->fold_names = source && db_server(source)->lower_case_table_names == 1;
    return source != NULL;
}

void follower_run(Validator *validator, Cancel *stop, GError **error)
{
    g_auto(RelayFollower) follower = {.validator = validator,
                                      .subtask = validator->subtask,
                                      .config = &validator->subtask->instance->validator,
                                      .stop = stop};
    validator_record_copy(&follower.record, &validator->status.record);
    if (begin(&follower, error))
        while (step(&follower, error))
            continue;
}
