#include "syncer/plan/plan.h"

#include "syncer/plan/compactor.h"
#include "syncer/plan/waves.h"
#include "target/write/cascades.h"
#include "target/write/keyless.h"
#include "target/write/regroup.h"

typedef struct {
    const Batch *batch;
    Plan *plan;
    GHashTable *shapes;  /* TargetTable to the first Binding seen */
    GHashTable *ordered; /* a set of TargetTable */
    GHashTable
        *as_is;  /* those of them that have a change which target/write/keyless.h does not take */
    bool serial; /* all of the batch takes the ordered path, in one lane */
    KeyHasher *hasher;
    const bool *is_late; /* as from waves_split */
    uint32_t *lane_of;   /* by transaction */
    GArray *key_updates; /* KeyUpdate, in source order */
    GHashTable *rekeyed; /* a set of TargetTable: those that have any */
    guint compacted;     /* how many changes went into the plan's rows */
} BatchPlanner;

static const Change *change_at(const BatchPlanner *planner, guint index)
{
    return &g_array_index(planner->batch->changes, Change, index);
}

static bool is_late(const BatchPlanner *planner, uint32_t transaction)
{
    return planner->is_late && planner->is_late[transaction];
}

/* A batch is far larger than the caches. */
PREFETCHER prefetch_changes_after(const BatchPlanner *planner, guint index)
{
    if (index + 2 * PREFETCH_STRIDE >= planner->batch->changes->len)
        return;
    const Change *far = change_at(planner, index + 2 * PREFETCH_STRIDE);
    const Change *near = change_at(planner, index + PREFETCH_STRIDE);
    __builtin_prefetch(far->before);
    __builtin_prefetch(far->after);
    if (!near->binding)
        return;
    binding_prefetch_values(near->binding, near->before);
    binding_prefetch_values(near->binding, near->after);
}

static void choose_paths(BatchPlanner *planner)
{
    const Binding *previous = NULL;
    for (guint i = 0; i < planner->batch->changes->len && !planner->serial; i++) {
        const Change *change = change_at(planner, i);
        const Binding *binding = change->binding;
        prefetch_changes_after(planner, i);
        if (!binding || binding->target->is_union) {
            planner->serial = true;
            break;
        }
        /* Which rows an overwrite displaces is unknown, so it is not compacted. */
        bool ordered = planner->batch->idempotent || !compactor_takes(change) ||
                       (binding->target->fk_group.group && !planner->is_late);
        bool is_early = !is_late(planner, change->transaction);
        if (binding != previous && is_early) {
            const Binding *first = g_hash_table_lookup(planner->shapes, binding->target);
            if (!first)
                g_hash_table_insert(planner->shapes, (gpointer)binding->target, (gpointer)binding);
            ordered |= first && first->shape != binding->shape;
            previous = binding;
        }
        if (ordered && is_early)
            g_hash_table_add(planner->ordered, (gpointer)binding->target);
        if (ordered && (planner->batch->idempotent || !keyless_takes(change)))
            g_hash_table_add(planner->as_is, (gpointer)binding->target);
    }
}

static bool is_ordered(const BatchPlanner *planner, const Change *change)
{
    return planner->serial || !change->binding || is_late(planner, change->transaction) ||
           (g_hash_table_size(planner->ordered) > 0 &&
            g_hash_table_contains(planner->ordered, change->binding->target));
}

static bool is_keyless(const BatchPlanner *planner, const Change *change)
{
    return !planner->serial && change->binding->keys->len == 0 &&
           !g_hash_table_contains(planner->as_is, change->binding->target);
}

static bool group_changes(BatchPlanner *planner, Grouping *grouping)
{
    guint count = planner->batch->changes->len;
    g_autoptr(Compactor) compactor =
        compactor_new(planner->plan->rows, planner->key_updates, grouping, planner->hasher, count);
    for (guint i = 0; i < count; i++) {
        const Change *change = change_at(planner, i);
        prefetch_changes_after(planner, i);
        if (is_late(planner, change->transaction))
            continue;
        planner->compacted += !is_ordered(planner, change);
        if (is_ordered(planner, change))
            grouping_touch(grouping, change->transaction,
                           grouping_key_of_table(change->binding->target));
        else if (!compactor_add(compactor, change))
            return false;
    }
    if (planner->is_late)
        waves_join_families(planner->batch, planner->is_late, planner->hasher, grouping);
    return true;
}

static LanePlan *lane_at(const BatchPlanner *planner, guint index)
{
    return &g_array_index(planner->plan->lanes, LanePlan, index);
}

static void add_lane(Plan *plan)
{
    LanePlan lane = {.transactions = ARRAY_OF(uint32_t),
                     .tables = ARRAY_OF(TableUse),
                     .repeatable = true,
                     .unprotected = g_ptr_array_new(),
                     .ordered = g_ptr_array_new(),
                     .keyless = g_ptr_array_new(),
                     .deletes = g_ptr_array_new(),
                     .key_updates = g_ptr_array_new(),
                     .inserts = g_ptr_array_new(),
                     .updates = g_ptr_array_new()};
    g_array_append_val(plan->lanes, lane);
}

/* Fills one lane after another: neighbouring transactions tend to touch neighbouring keys, and a
 * run of them is short to list in a progress row. */
static void assign_lanes(BatchPlanner *planner, Grouping *grouping, unsigned lanes)
{
    guint transactions = planner->batch->transactions->len;
    guint changes = planner->batch->changes->len;
    g_autofree uint32_t *weights = g_new0(uint32_t, transactions);
    for (guint i = 0; i < changes; i++)
        weights[grouping_find(grouping, change_at(planner, i)->transaction)]++;

    guint share = (changes + lanes - 1) / lanes;
    guint load = 0;
    for (uint32_t i = 0; i < transactions; i++) {
        if (is_late(planner, i))
            continue;
        uint32_t group = grouping_find(grouping, i);
        if (group == i && load >= share && planner->plan->lanes->len < lanes) {
            add_lane(planner->plan);
            load = 0;
        }
        load += weights[i];
        planner->lane_of[i] = group == i ? planner->plan->lanes->len - 1 : planner->lane_of[group];
        g_array_append_val(lane_at(planner, planner->lane_of[i])->transactions, i);
    }
}

static void add_second_wave(BatchPlanner *planner)
{
    Plan *plan = planner->plan;
    for (uint32_t i = 0; i < planner->batch->transactions->len; i++) {
        if (!is_late(planner, i))
            continue;
        if (!plan->has_second_wave)
            add_lane(plan);
        plan->has_second_wave = true;
        planner->lane_of[i] = plan->lanes->len - 1;
        g_array_append_val(lane_at(planner, planner->lane_of[i])->transactions, i);
    }
}

/* A row that the source deleted and inserted again can be updated instead, unless that would keep
 * the target's own columns, or another row may have held one of its key values meanwhile. */
static bool is_updated(const BatchPlanner *planner, const NetRow *row)
{
    const Binding *binding = row->binding;
    if (!row->original || !row->current || !row->reborn)
        return row->original && row->current;
    return !binding->has_extras && !g_hash_table_contains(planner->rekeyed, binding->target) &&
           binding_keys_equal(binding, row->original, row->current);
}

/* A row's last key update brings it all the way to its final state. */
static void place_key_updates(const BatchPlanner *planner)
{
    Plan *plan = planner->plan;
    guint count = planner->key_updates->len;
    g_autofree bool *ended = count ? g_new0(bool, plan->rows->len) : NULL;
    g_array_set_size(plan->key_updates, count);
    for (guint i = count; i > 0; i--) {
        const KeyUpdate *update = &g_array_index(planner->key_updates, KeyUpdate, i - 1);
        const NetRow *row = &g_array_index(plan->rows, NetRow, update->row);
        g_hash_table_add(planner->rekeyed, (gpointer)row->binding->target);
        if (!is_updated(planner, row))
            continue;
        NetRow *step = &g_array_index(plan->key_updates, NetRow, i - 1);
        *step = (NetRow){.binding = row->binding,
                         .current = ended[update->row] ? update->after : row->current,
                         .order = {i}};
        ended[update->row] = true;
        g_ptr_array_add(lane_at(planner, planner->lane_of[row->transaction])->key_updates, step);
    }
}

static void place_row(const BatchPlanner *planner, NetRow *row)
{
    LanePlan *lane = lane_at(planner, planner->lane_of[row->transaction]);
    const Binding *binding = row->binding;
    bool stays = is_updated(planner, row);
    if (stays && !row->rekeyed && !binding_rows_equal(binding, row->original, row->current)) {
        row->untouched = binding_untouched_bulk(binding, row->original, row->current);
        g_ptr_array_add(lane->updates, row);
    }
    if (!stays && row->original)
        g_ptr_array_add(lane->deletes, row);
    if (!stays && row->current)
        g_ptr_array_add(lane->inserts, row);
}

static int compare_rows(gconstpointer a, gconstpointer b)
{
    const NetRow *left = *(const NetRow *const *)a;
    const NetRow *right = *(const NetRow *const *)b;
    unsigned ranks[] = {left->binding->target->fk_group.rank,
                        right->binding->target->fk_group.rank};
    if (ranks[0] != ranks[1])
        return ranks[0] < ranks[1] ? -1 : 1;
    if (left->binding->target != right->binding->target)
        return left->binding->target->id < right->binding->target->id ? -1 : 1;
    if (left->untouched != right->untouched)
        return left->untouched < right->untouched ? -1 : 1;
    size_t part = left->order[0] == right->order[0] ? 1 : 0;
    return (left->order[part] > right->order[part]) - (left->order[part] < right->order[part]);
}

static int compare_tables(gconstpointer a, gconstpointer b)
{
    unsigned left = (*(const Change *const *)a)->binding->target->id;
    unsigned right = (*(const Change *const *)b)->binding->target->id;
    return (left > right) - (left < right);
}

PREFETCHER prefetch_rows_after(const GArray *rows, guint index)
{
    if (index + 2 * PREFETCH_STRIDE >= rows->len)
        return;
    const NetRow *far = &g_array_index(rows, NetRow, index + 2 * PREFETCH_STRIDE);
    const NetRow *near = &g_array_index(rows, NetRow, index + PREFETCH_STRIDE);
    __builtin_prefetch(far->original);
    __builtin_prefetch(far->current);
    binding_prefetch_values(near->binding, near->original);
    binding_prefetch_values(near->binding, near->current);
}

/* places maps a TargetTable to its index in the lane's tables, plus 1. */
static void note_table(LanePlan *lane, GHashTable *places, const Change *change, bool is_plain)
{
    const Binding *binding = change->binding;
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, binding->target));
    if (!place) {
        g_array_append_val(lane->tables, ((TableUse){.table = binding->target}));
        place = lane->tables->len;
        g_hash_table_insert(places, (gpointer)binding->target, GUINT_TO_POINTER(place));
    }
    TableUse *use = &g_array_index(lane->tables, TableUse, place - 1);
    /* A plain change does not depend on a new child, but may on one that has gone. */
    bool has_children = binding->target->children_digest != 0;
    if (change->before && !use->frees_keys &&
        (has_children || !is_plain || !change->foreign_key_checks))
        use->frees_keys = !change->after || binding->keys->len == 0 ||
                          !cells_equal(binding->indexed, change->before, change->after);
    lane->repeatable &= binding->has_identity && !change->partial;
}

static void list_tables(const BatchPlanner *planner)
{
    /* If one lane sends each change as it is, a new foreign key acts on it as on the source's. That
     * spares most small batches the search for one, which is slow on some servers. */
    bool is_plain = planner->plan->lanes->len == 1 && !planner->batch->idempotent &&
                    !planner->is_late && planner->compacted == planner->plan->rows->len;
    g_autoptr(GPtrArray) places = POINTERS_FREED_BY(g_hash_table_unref);
    while (places->len < planner->plan->lanes->len)
        g_ptr_array_add(places, g_hash_table_new(NULL, NULL));
    FOR_EACH_ELEMENT (const Change, change, planner->batch->changes) {
        uint32_t lane = planner->lane_of[change->transaction];
        if (change->binding)
            note_table(lane_at(planner, lane), g_ptr_array_index(places, lane), change, is_plain);
    }
}

static void fill_lanes(const BatchPlanner *planner)
{
    place_key_updates(planner);
    FOR_EACH_ELEMENT (const Change, change, planner->batch->changes) {
        const LanePlan *lane = lane_at(planner, planner->lane_of[change->transaction]);
        if (change->binding ? !change->binding->target->transactional : change->unprotected)
            g_ptr_array_add(lane->unprotected, (gpointer)change);
        else if (is_keyless(planner, change))
            g_ptr_array_add(lane->keyless, (gpointer)change);
        else if (is_ordered(planner, change))
            g_ptr_array_add(lane->ordered, (gpointer)change);
    }
    for (guint i = 0; i < planner->plan->rows->len; i++) {
        prefetch_rows_after(planner->plan->rows, i);
        place_row(planner, &g_array_index(planner->plan->rows, NetRow, i));
    }
    for (guint i = 0; i < planner->plan->lanes->len; i++) {
        if (!planner->serial && !planner->batch->idempotent)
            regroup(lane_at(planner, i)->ordered);
        g_ptr_array_sort(lane_at(planner, i)->keyless, compare_tables); /* which is stable */
        g_ptr_array_sort(lane_at(planner, i)->deletes, compare_rows);
        g_ptr_array_sort(lane_at(planner, i)->key_updates, compare_rows);
        g_ptr_array_sort(lane_at(planner, i)->inserts, compare_rows);
        g_ptr_array_sort(lane_at(planner, i)->updates, compare_rows);
    }
}

static void lane_plan_clear(LanePlan *lane)
{
    g_array_unref(lane->transactions);
    g_array_unref(lane->tables);
    g_ptr_array_unref(lane->key_updates);
    g_ptr_array_unref(lane->unprotected);
    g_ptr_array_unref(lane->ordered);
    g_ptr_array_unref(lane->keyless);
    g_ptr_array_unref(lane->deletes);
    g_ptr_array_unref(lane->inserts);
    g_ptr_array_unref(lane->updates);
}

Plan *plan_new(Batch *batch, unsigned max_lanes, unsigned changes_per_lane)
{
    cascades_settle_checks(batch->changes);
    Plan *plan = g_new0(Plan, 1);
    plan->lanes = ARRAY_CLEARED_BY(LanePlan, lane_plan_clear);
    plan->rows = g_array_sized_new(false, false, sizeof(NetRow), batch->changes->len);
    plan->key_updates = ARRAY_OF(NetRow);
    add_lane(plan);

    g_autoptr(GHashTable) shapes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) ordered = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) as_is = g_hash_table_new(NULL, NULL);
    g_autofree uint32_t *lane_of = g_new0(uint32_t, batch->transactions->len);
    g_autoptr(Grouping) grouping = grouping_new(batch->transactions->len);
    g_autoptr(GArray) key_updates = ARRAY_OF(KeyUpdate);
    g_autoptr(GHashTable) rekeyed = g_hash_table_new(NULL, NULL);
    g_autoptr(KeyHasher) hasher = key_hasher_new(batch);
    unsigned lanes = CLAMP(batch->changes->len / changes_per_lane, 1, max_lanes);
    g_autofree bool *late = lanes > 1 ? waves_split(batch, hasher) : NULL;
    BatchPlanner planner = {.batch = batch,
                            .hasher = hasher,
                            .is_late = late,
                            .plan = plan,
                            .shapes = shapes,
                            .ordered = ordered,
                            .as_is = as_is,
                            .serial = batch->row_by_row,
                            .lane_of = lane_of,
                            .key_updates = key_updates,
                            .rekeyed = rekeyed};
    choose_paths(&planner);
    if (!planner.serial && !group_changes(&planner, grouping)) {
        planner.serial = true;
        planner.is_late = NULL;
        g_array_set_size(plan->rows, 0);
        g_array_set_size(key_updates, 0);
    }
    assign_lanes(&planner, grouping, planner.serial ? 1 : lanes - (planner.is_late != NULL));
    add_second_wave(&planner);
    list_tables(&planner);
    fill_lanes(&planner);
    return plan;
}

void plan_free(Plan *plan)
{
    if (!plan)
        return;
    g_array_unref(plan->lanes);
    g_array_unref(plan->rows);
    g_array_unref(plan->key_updates);
    g_free(plan);
}
