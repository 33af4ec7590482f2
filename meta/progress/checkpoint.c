#include "meta/progress/checkpoint.h"

#include "lib/base/clock.h"
#include "meta/records/kept.h"
#include "meta/schema/meta_internal.h"

bool checkpoint_claim(Checkpoint *checkpoint, const Meta *meta, Db *db, const Claim *claim,
                      GError **error)
{
    g_auto(Progress) progress = {0};
    if (!progress_claim(meta, db, claim, &progress, error) ||
        (claim->warnings && !warnings_load(claim->warnings, db, error)))
        return false;
    *checkpoint = (Checkpoint){.meta = meta,
                               .db = db,
                               .warnings = claim->warnings,
                               .fence = {meta, claim->ownership, .epoch = progress.epoch},
                               .stamp = progress.stamp,
                               .carried = g_steal_pointer(&progress.applied),
                               .saved_ms = clock_now_ms()};
    binlog_point_copy(&checkpoint->base, &progress.base);
    return db_can(db, TAKES_ANY_SIZE) ||
           kept_read_note(meta, db, KEPT(KEPT_PIECES), &checkpoint->pieces, error);
}

void checkpoint_clear(Checkpoint *checkpoint)
{
    if (checkpoint->fence.ownership)
        ownership_release(checkpoint->fence.ownership, checkpoint->fence.epoch);
    binlog_point_clear(&checkpoint->base);
    g_clear_pointer(&checkpoint->pieces, g_free);
    g_clear_pointer(&checkpoint->carried, applied_set_free);
}

bool checkpoint_carries(Checkpoint *checkpoint, const BinlogPoint *point, const TransactionId *id)
{
    return checkpoint->carried && !applied_set_is_spent(checkpoint->carried, point) &&
           applied_set_contains(checkpoint->carried, id);
}

bool checkpoint_store_warnings(const Checkpoint *checkpoint, GError **error)
{
    return !checkpoint->warnings || warnings_store(checkpoint->warnings, checkpoint->db, error);
}

bool checkpoint_commit(Checkpoint *checkpoint, Db *db, const BinlogPoint *base,
                       const MetaWrites *writes, GError **error)
{
    g_autofree char *mark =
        base ? progress_format_mark(++checkpoint->stamp, base, checkpoint->carried)
             : g_strdup(PROGRESS_UNCHANGED);
    g_auto(Script) script;
    script_init(&script, db ? db : checkpoint->db);
    if (!checkpoint_store_warnings(checkpoint, error) ||
        !fence_begin(&checkpoint->fence, &script, mark, error))
        return false;
    if (meta_writes_condition(writes)) {
        g_string_append(script_open(&script), meta_writes_condition(writes));
        script_close_fence(&script);
    }
    /* A user's statement, on a connection of its own, may do what no rollback undoes. */
    bool written = !db || script_flush(&script, error);
    for (guint i = 0; written && i < meta_writes_count(writes); i++)
        written = script_add(&script, meta_writes_statement(writes, i), NULL, error);
    if (!written || !script_flush(&script, error)) {
        db_exec(script.db, NULL, "ROLLBACK");
        return false;
    }
    if (!fence_commit(&checkpoint->fence, script.db, error))
        return false;
    if (!base)
        return true;
    binlog_point_copy(&checkpoint->base, base);
    checkpoint->saved_ms = clock_now_ms();
    if (checkpoint->carried && applied_set_is_spent(checkpoint->carried, base))
        g_clear_pointer(&checkpoint->carried, applied_set_free);
    return true;
}

bool checkpoint_is_past_recovery(const Checkpoint *checkpoint, const BinlogPoint *point)
{
    return !checkpoint->pieces &&
           (!checkpoint->carried || applied_set_is_spent(checkpoint->carried, point));
}
