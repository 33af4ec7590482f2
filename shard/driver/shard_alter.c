/* ALTER TABLE, CREATE INDEX and DROP INDEX of a shard, whether run on it or on its shadow. */
#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/rpc/message.h"
#include "shard/driver/shard_ddl.h"
#include "shard/model/change.h"
#include "shard/model/features.h"

static Alteration *alteration_for(ShardDdl *ddl, const TableName *name)
{
    for (guint i = 0; i < ddl->alterations->len; i++)
        if (table_name_equal(&((Alteration *)ddl->alterations->pdata[i])->name, name))
            return ddl->alterations->pdata[i];
    g_auto(TableName) target = {0};
    bool merged = false;
    if (!shard_ddl_find(ddl, name, &target, &merged))
        return NULL;
    Alteration *alteration = arena_array(ddl->arena, Alteration, 1);
    table_name_set(&alteration->name, name->schema, name->table);
    table_name_set(&alteration->target, target.schema, target.table);
    alteration->merged = merged;
    alteration->steps = g_ptr_array_new();
    g_ptr_array_add(ddl->alterations, alteration);
    return alteration;
}

static GArray *features_of_text(const char *definition)
{
    g_autoptr(TableDef) def = *definition ? table_def_parse(definition, false, NULL) : NULL;
    return features_of(def);
}

static bool refuse_other_change(const Sharding *sharding, const Alteration *alteration,
                                const Pb__ShardRound *round, GError **error)
{
    const char *task = sharding->sync->options->task->name;
    g_autofree char *shard =
        group_shard_label(sharding->source, alteration->name.schema, alteration->name.table);
    g_autofree char *ran = change_format(alteration->change);
    g_autofree char *awaited = change_format(round->change);
    g_autofree char *lock = group_lock_id(task, &alteration->target);
    g_autofree char *quoted = g_shell_quote(lock);
    error_report(error, ERROR_SHARD_CONFLICT,
                 "detect inconsistent DDL sequence from source: %s ran %s, but %s ran %s", shard,
                 ran, round->opener, awaited);
    return error_set_hint(
        error,
        "skip this statement if the target is not to have it, or replace it by the other if it "
        "does the same. To have the other run now and this one next:\nunlock-ddl-lock %s",
        quoted);
}

/* Looks at the group as it is; the step itself is checked again under the lock. */
static bool check(Sharding *sharding, const Group *group, Alteration *alteration, GError **error)
{
    const Pb__Shard *shard = group_find_shard(group, sharding->source, &alteration->name);
    const TaskConfig *task = sharding->sync->options->task;
    bool needs_all = !sharding->optimistic;
    if (sharding->optimistic &&
        !optimistic_classify(alteration->change, alteration->before, &needs_all, error))
        return false;
    alteration->own = !needs_all;
    if (!alteration->merged || !needs_all)
        return true;
    if (sharding->optimistic && task->strict_optimistic) {
        g_autofree char *text = change_format(alteration->change);
        return error_set(error, ERROR_SHARD_CONFLICT,
                         "%s has no form that shards before and after it can share, and "
                         "strict-optimistic-shard-mode is on",
                         text);
    }
    g_autoptr(GArray) before = features_of_text(alteration->before);
    const Pb__ShardRound *round =
        shard ? group_find_conflict(group, shard, &(ShardEvent){.before = before},
                                    alteration->change->meaning)
              : NULL;
    if (!round)
        return true;
    if (!alteration->op || !change_is_made_by(round->change->meaning, alteration->op))
        return refuse_other_change(sharding, alteration, round, error);
    alteration->change = message_copy(group->arena, round->change);
    return true;
}

static bool read_before(ShardDdl *ddl, const Group *group, Alteration *alteration, GError **error)
{
    Sharding *sharding = ddl->sharding;
    SchemaTracker *tracker = sharding->sync->scope.tracker;
    const Pb__Shard *shard = group_find_shard(group, sharding->source, &alteration->name);
    if (!schema_tracker_record(tracker, &alteration->name).text && shard && *shard->definition)
        schema_tracker_restore(tracker,
                               &(TrackedRecord){alteration->name, shard->definition, true});
    if (!schema_tracker_adopt(tracker, &alteration->name, error) ||
        !sync_save_definitions(sharding->sync, error))
        return false;
    alteration->before =
        message_string(ddl->arena, schema_tracker_record(tracker, &alteration->name).text);
    return true;
}

static bool prepare(ShardDdl *ddl, Alteration *alteration, const Operator *op, GError **error)
{
    Sharding *sharding = ddl->sharding;
    const WatchedGroup *watch = sharding_load_group(sharding, &alteration->target, error);
    if (!watch || !read_before(ddl, watch->group, alteration, error))
        return false;
    alteration->change = change_new(ddl->arena, alteration->steps, sharding->sync->scope.rules,
                                    &alteration->target, error);
    if (!alteration->change)
        return false;
    const Pb__ShardChange *own = alteration->change;
    g_autoptr(GError) cause = NULL;
    if (!*own->meaning || !check(sharding, watch->group, alteration, &cause)) {
        alteration->overruled = true;
        return !cause || op || !alteration->merged || error_move(error, &cause);
    }
    if (alteration->change != own) {
        /* The operator has said that the two are the same, which is all that it does. */
        alteration->change = message_copy(ddl->arena, alteration->change);
        alteration->op = NULL;
    } else if (op && !alteration->op) {
        alteration->overruled = true;
    }
    return true;
}

bool shard_alter_divert(ShardDdl *ddl, Operator **op, GError **error)
{
    GPtrArray *steps = ddl->plan->steps;
    FOR_EACH (DdlStep, step, steps) {
        Alteration *alteration = ddl_step_alters(step) ? alteration_for(ddl, &step->subject) : NULL;
        if (alteration)
            g_ptr_array_add(alteration->steps, step);
    }
    bool taken = false;
    FOR_EACH (Alteration, alteration, ddl->alterations) {
        if (alteration->merged && alteration->steps->len == steps->len)
            alteration->op = *op;
        if (!prepare(ddl, alteration, *op, error))
            return false;
        taken |= alteration->merged && !alteration->overruled;
    }
    FOR_EACH (const Alteration, alteration, ddl->alterations) {
        for (guint k = 0; alteration->merged && k < alteration->steps->len; k++)
            g_ptr_array_remove(steps, alteration->steps->pdata[k]);
    }
    if (taken && *op && (*op)->action != OPERATOR_INJECT)
        g_array_set_size(ddl->plan->resyncs, 0);
    if (taken)
        *op = NULL;
    return true;
}

/* Most shards of a series find nothing left for the target to do, and so never stop flowing. */
static bool try_without_parking(Sharding *sharding, Group *group, const Pb__Shard *shard,
                                const Alteration *alteration, bool *done, GError **error)
{
    if (alteration->op || *group->head->busy_source || group_has_arrived(group, shard) ||
        group_first_range(group, shard->lineage))
        return true;
    g_autofree char *label = group_shard_label(shard->source, shard->schema, shard->table);
    return sharding_accept_if_idle(sharding, group, alteration->change,
                                   (OwnChange){shard->lineage, label, alteration->before, NULL},
                                   done, error);
}

static bool close_own(Sharding *sharding, Group *group, Pb__Shard *shard,
                      const Alteration *alteration, const ShardEvent *event, GError **error)
{
    bool done = !alteration->merged;
    shard->altered = true;
    shard->definition = message_string(group->arena, alteration->before);
    if (!done && !try_without_parking(sharding, group, shard, alteration, &done, error))
        return false;
    if (done) {
        group_redefine(group, shard, event);
        return true;
    }
    change_set_operator(group->arena, alteration->change, alteration->op);
    group_queue(group, shard, event, alteration->change);
    return true;
}

static bool close_round(Sharding *sharding, Group *group, Pb__Shard *shard,
                        const Alteration *alteration, const ShardEvent *event, GError **error)
{
    const Pb__ShardChange *change = alteration->change;
    const Pb__ShardRound *other = group_find_conflict(group, shard, event, change->meaning);
    if (other)
        return refuse_other_change(sharding, alteration, other, error);
    Pb__ShardRound *round = group_arrive(group, shard, event, change);
    Pb__ShardDeferredRange *range = group_open_range(group, shard->lineage);
    if (range && range->arrival)
        range->previous = message_string(group->arena, alteration->before);
    if (round && alteration->op)
        change_set_operator(group->arena, round->change, alteration->op);
    const char *task = sharding->sync->options->task->name;
    g_autofree char *label = group_shard_label(shard->source, shard->schema, shard->table);
    g_autofree char *lock = group_lock_id(task, &group->target);
    g_autofree char *text = change_format(change);
    log_info("task %s: %s %s %s with %s", task, label,
             group_has_arrived(group, shard) ? "is parked at" : "has come late to", lock, text);
    return true;
}

bool shard_alter_close(ShardDdl *ddl, const Alteration *alteration, Pb__Shard *shard,
                       const ShardEvent *event, GError **error)
{
    Sharding *sharding = ddl->sharding;
    Group *group = sharding_edit(sharding, &alteration->target, error);
    if (!group)
        return false;
    g_autoptr(GArray) before = features_of_text(alteration->before);
    ShardEvent altered = *event;
    altered.before = before;
    if (alteration->overruled)
        group_redefine(group, shard, &altered);
    else if (alteration->own)
        return close_own(sharding, group, shard, alteration, &altered, error);
    else if (alteration->merged)
        return close_round(sharding, group, shard, alteration, &altered, error);
    else
        group_note_change(group, shard, &altered, alteration->change->meaning);
    return true;
}
