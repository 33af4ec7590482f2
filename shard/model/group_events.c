#include "lib/rpc/message.h"
#include "shard/model/features.h"
#include "shard/model/group.h"

enum {
    KEPT_WARNINGS = 20
};

static char *keep(Group *group, const char *text)
{
    return message_string(group->arena, text);
}

/* Rounds below this version await nobody. */
static uint64_t settled_version(const Group *group)
{
    const Pb__ShardRound *lock = group_lock(group);
    return group->head->done + (lock && lock->released);
}

static uint64_t oldest_version(const Group *group)
{
    return group->rounds->len ? ((const Pb__ShardRound *)group->rounds->pdata[0])->version
                              : group->head->done;
}

/* Above zero if the definition shows more of the round's work than it lacks. */
static int score_round(const Pb__ShardRound *round, const GArray *features)
{
    int score = 0;
    for (size_t i = 0; i < round->n_added; i++)
        score += features_have(features, round->added[i]) ? 1 : -1;
    for (size_t i = 0; i < round->n_removed; i++)
        score += features_have(features, round->removed[i]) ? -1 : 1;
    return score;
}

static bool leaves_no_trace(const Pb__ShardRound *round)
{
    return round && round->n_added == 0 && round->n_removed == 0;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b);
}

/* The version whose definition is most like this one; of equals, the nearest to likely. */
static uint64_t infer_version(const Group *group, const GArray *features, uint64_t likely)
{
    uint64_t best = oldest_version(group);
    int best_score = 0;
    int score = 0;
    FOR_EACH (const Pb__ShardRound, round, group->rounds) {
        score += features ? score_round(round, features) : 0;
        if (score > best_score || (score == best_score &&
                                   distance(round->version + 1, likely) < distance(best, likely))) {
            best = round->version + 1;
            best_score = score;
        }
    }
    return best;
}

/* The version of the source's other shards, which a new one tends to resemble. */
static uint64_t likely_version(const Group *group, const Pb__Shard *shard)
{
    uint64_t lowest = UINT64_MAX;
    FOR_EACH (const Pb__Shard, other, group->shards)
        if (other != shard && g_str_equal(other->source, shard->source))
            lowest = MIN(lowest, other->surely);
    return lowest == UINT64_MAX ? group->head->done : lowest;
}

static Pb__Shard *add_shard(Group *group, const char *source, const TableName *name)
{
    Pb__Shard *shard = message_new(group->arena, &pb__shard__descriptor);
    shard->source = keep(group, source);
    shard->schema = keep(group, name->schema);
    shard->table = keep(group, name->table);
    shard->lineage = ++group->head->counter;
    shard->version = shard->surely = group->head->done;
    g_ptr_array_add(group->shards, shard);
    return shard;
}

Pb__Shard *group_list(Group *group, const char *source, const TableName *name)
{
    Pb__Shard *shard = group_find_shard(group, source, name);
    return shard ? shard : add_shard(group, source, name);
}

/* Returns whether the shard was parked. */
static bool end_range(Group *group, const Pb__Shard *shard, const ShardEvent *event)
{
    Pb__ShardDeferredRange *open = group_open_range(group, shard->lineage);
    if (open)
        open->closed = message_copy(group->arena, event->mark);
    return open != NULL;
}

static Pb__ShardDeferredRange *open_range(Group *group, const Pb__Shard *shard,
                                          const ShardEvent *event)
{
    Pb__ShardDeferredRange *range =
        message_new(group->arena, &pb__shard_deferred_range__descriptor);
    range->id = ++group->head->counter;
    range->source = shard->source;
    range->schema = keep(group, event->name->schema);
    range->table = keep(group, event->name->table);
    range->lineage = shard->lineage;
    range->version = shard->version;
    range->start = message_copy(group->arena, event->start);
    range->opened = message_copy(group->arena, event->mark);
    range->position = keep(group, event->position);
    range->definition = keep(group, event->definition);
    range->unconfirmed = event->unconfirmed;
    range->previous = shard->definition;
    g_ptr_array_add(group->ranges, range);
    return range;
}

static void take_name_and_definition(Group *group, Pb__Shard *shard, const ShardEvent *event)
{
    Pb__Shard *namesake = group_find_shard(group, shard->source, event->name);
    shard->listed = namesake && namesake->listed;
    shard->n_features = 0;
    if (namesake && namesake != shard)
        group_drop(group, namesake, event, false);
    shard->schema = keep(group, event->name->schema);
    shard->table = keep(group, event->name->table);
    if (event->optimistic && event->definition)
        shard->definition = keep(group, event->definition);
}

/* Returns the range that the shard's next rows are in, or NULL if they flow. */
static Pb__ShardDeferredRange *move_on(Group *group, Pb__Shard *shard, const ShardEvent *event,
                                       bool park)
{
    park |= end_range(group, shard, event) || shard->version > group->head->done;
    Pb__ShardDeferredRange *range = park ? open_range(group, shard, event) : NULL;
    take_name_and_definition(group, shard, event);
    return range;
}

void group_redefine(Group *group, Pb__Shard *shard, const ShardEvent *event)
{
    move_on(group, shard, event, false);
}

bool group_correct(Group *group, const char *source, const TableName *name, const char *definition)
{
    FOR_EACH (Pb__ShardDeferredRange, range, group->ranges) {
        if (!g_str_equal(range->source, source) ||
            !table_name_equal(&(TableName){range->schema, range->table}, name))
            continue;
        range->definition = keep(group, definition);
        range->unconfirmed = false;
        if (range->closed)
            return true;
    }
    Pb__Shard *shard = group_find_shard(group, source, name);
    if (shard && *shard->definition)
        shard->definition = keep(group, definition);
    return false;
}

/* Whether rows that came before a new shard's, and may share keys with them, are still to come. */
static bool is_catching_up(const Group *group, const Pb__Shard *shard)
{
    FOR_EACH (const Pb__ShardDeferredRange, range, group->ranges)
        if (range->version <= shard->version && g_str_equal(range->source, shard->source))
            return true;
    return false;
}

static void keep_features(Group *group, const GArray *features, uint64_t **values, size_t *count)
{
    *count = features->len;
    *values = arena_array(group->arena, uint64_t, features->len);
    for (guint i = 0; i < features->len; i++)
        (*values)[i] = g_array_index(features, uint64_t, i);
}

void group_create(Group *group, const ShardEvent *event, const Pb__Shard *model)
{
    Pb__Shard *listed = group_find_shard(group, event->source, event->name);
    if (listed)
        group_drop(group, listed, event, false);
    Pb__Shard *shard = add_shard(group, event->source, event->name);
    shard->listed = listed && listed->listed;
    if (model) {
        shard->placed = model->placed;
        shard->version = model->version;
        shard->surely = model->surely;
    } else if (event->after) {
        shard->placed = true;
        shard->version = shard->surely =
            infer_version(group, event->after, likely_version(group, shard));
        while (leaves_no_trace(group_round(group, shard->version)))
            shard->version++;
    }
    take_name_and_definition(group, shard, event);
    if (event->after && !event->unconfirmed)
        keep_features(group, event->after, &shard->features, &shard->n_features);
    if (shard->version > group->head->done || is_catching_up(group, shard))
        open_range(group, shard, event)->previous = "";
}

void group_drop(Group *group, Pb__Shard *shard, const ShardEvent *event, bool comes_back)
{
    end_range(group, shard, event);
    g_ptr_array_remove(group->shards, shard);
    if (comes_back)
        add_shard(group, shard->source, &(TableName){shard->schema, shard->table})->listed = true;
}

Pb__ShardLoss *group_note_loss(Group *group, const char *source)
{
    Pb__ShardLoss *loss = NULL;
    for (guint i = 0; i < group->losses->len && !loss; i++)
        if (g_str_equal(((Pb__ShardLoss *)group->losses->pdata[i])->source, source))
            loss = group->losses->pdata[i];
    if (!loss) {
        loss = message_new(group->arena, &pb__shard_loss__descriptor);
        loss->source = keep(group, source);
        g_ptr_array_add(group->losses, loss);
    }
    return loss;
}

/* The ledger sees a change only in a record's own fields, so each array is made anew. */
static void *grown(Group *group, const void *array, size_t count, size_t size)
{
    void *copy = arena_alloc0(group->arena, (count + 1) * size);
    return count ? memcpy(copy, array, count * size) : copy;
}

void group_warn(Group *group, const char *source, const char *kind, const char *warning)
{
    Pb__ShardLoss *loss = group_note_loss(group, source);
    if (loss->n_warnings < KEPT_WARNINGS) {
        loss->warnings = grown(group, loss->warnings, loss->n_warnings, sizeof(char *));
        loss->warnings[loss->n_warnings++] = keep(group, warning);
        return;
    }
    loss->overflows = grown(group, loss->overflows, loss->n_overflows, sizeof(void *));
    size_t at = 0;
    while (at < loss->n_overflows && !g_str_equal(loss->overflows[at]->kind, kind))
        at++;
    Pb__ShardOverflow *overflow = message_new(group->arena, &pb__shard_overflow__descriptor);
    overflow->kind = keep(group, kind);
    overflow->latest = keep(group, warning);
    overflow->count = (at < loss->n_overflows ? loss->overflows[at]->count : 0) + 1;
    loss->overflows[at] = overflow;
    loss->n_overflows = MAX(loss->n_overflows, at + 1);
}

static bool means(const Pb__ShardRound *round, const char *meaning)
{
    return round && g_str_equal(round->change->meaning, meaning);
}

/* The version of the round that the shard's statement belongs to. A shard that was left behind may
 * repeat any round that it has missed, or none. */
static uint64_t version_for(const Group *group, const Pb__Shard *shard, const ShardEvent *event,
                            const char *meaning)
{
    uint64_t version = shard->placed ? shard->surely : shard->version;
    if (!shard->placed)
        version = MIN(version, infer_version(group, event->before, version));
    uint64_t next = MAX(shard->version, settled_version(group));
    for (version = MAX(version, oldest_version(group)); version < next; version++)
        if (means(group_round(group, version), meaning) && !group_round(group, version)->skipped)
            return version;
    return next;
}

const Pb__ShardRound *group_find_conflict(const Group *group, const Pb__Shard *shard,
                                          const ShardEvent *event, const char *meaning)
{
    const Pb__ShardRound *round = group_round(group, version_for(group, shard, event, meaning));
    return means(round, meaning) ? NULL : round;
}

static void set_features(Group *group, const GArray *a, const GArray *b, uint64_t **values,
                         size_t *count)
{
    g_autoptr(GArray) rest = features_minus(a, b);
    keep_features(group, rest, values, count);
}

static Pb__ShardRound *open_round(Group *group, uint64_t version, const Pb__Shard *shard,
                                  const ShardEvent *event, const Pb__ShardChange *change)
{
    Pb__ShardRound *round = message_new(group->arena, &pb__shard_round__descriptor);
    g_autofree char *opener = group_shard_label(shard->source, shard->schema, shard->table);
    round->version = version;
    round->change = message_copy(group->arena, change);
    round->opener = keep(group, opener);
    round->opened_ms = event->now_ms;
    if (event->before && event->after) {
        set_features(group, event->after, event->before, &round->added, &round->n_added);
        set_features(group, event->before, event->after, &round->removed, &round->n_removed);
    }
    g_ptr_array_add(group->rounds, round);
    return round;
}

static bool was_created_after(const Pb__Shard *shard, const Pb__ShardRound *round)
{
    if (shard->n_features == 0 || leaves_no_trace(round))
        return false;
    g_autoptr(GArray) features = ARRAY_OF(uint64_t);
    g_array_append_vals(features, shard->features, (guint)shard->n_features);
    return score_round(round, features) == (int)(round->n_added + round->n_removed);
}

/* Whether the shard has made the round's change before, when it was skipped. That counts once. */
static bool take_skipped(Group *group, Pb__Shard *shard, const Pb__ShardRound *round)
{
    for (size_t i = 0; i < shard->n_skipped; i++) {
        if (!means(group_round(group, shard->skipped[i]), round->change->meaning))
            continue;
        shard->skipped = grown(group, shard->skipped, shard->n_skipped, sizeof(uint64_t));
        shard->skipped[i] = shard->skipped[--shard->n_skipped];
        return true;
    }
    return false;
}

/* A shard that has the change already would be awaited for ever. Rows that flow go on flowing. */
static void excuse_shards(Group *group, const Pb__ShardRound *round, const Pb__Shard *opener)
{
    FOR_EACH (Pb__Shard, shard, group->shards) {
        if (shard == opener || shard->version != round->version ||
            !(take_skipped(group, shard, round) || was_created_after(shard, round)))
            continue;
        shard->version++;
        Pb__ShardDeferredRange *open = group_open_range(group, shard->lineage);
        if (open && open->version > group->head->done && shard->n_features > 0)
            open->version = shard->version;
    }
}

void group_skip_for_arrived(Group *group)
{
    Pb__ShardRound *lock = group_lock(group);
    for (guint i = 0; i < group->shards->len && !lock->skipped; i++) {
        Pb__Shard *shard = group->shards->pdata[i];
        if (!group_has_arrived(group, shard))
            continue;
        shard->skipped = grown(group, shard->skipped, shard->n_skipped, sizeof(uint64_t));
        shard->skipped[shard->n_skipped++] = lock->version;
    }
    lock->skipped = true;
}

Pb__ShardRound *group_arrive(Group *group, Pb__Shard *shard, const ShardEvent *event,
                             const Pb__ShardChange *change)
{
    uint64_t version = version_for(group, shard, event, change->meaning);
    Pb__ShardRound *round = group_round(group, version);
    if (!round) {
        round = open_round(group, version, shard, event, change);
        excuse_shards(group, round, shard);
    }
    shard->version = shard->placed ? MAX(shard->version, version + 1) : version + 1;
    shard->surely = version + 1;
    shard->placed = true;
    Pb__ShardDeferredRange *range = move_on(group, shard, event, false);
    if (range)
        range->arrival = range->version == version + 1;
    return version >= group->head->done && !round->begun ? round : NULL;
}

void group_note_change(Group *group, Pb__Shard *shard, const ShardEvent *event, const char *meaning)
{
    Pb__ShardChange change = PB__SHARD_CHANGE__INIT;
    change.meaning = (char *)meaning;
    open_round(group, group->head->done, shard, event, &change);
    shard->version = shard->surely = ++group->head->done;
    shard->placed = true;
    take_name_and_definition(group, shard, event);
}

void group_queue(Group *group, Pb__Shard *shard, const ShardEvent *event,
                 const Pb__ShardChange *change)
{
    /* A new shard may be parked by this very event. */
    Pb__ShardDeferredRange *range = group_open_range(group, shard->lineage);
    if (range && !*range->previous && g_strcmp0(range->position, event->position) == 0)
        range->previous = shard->definition;
    else
        range = move_on(group, shard, event, true);
    range->change = message_copy(group->arena, change);
}

void group_hold(Group *group, const Pb__Shard *shard, const ShardEvent *event)
{
    Pb__ShardDeferredRange *range = open_range(group, shard, event);
    range->version = MIN(range->version, group->head->done);
    range->held = true;
}
