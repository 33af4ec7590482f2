/* An open snapshot keeps the source from purging old row versions, so a copy goes from one to the
 * next. The old one stays open until the new one is known to cost no table its rows. */
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/rules/online_ddl.h"
#include "loader/steps/attempt.h"
#include "loader/steps/reuse.h"
#include "meta/records/definitions.h"
#include "meta/records/kept.h"
#include "stream/events/point.h"

enum {
    LONG_BACKLOG_BYTES = 256 * 1024 * 1024,
    LOCKED_BACKLOG_BYTES = 1024 * 1024, /* the same while writers wait for the keeper */
    SLOW_RENEWAL_MS = 10000,
};

typedef struct {
    CopyAttempt *attempt;
    Review review; /* of the attempt's snapshot, until that is adopted */
    CopyRound round;
    GHashTable *restarted;  /* TableName: those that a renewal has started again once */
    GHashTable *unfinished; /* TableName: those that must be finished in the old snapshot */
} Renewal;

static void renewal_clear(Renewal *renewal)
{
    review_clear(&renewal->review);
    g_hash_table_unref(renewal->restarted);
    g_hash_table_unref(renewal->unfinished);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Renewal, renewal_clear)

/* Moves the checkpoint to the snapshot, with the definitions that the syncer needs there. */
static bool adopt_snapshot(CopyAttempt *attempt, GError **error)
{
    const Meta *meta = attempt->meta;
    const Snapshot *snapshot = attempt->snapshot;
    bool anchored = snapshot_has_point(snapshot);
    g_autoptr(MetaWrites) writes = meta_writes_new();
    ledger_write_stage(meta, COPY_UNDER_WAY, anchored, writes);
    definitions_forget_all(meta, writes);
    /* A catch-up keeps only the copied tables' share of a prepared transaction. If one is still
     * open, unseen by the snapshot, its commit must stop the task rather than apply that share. */
    kept_delete_kind(meta, KEPT_XA, writes);
    FOR_EACH (const SourceObject, object, snapshot->inventory->objects) {
        g_autofree char *text = object->def
                                    ? table_def_format_tracked(object->def, object->name.table)
                                    : g_strdup(object->charset);
        if (text)
            definitions_write(meta, &(TrackedRecord){object->name, text, false}, writes);
    }
    g_autofree char *position = anchored ? binlog_pos_format(&snapshot->point.pos) : NULL;
    meter_log(attempt->meter, "copying from a snapshot at %s", anchored ? position : "no position");
    if (!checkpoint_commit(&attempt->checkpoint, NULL, anchored ? &snapshot->point : NULL, writes,
                           error))
        return false;
    ownership_set_started(attempt->claim.ownership, true);
    return true;
}

static void replace_snapshot(CopyAttempt *attempt, Snapshot *snapshot)
{
    snapshot_free(attempt->snapshot);
    attempt->snapshot = snapshot;
}

/* A table outside InnoDB that starts again has no lock, as it was finished when they were taken. */
static bool can_read_all(const CopyAttempt *attempt)
{
    const Snapshot *snapshot = attempt->snapshot;
    FOR_EACH (const SourceObject, table, snapshot->inventory->objects)
        if (table->holds_rows && !table->in_snapshot &&
            !g_hash_table_contains(snapshot->kept, &table->name) &&
            !ledger_has_all_of(attempt->ledger, &table->name))
            return false;
    return snapshot->readers->len > 0;
}

/* After a long pause, the backlog is worked off with no snapshot open, as long as it shrinks. */
static bool move_to_snapshot(Renewal *renewal, bool is_first, GError **error)
{
    CopyAttempt *attempt = renewal->attempt;
    for (uint64_t last_bytes = UINT64_MAX;;) {
        uint64_t bytes = renewal->review.history ? renewal->review.history->bytes : 0;
        uint64_t most = attempt->snapshot->keeper ? LOCKED_BACKLOG_BYTES : LONG_BACKLOG_BYTES;
        bool lets_go = is_first && bytes > most && bytes < last_bytes / 10 * 9;
        last_bytes = bytes;
        bool moved = attempt_resume(attempt, &renewal->review, lets_go, error);
        review_clear(&renewal->review);
        if (!moved || !adopt_snapshot(attempt, error))
            return false;
        attempt->ledger->anchored = snapshot_has_point(attempt->snapshot);
        if (can_read_all(attempt))
            return attempt_create_tables(attempt, error) && attempt_defer_indexes(attempt, error);
        snapshot_let_go(attempt->snapshot);
        Snapshot *next = attempt_take_snapshot(attempt, error);
        if (!next)
            return false;
        replace_snapshot(attempt, next);
        if (!attempt_review(attempt, next, &renewal->review, error))
            return false;
    }
}

/* DDL costs an unfinished table its rows anyway. A finished one is copied again once, if that can
 * lose nothing. */
static bool may_restart(const Renewal *renewal, const LedgerEntry *entry, const Reuse *reuse,
                        bool *may, GError **error)
{
    const CopyAttempt *attempt = renewal->attempt;
    bool shared = true;
    *may = reuse->kind == REUSE_REDEFINE && !ledger_has_all_of(attempt->ledger, &entry->name);
    if (*may || reuse->kind != REUSE_REDEFINE || entry->found != FOUND_NOTHING ||
        g_hash_table_contains(renewal->restarted, &entry->name) ||
        rules_shape_table(attempt->options->subtask.instance->rules, &entry->name, &entry->name))
        return true;
    bool asked = attempt_may_share(attempt, entry, &shared, error);
    *may = !shared;
    return asked;
}

/* Sets *lasting if the new snapshot, and so any later one, would cost a finished table its rows. */
static bool find_obstacles(Renewal *renewal, const Review *review, bool *lasting, GError **error)
{
    const CopyAttempt *attempt = renewal->attempt;
    /* A task that only copies must not stop at what replication would refuse. */
    *lasting = attempt->options->subtask.task->mode == TASK_MODE_FULL && review->history &&
               review->history->opaque;
    if (*lasting)
        meter_warn(attempt->meter, 0,
                   "the snapshot stays open until the copy is finished: the binlog has a "
                   "statement that does not show its rows");
    g_autoptr(GList) names = g_hash_table_get_keys(review->reuses);
    for (const GList *each = names; each && !*lasting; each = each->next) {
        const LedgerEntry *entry = g_hash_table_lookup(attempt->ledger->entries, each->data);
        const Reuse *reuse = g_hash_table_lookup(review->reuses, each->data);
        bool restarts = false;
        if (reuse->kind == REUSE_KEEP || entry->chunks->len == 0)
            continue;
        if (!may_restart(renewal, entry, reuse, &restarts, error))
            return false;
        if (restarts)
            continue;
        *lasting = ledger_has_all_of(attempt->ledger, &entry->name);
        g_hash_table_add(renewal->unfinished, table_name_copy(&entry->name));
        g_autofree char *label = table_name_format(&entry->name);
        meter_warn(attempt->meter, 0,
                   "the snapshot stays open until %s is finished, or %s would start again: %s",
                   *lasting ? "the copy" : "that table", label, reuse->reason);
    }
    return true;
}

static void note_restarts(Renewal *renewal)
{
    FOR_EACH_ENTRY (name, reuse, renewal->review.reuses)
        if (((Reuse *)reuse)->kind != REUSE_KEEP)
            g_hash_table_add(renewal->restarted, table_name_copy(name));
}

/* Plans the next round, under a new snapshot if it can. */
static bool renew(Renewal *renewal, GError **error)
{
    CopyAttempt *attempt = renewal->attempt;
    int64_t start_ms = clock_now_ms();
    int64_t age_ms = attempt->options->subtask.instance->copy.snapshot_age_ms;
    renewal->round = (CopyRound){age_ms, NULL, false};
    g_hash_table_remove_all(renewal->unfinished);
    meter_begin_attempt(attempt->meter);
    if (!attempt_claim(attempt, error)) /* the next round's lanes begin with fresh progress rows */
        return false;
    /* Its chunks would be of an earlier moment than those that the old snapshot may yet add. */
    if (snapshot_has_point(attempt->snapshot) &&
        !point_reached(&attempt->checkpoint.base, &attempt->snapshot->point))
        return error_set(error, ERROR_NOT_READY,
                         "the target has lost commits, so the copy goes on from what it holds");
    g_autoptr(GError) cause = NULL;
    g_autoptr(Snapshot) next = attempt_take_snapshot(attempt, &cause);
    if (!next && error_is_transient(cause))
        meter_warn(attempt->meter, 0, "the snapshot stays open for now: %s", cause->message);
    if (!next)
        return error_is_transient(cause) || error_move(error, &cause);
    bool lasting = false;
    if (!attempt_review(attempt, next, &renewal->review, error) ||
        !find_obstacles(renewal, &renewal->review, &lasting, error))
        return false;
    if (lasting || g_hash_table_size(renewal->unfinished) > 0) {
        review_clear(&renewal->review);
        renewal->round = (CopyRound){0, lasting ? NULL : renewal->unfinished, false};
        return true;
    }
    note_restarts(renewal);
    replace_snapshot(attempt, g_steal_pointer(&next));
    if (!move_to_snapshot(renewal, false, error))
        return false;
    /* Where a catch-up is slower than the source, each takes longer than the last. The copy ends
     * all the same if it gets half of the time. */
    int64_t spent_ms = clock_now_ms() - start_ms;
    if (spent_ms > SLOW_RENEWAL_MS)
        renewal->round.length_ms = MAX(spent_ms, age_ms);
    return true;
}

bool attempt_copy_tables(CopyAttempt *attempt, GError **error)
{
    g_auto(Renewal) renewal = {attempt, .restarted = table_name_map_new(NULL),
                               .unfinished = table_name_map_new(NULL)};
    if (!attempt_review(attempt, attempt->snapshot, &renewal.review, error) ||
        !move_to_snapshot(&renewal, true, error))
        return false;
    if (snapshot_has_point(attempt->snapshot))
        renewal.round.length_ms = attempt->options->subtask.instance->copy.snapshot_age_ms;
    while (attempt_copy_rows(attempt, &renewal.round, error)) {
        if (renewal.round.is_last)
            return true;
        if (!renew(&renewal, error))
            return false;
    }
    return false;
}
