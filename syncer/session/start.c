#include "lib/base/error.h"
#include "lib/base/log.h"
#include "meta/records/copy_ledger.h"
#include "meta/records/definitions.h"
#include "meta/records/dm_checkpoint.h"
#include "relay/source/source.h"
#include "stream/events/point.h"
#include "stream/events/start_time.h"
#include "syncer/online/online_ddl.h"
#include "syncer/resync/watch.h"
#include "syncer/session/first_definitions.h"
#include "syncer/session/session_private.h"
#include "syncer/state/catchup_ranges.h"

/* Where a subtask with no checkpoint starts. */
static bool find_first_point(Session *session, BinlogPoint *start, GError **error)
{
    SyncContext *sync = &session->sync;
    Syncer *syncer = session->syncer;
    const SyncerOptions *options = &syncer->options;
    if (is_shard_catchup(session)) {
        binlog_point_copy(start, catchup_ranges_start(sync->run->ranges));
        return true;
    }
    if (options->start_time)
        return start_time_find(options->source, options->relay, options->start_time,
                               sync->run->stop, start, error);
    if (!syncer_is_secondary(options) &&
        !dm_checkpoint_read(syncer->meta, sync->db, options->task->name, options->source->source_id,
                            start, error))
        return false;
    session->after_dm = start->pos.file[0] || start->gtids;
    if (!session->after_dm)
        binlog_point_copy(start, &options->instance->start);
    bool has_position = start->pos.file[0];
    bool has_gtids = start->gtids && !(has_position && gtid_set_is_empty(start->gtids));
    if (has_gtids && (options->source->enable_gtid || !has_position))
        start->pos = (BinlogPos){0};
    else
        g_clear_pointer(&start->gtids, gtid_set_free);
    return has_position || has_gtids ||
           relay_source_end(options->source, sync->run->stop, start, error);
}

/* DM cannot have applied more than the source has written by now. */
static bool mark_replay(const Session *session, MetaWrites *writes, GError **error)
{
    const Syncer *syncer = session->syncer;
    g_auto(BinlogPoint) end = {0};
    if (!relay_source_end(syncer->options.source, session->sync.run->stop, &end, error))
        return false;
    g_autofree char *position = binlog_pos_format(&end.pos);
    if (session->after_dm)
        log_info("task %s continues from DM's checkpoint, in safe mode up to %s",
                 syncer->options.task->name, position);
    g_autofree char *note = point_format(&end);
    kept_set_note(syncer->meta, KEPT(KEPT_DM_REPLAY), note, writes);
    if (session->after_dm)
        kept_delete(syncer->meta, KEPT(KEPT_FILTERS_RECORDED), writes);
    return true;
}

static bool read_replay(Session *session, GError **error)
{
    g_autofree char *note = NULL;
    if (!kept_read_note(session->syncer->meta, session->sync.db, KEPT(KEPT_DM_REPLAY), &note,
                        error))
        return false;
    return !note || point_parse(note, &session->replay, error);
}

static bool open_relay(Session *session, GError **error)
{
    SyncContext *sync = &session->sync;
    Checkpoint *checkpoint = &sync->checkpoint;
    bool is_first = !checkpoint->base.pos.file[0];
    Ownership *ownership = checkpoint->fence.ownership;
    if (is_first && ownership_read(ownership).has_started)
        return progress_report_gone(checkpoint->meta, session->syncer->options.task->name, error);
    g_auto(BinlogPoint) first = {0};
    if (is_first && !find_first_point(session, &first, error))
        return false;
    session->relay =
        relay_reader_open(session->syncer->options.relay, is_first ? &first : &checkpoint->base,
                          sync->run->stop, error);
    if (!session->relay)
        return false;
    session->reader = transaction_reader_new(session->relay);
    binlog_point_copy(&sync->read, relay_reader_start(session->relay));
    sync_status_set_reader(session->syncer->status, session->relay);
    g_autoptr(MetaWrites) writes = meta_writes_new();
    bool replays = session->after_dm || (is_first && !is_shard_catchup(session) &&
                                         session->syncer->options.instance->safe_mode);
    if (replays && !mark_replay(session, writes, error))
        return false;
    if (is_first && !checkpoint_commit(checkpoint, NULL, &sync->read, writes, error))
        return false;
    ownership_set_started(ownership, true);
    return read_replay(session, error);
}

/* A server cannot change this without a new data directory. It is stored so that the relay's
 * backlog can be applied while the source is down. */
static bool learn_name_folding(Session *session, GError **error)
{
    SyncContext *sync = &session->sync;
    const Syncer *syncer = session->syncer;
    if (is_shard_catchup(session)) {
        sync->scope.fold_names = catchup_ranges_parent(sync->run->ranges)->fold_names;
        return true;
    }
    g_autofree char *known = NULL;
    if (!kept_read_note(syncer->meta, sync->db, KEPT(KEPT_NAME_FOLDING), &known, error))
        return false;
    sync->scope.fold_names = g_strcmp0(known, "yes") == 0;
    if (known)
        return true;
    g_autoptr(Db) source = db_connect(&syncer->options.source->from, sync->run->stop, error);
    if (!source)
        return error_prefix(error, "source: ");
    sync->scope.fold_names = db_server(source)->lower_case_table_names == 1;
    g_autoptr(MetaWrites) writes = meta_writes_new();
    kept_set_note(syncer->meta, KEPT(KEPT_NAME_FOLDING), sync->scope.fold_names ? "yes" : "no",
                  writes);
    /* Every release notes the above before it reads an event, so no filter has dropped one yet. */
    if (!syncer_is_secondary(&syncer->options))
        kept_set_note(syncer->meta, KEPT(KEPT_FILTERS_RECORDED), "", writes);
    return checkpoint_commit(&sync->checkpoint, NULL, NULL, writes, error);
}

static void warn_of_stream(void *sync_status, const char *text)
{
    sync_status_warn(sync_status, "%s", text);
}

static TableDef *copy_from_target(void *data, const TableName *name, GError **error)
{
    const Scope *scope = data;
    g_auto(TableName) routed = {0};
    if (!rules_route(scope->rules, name, &routed, error))
        return NULL;
    const TargetTable *table = target_catalog_get(scope->catalog, &routed, error);
    return table ? table_def_copy(table->def) : NULL;
}

static bool open_stream(Session *session, GError **error)
{
    SyncContext *sync = &session->sync;
    const Syncer *syncer = session->syncer;
    const SyncerOptions *options = &syncer->options;
    TargetCatalog *catalog = target_catalog_new(sync->db);
    target_catalog_set_zone(catalog, options->task->timezone);
    sync->scope.bootstrap =
        bootstrap_new(&(BootstrapOptions){.source = options->source,
                                          .rules = options->instance->rules,
                                          .relay = options->relay,
                                          .guess = copy_from_target,
                                          .guess_data = &sync->scope,
                                          .reading = &sync->read,
                                          .fold_names = sync->scope.fold_names,
                                          .several_sources = options->task->instances->len > 1,
                                          .cancel = sync->run->stop});
    const CatchupRanges *ranges = sync->run->ranges;
    session->filtered =
        filtered_log_new(ranges ? catchup_ranges_parent(ranges)->fence.meta : syncer->meta);
    session->temporary_tables = temporary_tables_new(&sync->scope, sync->scope.bootstrap);
    sync->scope = (Scope){.rules = options->instance->rules,
                          .gate = sync->run->gate,
                          .online = online_tables_of(sync),
                          .meta_schema = options->task->meta_schema,
                          .timezone = options->task->timezone,
                          .fold_names = sync->scope.fold_names,
                          .target = sync->db,
                          .catalog = catalog,
                          .tracker = schema_tracker_new(sync->scope.bootstrap),
                          .bootstrap = sync->scope.bootstrap,
                          .filtered = session->filtered->pending,
                          .warn = warn_of_stream,
                          .warn_data = syncer->status};
    sync->decoder = row_decoder_new(&sync->scope);
    if (!is_shard_catchup(session))
        return definitions_load(syncer->meta, sync->db, sync->scope.tracker, error);
    catchup_ranges_place(sync->run->ranges, &sync->read, sync->scope.tracker);
    return true;
}

static bool refuse_partial_copy(const Session *session, GError **error)
{
    const Syncer *syncer = session->syncer;
    if (syncer->options.task->mode != TASK_MODE_INCREMENTAL ||
        syncer_is_secondary(&syncer->options))
        return true;
    bool under_way = false;
    bool read = ledger_is_under_way(syncer->meta, session->sync.db, &under_way, error);
    if (!under_way)
        return read;
    error_report(error, ERROR_COPY,
                 "the task's full copy is not finished, so the target lacks rows");
    return error_set_hint(error, "start it with task-mode: all to finish the copy");
}

/* A secondary syncer writes tables that the first, or the copy, has entered. */
static bool open_guards(Session *session, GError **error)
{
    SyncContext *sync = &session->sync;
    Syncer *syncer = session->syncer;
    const SyncerOptions *options = &syncer->options;
    sync->registration = (Registration){options, &sync->checkpoint, .cancel = sync->run->stop};
    sync->loops = loop_watch_new(&sync->registration);
    sync->guarded = table_name_map_new(NULL);
    bool ask_source = !syncer->registered && options->role == SYNCER_MAIN;
    syncer->registered = registration_open(&sync->registration, ask_source, error);
    return syncer->registered;
}

bool session_start(Session *session, GError **error)
{
    SyncContext *sync = &session->sync;
    Syncer *syncer = session->syncer;
    const SyncerOptions *options = &syncer->options;
    const DbConfig *target = options->target;
    const ParentSession *parent =
        is_shard_catchup(session) ? catchup_ranges_parent(sync->run->ranges) : NULL;
    sync->db = parent ? fence_connect(&parent->fence, meta_connect, target, sync->run->abort, error)
                      : meta_connect(target, sync->run->abort, error);
    Claim claim = syncer_claim(options);
    if (!sync->db || (parent && !fence_check_epoch(&parent->fence, sync->db, error)) ||
        !checkpoint_claim(&sync->checkpoint, syncer->meta, sync->db, &claim, error) ||
        (parent && !fence_check_epoch(&parent->fence, sync->db, error)))
        return false;
    /* A copy stores its tables' definitions, and optimistic shards start from the target's. */
    bool learns =
        !sync->checkpoint.base.pos.file[0] && !syncer_is_secondary(options) &&
        (options->task->mode == TASK_MODE_INCREMENTAL || options->instance->start.pos.file[0]) &&
        options->task->shard_mode != SHARD_MODE_OPTIMISTIC;
    if (!refuse_partial_copy(session, error) || !learn_name_folding(session, error) ||
        !open_relay(session, error) || !open_guards(session, error) ||
        !open_stream(session, error) || !resync_watch_open(sync, error) ||
        !merging(session)->open(syncer->merger, session, &sync->sharding, error) ||
        (learns && !first_definitions_learn(sync, error)))
        return false;
    sync->store = (OperatorStore){parent ? parent->fence.meta : syncer->meta, sync->db,
                                  options->task->name, options->run_id};
    sync_status_operators_changed(syncer->status);
    session->pipeline = pipeline_new(&sync->checkpoint, syncer->status, target, claim.lanes,
                                     &sync->read, sync->run->abort);
    session->pipeline->filtered = session->filtered;
    session->pipeline->admit = session_throttle_batch;
    session->pipeline->admit_data = session;
    session->pipeline->tally = sync->run->tally;
    g_autofree char *position = binlog_pos_format(&sync->read.pos);
    log_info("task %s, source %s: %s from %s", options->task->name, options->source->source_id,
             parent ? "catching up parked rows" : "replicating", position);
    return true;
}

void session_clear(Session *session)
{
    SyncContext *sync = &session->sync;
    pipeline_free(session->pipeline);
    row_decoder_free(sync->decoder);
    g_clear_pointer(&sync->guarded, g_hash_table_unref);
    g_clear_pointer(&sync->resyncs, g_ptr_array_unref);
    g_clear_pointer(&sync->scope.rebuilding, g_hash_table_unref);
    loop_watch_free(sync->loops);
    registration_clear(&sync->registration);
    g_clear_pointer(&session->filtered, filtered_log_free);
    schema_tracker_free(sync->scope.tracker);
    temporary_tables_free(session->temporary_tables);
    bootstrap_free(sync->scope.bootstrap);
    target_catalog_free(sync->scope.catalog);
    sync_status_set_reader(session->syncer->status, NULL);
    transaction_reader_free(session->reader);
    g_clear_pointer(&session->relay, relay_reader_close);
    g_clear_pointer(&sync->operators, g_ptr_array_unref);
    g_free(session->reading.event_sql);
    binlog_point_clear(&sync->read);
    binlog_point_clear(&session->replay);
    checkpoint_clear(&sync->checkpoint);
    g_clear_pointer(&sync->db, db_close);
}
