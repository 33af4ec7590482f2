#include "syncer/catchup/handover.h"

#include "lib/base/fault.h"
#include "meta/progress/checkpoint.h"
#include "meta/progress/removal.h"
#include "meta/records/definitions.h"
#include "meta/records/kept.h"
#include "stream/events/point.h"

typedef struct {
    Db *db;
    Checkpoint checkpoint;
} Hold;

static void hold_clear(Hold *hold)
{
    checkpoint_clear(&hold->checkpoint);
    g_clear_pointer(&hold->db, db_close);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Hold, hold_clear)

/* With new_run_id, the claim is that of another run, and removes all that is stored. */
static bool hold_take(Hold *hold, const Syncer *syncer, const char *new_run_id, Cancel *cancel,
                      GError **error)
{
    const SyncerOptions *options = syncer_options(syncer);
    Claim claim = {.ownership = options->ownership,
                   .run_id = new_run_id ? new_run_id : options->run_id,
                   .remove_meta = new_run_id != NULL,
                   .generation = options->generation,
                   .warnings = options->warnings};
    hold->db = meta_connect(options->target, cancel, error);
    return hold->db &&
           checkpoint_claim(&hold->checkpoint, syncer_meta(syncer), hold->db, &claim, error);
}

void handover_forget(Syncer *second)
{
    ownership_reset(syncer_options(second)->ownership);
    ownership_set_started(syncer_options(second)->ownership, false);
}

bool handover_reset(Syncer *second, Cancel *cancel, GError **error)
{
    g_autofree char *new_run_id = g_uuid_string_random();
    handover_forget(second);
    g_auto(Hold) hold = {0};
    return hold_take(&hold, second, new_run_id, cancel, error);
}

/* Whether it has applied all before point and nothing after it. */
static bool stands_at(const Checkpoint *checkpoint, const BinlogPoint *point)
{
    return point_reached(&checkpoint->base, point) && point_reached(point, &checkpoint->base) &&
           checkpoint_is_past_recovery(checkpoint, point);
}

/* A syncer follows DDL on tables that it does not replicate, so each has definitions of the
 * other's. Removes meta's definitions of the tables to which gate gives the admission `dropped`. */
static bool drop_definitions(const Meta *meta, Db *db, const Gate *gate, Admission dropped,
                             MetaWrites *writes, GError **error)
{
    g_autoptr(GPtrArray) names = definitions_list(meta, db, NULL, error);
    for (guint i = 0; names && i < names->len; i++) {
        TableName name = *(TableName *)names->pdata[i];
        Admission admission = ADMIT_NONE;
        if (!gate->admit_table(gate->data, &name, &admission, error))
            return false;
        if (admission != dropped)
            continue;
        definitions_write(meta, &(TrackedRecord){.name = name}, writes);
        kept_delete(meta, KEPT(KEPT_SHADOW, &name), writes);
    }
    return names != NULL;
}

bool handover_complete(Syncer *first, Syncer *second, const Gate *gate, MetaWrites *writes,
                       Cancel *cancel, bool *done, GError **error)
{
    g_auto(Hold) taker = {0};
    g_auto(Hold) giver = {0};
    *done = false;
    if (!hold_take(&taker, first, NULL, cancel, error) ||
        !hold_take(&giver, second, NULL, cancel, error))
        return false;
    const BinlogPoint *point = &taker.checkpoint.base;
    if (!stands_at(&taker.checkpoint, point) || !stands_at(&giver.checkpoint, point))
        return true;
    if (!drop_definitions(syncer_meta(first), taker.db, gate, ADMIT_ALL, writes, error) ||
        !drop_definitions(syncer_meta(second), taker.db, gate, ADMIT_NONE, writes, error))
        return false;
    secondary_state_move(syncer_meta(second), syncer_options(first)->source->source_id, writes);
    fault_point("handover-before-commit");
    *done = checkpoint_commit(&taker.checkpoint, NULL, NULL, writes, error);
    fault_point("handover-after-commit");
    return *done;
}
