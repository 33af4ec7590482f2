#include "syncer/catchup/handover.h"

#include "lib/base/fault.h"
#include "lib/db/quote.h"
#include "meta/progress/checkpoint.h"
#include "meta/progress/removal.h"
#include "meta/records/definitions.h"
#include "meta/records/kept.h"
#include "stream/events/point.h"
#include "syncer/online/online_ddl.h"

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

static bool hold_take(Hold *hold, const Syncer *syncer, const Claim *claim, Cancel *cancel,
                      GError **error)
{
    hold->db = meta_connect(syncer_options(syncer)->target, cancel, error);
    return hold->db &&
           checkpoint_claim(&hold->checkpoint, syncer_meta(syncer), hold->db, claim, error);
}

static bool hold_again(Hold *hold, const Syncer *syncer, Cancel *cancel, GError **error)
{
    Claim claim = {.ownership = syncer_options(syncer)->ownership,
                   .run_id = syncer_options(syncer)->run_id,
                   .generation = syncer_options(syncer)->generation,
                   .warnings = syncer_options(syncer)->warnings};
    return hold_take(hold, syncer, &claim, cancel, error);
}

void handover_forget(Syncer *second)
{
    ownership_reset(syncer_options(second)->ownership);
    ownership_set_started(syncer_options(second)->ownership, false);
}

bool handover_reset(Syncer *second, Cancel *cancel, GError **error)
{
    g_autofree char *stranger = g_uuid_string_random();
    handover_forget(second);
    g_auto(Hold) hold = {0};
    return hold_take(&hold, second,
                     &(Claim){.ownership = syncer_options(second)->ownership,
                              .run_id = stranger,
                              .remove_meta = true,
                              .generation = syncer_options(second)->generation,
                              .warnings = syncer_options(second)->warnings},
                     cancel, error);
}

/* Whether it has applied all before point and nothing after it. */
static bool stands_at(const Checkpoint *checkpoint, const BinlogPoint *point)
{
    return point_reached(&checkpoint->base, point) && point_reached(point, &checkpoint->base) &&
           applied_set_is_spent(checkpoint->carried, point);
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
    if (!hold_again(&taker, first, cancel, error) || !hold_again(&giver, second, cancel, error))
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
