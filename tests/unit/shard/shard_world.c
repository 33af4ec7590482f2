#include "tests/unit/shard/shard_world.h"

#include "lib/rpc/message.h"
#include "shard/model/group.h"
#include "tests/unit/shard/shard_target.h"

enum {
    FAULTY_STEPS = 1500,
    MAX_STEPS = 20000,
};

static char *const SOURCE_IDS[MAX_SOURCES] = {"a", "b", "c"};

typedef struct {
    unsigned number;
    char *id;
    /* On the target. */
    unsigned checkpoint;
    const char *catchup; /* which has applied all before pass_checkpoint */
    unsigned pass_checkpoint;
    const char *intent; /* the ID of the last change that was sent */
    bool statement_runs;
    /* In memory. */
    unsigned position;
    Group *seen;
    Group *catchup_round; /* as it was when the present catch-up round began */
    unsigned catchup_round_end;
    const char *job; /* the ID of the change that it has begun */
} Source;

typedef struct {
    GRand *random;
    Arena *arena; /* of every copy of the group */
    GPtrArray *copies;
    Script script;
    Target target;
    Group *stored;
    Source sources[MAX_SOURCES];
    unsigned fault_percent;
    bool has_user;
    unsigned next_id;
    Flaw flaw;
    Tally *tally;
} World;

/* The store */

static void *copy_record(World *world, const void *record)
{
    size_t size = record ? ((const ProtobufCMessage *)record)->descriptor->sizeof_message : 0;
    return record ? memcpy(arena_alloc(world->arena, size), record, size) : NULL;
}

/* Backwards, as the store promises no order. */
static GPtrArray *copy_records(World *world, const GPtrArray *records)
{
    GPtrArray *copy = g_ptr_array_sized_new(records->len);
    for (guint i = records->len; i > 0; i--)
        g_ptr_array_add(copy, copy_record(world, records->pdata[i - 1]));
    g_ptr_array_add(world->copies, copy);
    return copy;
}

static Group *load(World *world)
{
    const Group *stored = world->stored;
    Group *group = arena_array(world->arena, Group, 1);
    *group = (Group){.arena = world->arena,
                     .target = stored->target,
                     .head = copy_record(world, stored->head),
                     .rounds = copy_records(world, stored->rounds),
                     .shards = copy_records(world, stored->shards),
                     .ranges = copy_records(world, stored->ranges),
                     .losses = copy_records(world, stored->losses),
                     .notes = copy_records(world, stored->notes)};
    for (guint i = 0; i < group->rounds->len; i++) {
        Pb__ShardRound *round = group->rounds->pdata[i];
        round->change = copy_record(world, round->change);
    }
    for (guint i = 0; i < group->ranges->len; i++) {
        Pb__ShardDeferredRange *range = group->ranges->pdata[i];
        range->change = copy_record(world, range->change);
    }
    group_tidy(group);
    return group;
}

static void save(World *world, Group *group)
{
    group_tidy(group);

    world->stored = group;
}

static bool meets_fault(World *world)
{
    return pick(world->random, 100) < world->fault_percent;
}

static void crash(World *world, Source *source)
{
    world->tally->crashes++;
    source->position = source->checkpoint;
    source->seen = world->stored;
    source->catchup_round = NULL;
    source->job = NULL;
}

/* With the stream's position, if with_position. False if the source has crashed instead of learning
 * the outcome. */
static bool commit(World *world, Source *source, Group *group, bool with_position)
{
    bool lost = meets_fault(world);
    bool unanswered = !lost && meets_fault(world);
    world->tally->lost_commits += lost;
    world->tally->lost_replies += unanswered;
    if (!lost) {
        save(world, group);
        source->seen = group;
        source->checkpoint = with_position ? source->position : source->checkpoint;
    }
    if (lost || unanswered)
        crash(world, source);
    return !lost && !unanswered;
}

/* The main stream */

static TableName name_of(World *world, unsigned table)
{
    char text[] = {(char)('0' + table), '\0'};
    return (TableName){"d", arena_string(world->arena, slice_of_string(text))};
}

static Pb__Shard *shard_of(World *world, const Group *group, const Source *source, unsigned table)
{
    TableName name = name_of(world, table);
    return group_find_shard(group, source->id, &name);
}

static char *definition_text(World *world, uint32_t definition)
{
    return message_printf(world->arena, "%u", definition);
}

static GArray *features(uint32_t definition)
{
    GArray *all = g_array_new(false, false, sizeof(uint64_t));
    for (uint64_t column = 0; definition >> column; column++)
        if (definition >> column & 1)
            g_array_append_val(all, column);
    return all;
}

static Pb__ShardPoint *point_at(World *world, unsigned index)
{
    Pb__ShardPoint *point = message_new(world->arena, &pb__shard_point__descriptor);
    point->offset = index;
    return point;
}

/* Its ID begins with its number in the series. */
static Pb__ShardChange *new_change(World *world, unsigned number)
{
    Pb__ShardChange *change = message_new(world->arena, &pb__shard_change__descriptor);
    change->id = message_printf(world->arena, "%u/%u", number, world->next_id++);
    change->meaning = world->script.changes[number].meaning;
    MESSAGE_APPEND(world->arena, change, steps,
                   message_new(world->arena, &pb__shard_step__descriptor));
    return change;
}

static unsigned number_of(const char *change_id)
{
    return (unsigned)(change_id[0] - '0');
}

static void read_alter(World *world, Group *group, Pb__Shard *shard, const ShardEvent *event,
                       const Entry *entry)
{
    const Change *change = &world->script.changes[entry->change];
    if (!group_is_merged(group) && change->own) {
        group_redefine(group, shard, event);
    } else if (!group_is_merged(group)) {
        group_note_change(group, shard, event, change->meaning);
    } else if (change->own) {
        group_queue(group, shard, event, new_change(world, entry->change));
    } else if (group_find_conflict(group, shard, event, change->meaning)) {
        target_violate(&world->target, "change %u is taken for a conflict", entry->change);
    } else {
        group_arrive(group, shard, event, new_change(world, entry->change));
        world->tally->late_shards += !group_has_arrived(group, shard);
    }
}

static void read_ddl(World *world, Source *source, const Entry *entry)
{
    Group *group = load(world);
    TableName name = name_of(world, entry->table);
    g_autoptr(GArray) before = features(entry->before);
    g_autoptr(GArray) after = features(entry->after);
    ShardEvent event = {.source = source->id,
                        .name = &name,
                        .start = point_at(world, source->position),
                        .mark = point_at(world, source->position + 1),
                        .definition = definition_text(world, entry->after),
                        .before = before,
                        .after = after,
                        .optimistic = world->script.optimistic};
    Pb__Shard *shard = shard_of(world, group, source, entry->other);
    if (!shard) {
        target_violate(&world->target, "the group has lost table %u", entry->other);
        return;
    }
    /* DDL of a table that is not merged runs on the main stream, once, by its intent. */
    if (entry->kind == ENTRY_ALTER && !group_is_merged(group) && !world->target.runs[entry->change])
        target_run(&world->target, entry->change);
    if (entry->kind == ENTRY_ALTER) {
        read_alter(world, group, shard, &event, entry);
    } else if (entry->kind == ENTRY_RENAME) {
        group_redefine(group, shard, &event);
    } else if (entry->kind == ENTRY_DROP) {
        group_note_loss(group, source->id);
        group_drop(group, shard, &event, false);
    } else {
        group_create(group, &event, entry->kind == ENTRY_CREATE_LIKE ? shard : NULL);
    }
    source->position++;
    commit(world, source, group, world->flaw != FLAW_POSITION_APART);
}

static void read_entry(World *world, Source *source)
{
    const Binlog *binlog = &world->script.binlogs[source->number];
    if (source->position == binlog->length)
        return;
    const Entry *entry = &binlog->entries[source->position];
    if (entry->kind != ENTRY_ROW) {
        read_ddl(world, source, entry);
        return;
    }
    world->tally->stale_reads += source->seen != world->stored;
    const Pb__Shard *shard = shard_of(world, source->seen, source, entry->table);
    if (!shard || !group_open_range(source->seen, shard->lineage)) {
        target_apply_row(&world->target, source->number, source->position);
        source->checkpoint = source->position + 1;
        world->tally->rows++;
    }
    source->position++;
}

/* Catch-up passes */

static bool is_in_catchup(const Source *source, const Pb__ShardDeferredRange *range)
{
    return g_str_equal(range->catchup, source->catchup);
}

static void start_catchup_round(World *world, Source *source)
{
    Group *group = load(world);
    const char *id =
        group_take_catchup(group, source->id, message_printf(world->arena, "%u", world->next_id++));
    if (!commit(world, source, group, true) || !id)
        return;
    source->catchup_round = group;
    source->catchup_round_end = source->position;
    if (g_strcmp0(source->catchup, id) == 0)
        return;
    source->catchup = id;
    for (guint i = group->ranges->len; i > 0; i--) {
        const Pb__ShardDeferredRange *range = group->ranges->pdata[i - 1];
        if (is_in_catchup(source, range))
            source->pass_checkpoint = (unsigned)range->start->offset;
    }
}

/* Whether a deferred range of the catch-up holds that place: in the table, or with NULL there or
 * later. */
static bool pass_covers(const Source *source, unsigned index, const char *table)
{
    for (guint i = 0; i < source->catchup_round->ranges->len; i++) {
        const Pb__ShardDeferredRange *range = source->catchup_round->ranges->pdata[i];
        if (is_in_catchup(source, range) && (!range->closed || index < range->closed->offset) &&
            (!table || (index >= range->opened->offset && g_str_equal(range->table, table))))
            return true;
    }
    return false;
}

static void continue_catchup_round(World *world, Source *source)
{
    const Entry *entries = world->script.binlogs[source->number].entries;
    while (source->pass_checkpoint < source->catchup_round_end) {
        unsigned index = source->pass_checkpoint++;
        if (entries[index].kind == ENTRY_ROW &&
            pass_covers(source, index, name_of(world, entries[index].table).table)) {
            target_apply_row(&world->target, source->number, index);
            world->tally->parked_rows++;
            return;
        }
    }
    bool over = source->catchup_round_end == source->position ||
                world->flaw == FLAW_SHORT_CATCHUP ||
                !pass_covers(source, source->catchup_round_end, NULL);
    source->catchup_round = NULL;
    if (!over)
        return;
    Group *group = load(world);
    group_finish_catchup(group, source->catchup);
    commit(world, source, group, true);
}

/* Changes of the target */

/* What the rows of the shards but one need now: for each, what its oldest deferred range shows. */
static uint32_t columns_of_others(const Group *group, uint64_t lineage)
{
    uint32_t columns = 0;
    for (guint i = 0; i < group->ranges->len; i++) {
        const Pb__ShardDeferredRange *range = group->ranges->pdata[i];
        bool waits = range->change || range->version > group->head->done;
        const char *text = waits && *range->previous ? range->previous : range->definition;
        if (range->lineage != lineage && group_first_range(group, range->lineage) == range)
            columns |= (uint32_t)g_ascii_strtoull(text, NULL, 10);
    }
    for (guint i = 0; i < group->shards->len; i++) {
        const Pb__Shard *shard = group->shards->pdata[i];
        if (shard->lineage != lineage && !group_first_range(group, shard->lineage))
            columns |= (uint32_t)g_ascii_strtoull(shard->definition, NULL, 10);
    }
    return columns;
}

/* The first shard adds a column, and the last drops one. */
static void judge(const World *world, const Group *group, Pb__ShardDeferredRange *range)
{
    const Change *change = &world->script.changes[number_of(range->change->id)];
    uint32_t spare = world->target.definition & ~columns_of_others(group, range->lineage);
    if (!(change->adds & ~world->target.definition) && !(change->drops & spare))
        range->change->n_steps = 0;
}

static Pb__ShardRound *ready_round(const World *world, const Group *group, const Source *source)
{
    Pb__ShardRound *lock = group_lock(group);
    bool hasty = world->flaw == FLAW_HASTY_ROUND && lock && g_str_equal(lock->owner, source->id);
    return hasty ? lock : group_ready_round(group, source->id);
}

static void begin_change(World *world, Source *source)
{
    Group *group = load(world);
    Pb__ShardDeferredRange *own = group_next_own_change(group, source->id);
    Pb__ShardRound *lock = own ? NULL : ready_round(world, group, source);
    if (own && !g_str_equal(group->head->busy_change, own->change->id))
        judge(world, group, own);
    if (own)
        group_begin_own_change(group, own);
    else if (lock)
        lock->begun = lock->released = true;
    const Pb__ShardChange *change = own ? own->change : lock ? lock->change : NULL;
    if (!commit(world, source, group, false) || !change)
        return;
    source->job = change->id;
    bool sent = g_strcmp0(source->intent, change->id) == 0 && world->flaw != FLAW_NO_INTENT;
    if (!sent && change->n_steps > 0) {
        source->intent = change->id;
        source->statement_runs = true;
    }
}

static void finish_change(World *world, Source *source)
{
    Group *group = load(world);
    const char *job = g_steal_pointer(&source->job);
    Pb__ShardDeferredRange *own = group_next_own_change(group, source->id);
    const Pb__ShardRound *lock = group_lock(group);
    if (own && g_str_equal(own->change->id, job)) {
        group_finish_own_change(group, own);
        world->tally->own_changes++;
    } else if (lock && g_str_equal(lock->change->id, job) && world->flaw != FLAW_NO_FINISH) {
        group_finish_round(group);
        world->tally->rounds++;
    }
    commit(world, source, group, false);
}

/* The choice rests on what the source last saw; each step then reads the store again. */
static void work(World *world, Source *source)
{
    if (source->statement_runs) {
        source->statement_runs = false;
        target_run(&world->target, number_of(source->intent));
    } else if (source->job) {
        finish_change(world, source);
    } else if (source->catchup_round) {
        continue_catchup_round(world, source);
    } else if (group_can_catch_up(source->seen, source->id)) {
        start_catchup_round(world, source);
    } else if (group_has_work(source->seen, source->id) ||
               ready_round(world, source->seen, source)) {
        begin_change(world, source);
    }
}

/* As the master does, which takes a statement from no source that is running it. */
static void unlock(World *world, const Source *owner)
{
    Group *group = load(world);
    const Pb__ShardRound *lock = group_lock(group);
    if (!lock)
        return;
    const char *chosen = !lock->begun && pick(world->random, 2) ? owner->id : NULL;
    if (!group_release(group, chosen, false, NULL))
        return;
    world->target.unawaited = (unsigned)lock->version + 1;
    world->tally->unlocks++;
    if (!lock->begun && pick(world->random, 3) == 0) {
        /* The user makes the change by hand, and has the lock skip it or drops the lock. */
        target_run(&world->target, number_of(lock->change->id));
        if (pick(world->random, 2) || !*lock->owner)
            group_finish_round(group);
        else
            group_release(group, NULL, true, NULL);
    }
    save(world, group);
}

static void step(World *world, Source *source)
{
    unsigned dice = pick(world->random, 100);
    if (dice < 30)
        read_entry(world, source);
    else if (dice < 80)
        work(world, source);
    else if (dice < 92)
        source->seen = world->stored;
    else if (dice < 99 && meets_fault(world))
        crash(world, source);
    else if (dice == 99 && world->has_user)
        unlock(world, source);
}

static void set_up(World *world)
{
    script_make(&world->script, world->random);
    world->target =
        (Target){.script = &world->script, .definition = world->script.first_definition};
    world->fault_percent = pick(world->random, 4) * 8;
    world->has_user = pick(world->random, 4) == 0;
    Group *group = load(world);
    for (unsigned i = 0; i < world->script.source_count; i++) {
        world->sources[i] = (Source){.number = i, .id = SOURCE_IDS[i], .seen = group};
        for (unsigned table = 0; table < world->script.binlogs[i].listed_tables; table++) {
            TableName name = name_of(world, table);
            group_list(group, SOURCE_IDS[i], &name)->definition =
                world->script.optimistic ? definition_text(world, world->target.definition) : "";
        }
    }
    save(world, group);
}

static bool is_at_rest(const World *world)
{
    for (unsigned i = 0; i < world->script.source_count; i++)
        if (world->sources[i].position < world->script.binlogs[i].length ||
            world->sources[i].statement_runs)
            return false;
    return world->stored->ranges->len == 0 && !group_lock(world->stored) &&
           !*world->stored->head->busy_source;
}

/* One source is favoured for a while, so that they drift far apart. */
static void play(World *world)
{
    unsigned count = world->script.source_count;
    unsigned favourite = 0;
    for (unsigned steps = 0; !is_at_rest(world) && !world->target.violation; steps++) {
        if (steps % 64 == 0)
            favourite = pick(world->random, count);
        if (steps == FAULTY_STEPS)
            world->fault_percent = world->has_user = 0;
        if (steps == MAX_STEPS)
            target_violate(&world->target, "a lock or a parked shard is left");
        step(world,
             &world->sources[pick(world->random, 3) ? favourite : pick(world->random, count)]);
    }
    target_check_end(&world->target);
}

char *world_run(uint32_t seed, Flaw flaw, Tally *tally)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(Group) empty = group_new(&(TableName){"d", "merged"});
    g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autofree World *world = g_new0(World, 1);
    *world = (World){.random = random,
                     .arena = empty->arena,
                     .copies = copies,
                     .stored = empty,
                     .flaw = flaw,
                     .tally = tally};
    set_up(world);
    play(world);
    return world->target.violation;
}
