#include "syncer/plan.h"

#include "lib/table/row_sql.h"
#include "syncer/compactor.h"
#include "syncer/regroup.h"

typedef struct {
    const Batch *batch;
    Plan *plan;
    GHashTable *shapes;  /* TargetTable to the first Binding seen */
    GHashTable *ordered; /* a set of TargetTable */
    bool serial;         /* all of the batch takes the ordered path, in one lane */
    uint32_t *lane_of;   /* by transaction */
} Planner;

static const Change *change_at(const Planner *planner, guint index)
{
    return &g_array_index(planner->batch->changes, Change, index);
}

static bool needs_order(const Change *change)
{
    const Binding *binding = change->binding;
    if (!binding->has_identity || binding->target->tie.group || !binding->target->transactional ||
        change->partial || change->may_be_gone)
        return true;
    if ((change->before && !row_sql_has_identity(binding, change->before)) ||
        (change->after && binding_row_has_enum_error(binding, change->after)))
        return true;
    /* Moving a key by delete and insert would lose the columns that only the target has. */
    return binding->has_extras && change->before && change->after &&
           !binding_keys_equal(binding, change->before, change->after);
}

static void choose_paths(Planner *planner)
{
    const Binding *previous = NULL;
    for (guint i = 0; i < planner->batch->changes->len && !planner->serial; i++) {
        const Change *change = change_at(planner, i);
        const Binding *binding = change->binding;
        if (i + 2 * PREFETCH_STRIDE < planner->batch->changes->len)
            __builtin_prefetch(change[2 * PREFETCH_STRIDE].before);
        if (!binding) {
            planner->serial = true;
            break;
        }
        /* Which rows an overwrite displaces is unknown, so it is not compacted. */
        bool ordered = planner->batch->idempotent || needs_order(change);
        if (binding != previous) {
            const Binding *first = g_hash_table_lookup(planner->shapes, binding->target);
            if (!first)
                g_hash_table_insert(planner->shapes, (gpointer)binding->target, (gpointer)binding);
            ordered |= first && first->shape != binding->shape;
            previous = binding;
        }
        if (ordered)
            g_hash_table_add(planner->ordered, (gpointer)binding->target);
    }
}

static bool is_ordered(const Planner *planner, const Change *change)
{
    return planner->serial || !change->binding ||
           (g_hash_table_size(planner->ordered) > 0 &&
            g_hash_table_contains(planner->ordered, change->binding->target));
}

/* A batch is far larger than the caches. */
PREFETCHER prefetch_changes_after(const Planner *planner, guint index)
{
    if (index + 2 * PREFETCH_STRIDE >= planner->batch->changes->len)
        return;
    const Change *far = change_at(planner, index + 2 * PREFETCH_STRIDE);
    const Change *near = change_at(planner, index + PREFETCH_STRIDE);
    __builtin_prefetch(far->before);
    __builtin_prefetch(far->after);
    binding_prefetch_values(near->binding, near->before);
    binding_prefetch_values(near->binding, near->after);
}

static bool group_changes(Planner *planner, Grouping *grouping)
{
    guint count = planner->batch->changes->len;
    g_autoptr(Compactor) compactor = compactor_new(planner->plan->rows, grouping, count);
    for (guint i = 0; i < count; i++) {
        const Change *change = change_at(planner, i);
        const TargetTable *table = change->binding->target;
        prefetch_changes_after(planner, i);
        if (is_ordered(planner, change))
            grouping_touch(grouping, change->transaction,
                           table->tie.group ? (uint64_t)table->tie.group * 2
                                            : (uint64_t)table->id * 2 + 1);
        else if (!compactor_add(compactor, change))
            return false;
    }
    return true;
}

static LanePlan *lane_at(const Planner *planner, guint index)
{
    return &g_array_index(planner->plan->lanes, LanePlan, index);
}

static void add_lane(Plan *plan)
{
    LanePlan lane = {g_array_new(false, false, sizeof(uint32_t)),
                     g_ptr_array_new(),
                     g_ptr_array_new(),
                     g_ptr_array_new(),
                     g_ptr_array_new(),
                     g_ptr_array_new()};
    g_array_append_val(plan->lanes, lane);
}

/* Fills one lane after another: neighbouring transactions tend to touch neighbouring keys, and a
 * run of them is short to list in a progress row. */
static void assign_lanes(Planner *planner, Grouping *grouping, unsigned lanes)
{
    guint transactions = planner->batch->transactions->len;
    guint changes = planner->batch->changes->len;
    g_autofree uint32_t *weights = g_new0(uint32_t, transactions);
    for (guint i = 0; i < changes; i++)
        weights[grouping_find(grouping, change_at(planner, i)->transaction)]++;

    guint share = (changes + lanes - 1) / lanes;
    guint load = 0;
    for (uint32_t i = 0; i < transactions; i++) {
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

static void place_row(const Planner *planner, NetRow *row)
{
    LanePlan *lane = lane_at(planner, planner->lane_of[row->transaction]);
    const Binding *binding = row->binding;
    bool stays = row->original && row->current && !(row->reborn && binding->has_extras) &&
                 binding_keys_equal(binding, row->original, row->current);
    if (stays && !binding_rows_equal(binding, row->original, row->current)) {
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
    if (left->binding->target != right->binding->target)
        return left->binding->target->id < right->binding->target->id ? -1 : 1;
    if (left->untouched != right->untouched)
        return left->untouched < right->untouched ? -1 : 1;
    size_t part = left->order[0] == right->order[0] ? 1 : 0;
    return (left->order[part] > right->order[part]) - (left->order[part] < right->order[part]);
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

static void fill_lanes(const Planner *planner)
{
    for (guint i = 0; i < planner->batch->changes->len; i++) {
        const Change *change = change_at(planner, i);
        const LanePlan *lane = lane_at(planner, planner->lane_of[change->transaction]);
        if (change->binding ? !change->binding->target->transactional : change->unprotected)
            g_ptr_array_add(lane->unprotected, (gpointer)change);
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
        g_ptr_array_sort(lane_at(planner, i)->deletes, compare_rows);
        g_ptr_array_sort(lane_at(planner, i)->inserts, compare_rows);
        g_ptr_array_sort(lane_at(planner, i)->updates, compare_rows);
    }
}

static void lane_plan_clear(LanePlan *lane)
{
    g_array_unref(lane->transactions);
    g_ptr_array_unref(lane->unprotected);
    g_ptr_array_unref(lane->ordered);
    g_ptr_array_unref(lane->deletes);
    g_ptr_array_unref(lane->inserts);
    g_ptr_array_unref(lane->updates);
}

Plan *plan_new(const Batch *batch, unsigned max_lanes, unsigned changes_per_lane)
{
    Plan *plan = g_new0(Plan, 1);
    plan->lanes = g_array_new(false, false, sizeof(LanePlan));
    g_array_set_clear_func(plan->lanes, (GDestroyNotify)lane_plan_clear);
    plan->rows = g_array_sized_new(false, false, sizeof(NetRow), batch->changes->len);
    add_lane(plan);

    g_autoptr(GHashTable) shapes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) ordered = g_hash_table_new(NULL, NULL);
    g_autofree uint32_t *lane_of = g_new0(uint32_t, batch->transactions->len);
    g_autoptr(Grouping) grouping = grouping_new(batch->transactions->len);
    Planner planner = {batch, plan, shapes, ordered, batch->row_by_row, lane_of};
    choose_paths(&planner);
    if (!planner.serial && !group_changes(&planner, grouping)) {
        planner.serial = true;
        g_array_set_size(plan->rows, 0);
    }
    unsigned lanes = CLAMP(batch->changes->len / changes_per_lane, 1, max_lanes);
    assign_lanes(&planner, grouping, planner.serial ? 1 : lanes);
    fill_lanes(&planner);
    return plan;
}

void plan_free(Plan *plan)
{
    if (!plan)
        return;
    g_array_unref(plan->lanes);
    g_array_unref(plan->rows);
    g_free(plan);
}
