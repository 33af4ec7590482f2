/* Groups follow the source's tables whatever filters and operators make of the event, just as the
 * tracker does. */
#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/catalog/definition.h"
#include "shard/driver/shard_ddl.h"
#include "shard/model/features.h"
#include "shard/model/point.h"
#include "stream/events/point.h"

typedef struct {
    ShardDdl *ddl;
    Sharding *sharding;
    ShardEvent event; /* with no name or definition */
    GPtrArray *moves; /* Move */
} MemberUpdate;

/* What became of a table that was there before the event. */
typedef struct {
    const TableName *from;
    const TableName *to;
    Group *group; /* that it was in; NULL if it was not replicated */
    Pb__Shard *shard;
} ShardMove;

typedef struct {
    ShardEvent event;
    GArray *features;
} Described;

static void described_clear(Described *described)
{
    g_clear_pointer(&described->features, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Described, described_clear)

static Described describe(const MemberUpdate *update, const TableName *name)
{
    TrackedRecord tracked = schema_tracker_record(update->sharding->sync->scope.tracker, name);
    Described described = {update->event, NULL};
    described.event.name = name;
    if (!name->table || !tracked.text)
        return described;
    g_autoptr(TableDef) def = table_def_parse(tracked.text, false, NULL);
    described.event.definition = tracked.text;
    described.event.unconfirmed = tracked.unconfirmed;
    described.event.after = described.features = features_of(def);
    return described;
}

/* NULL if the event does not concern the table. All the event's groups are loaded by now. */
static Group *group_of(const MemberUpdate *update, const TableName *name, bool *merged)
{
    g_auto(TableName) target = {0};
    return shard_ddl_find(update->ddl, name, &target, merged)
               ? sharding_edit(update->sharding, &target, NULL)
               : NULL;
}

static void note_loss(const MemberUpdate *update, Group *group, const TableName *name, bool warns,
                      const char *what)
{
    const Sharding *sharding = update->sharding;
    g_autofree char *shard = table_name_format(name);
    g_autofree char *target = table_name_format(&group->target);
    g_autofree char *warning =
        g_strdup_printf("%s of the shard %s at %s was passed over: %s keeps its rows", what, shard,
                        update->event.position, target);
    group_note_loss(group, sharding->source);
    if (!warns)
        return;
    group_warn(group, sharding->source, what, warning);
    log_warn("task %s, source %s: %s", sharding->sync->options->task->name, sharding->source,
             warning);
}

static void drop(const MemberUpdate *update, const TableName *name, bool warns, const char *what)
{
    const Sharding *sharding = update->sharding;
    bool merged = false;
    Group *group = group_of(update, name, &merged);
    Pb__Shard *shard = group ? group_find_shard(group, sharding->source, name) : NULL;
    if (!shard)
        return;
    bool comes_back = shard->listed && !point_reached(&sharding->sync->read, &sharding->listed);
    /* IF EXISTS is logged for a table that is yet to be made, too. */
    bool was_there =
        shard->placed || !comes_back || !statement_is_conditional(update->ddl->statement);
    if (merged)
        note_loss(update, group, name, warns && was_there && name->table, what);
    group_drop(group, shard, &update->event, comes_back);
}

static bool was_passed_over(const MemberUpdate *update, const TableName *name)
{
    return g_hash_table_contains(update->ddl->passed_over, name);
}

/* Returns whether a shard has joined its group. */
static bool create(const MemberUpdate *update, const TableName *name, const TableName *like)
{
    const char *source = update->sharding->source;
    const Statement *statement = update->ddl->statement;
    bool merged = false;
    Group *group = group_of(update, name, &merged);
    if (!group)
        return false;
    const Pb__Shard *known = group_find_shard(group, source, name);
    /* MySQL logs CREATE .. IF NOT EXISTS even when it did nothing. */
    if (known && (!name->table || (statement_is_conditional(statement) &&
                                   (known->placed || update->ddl->was_tracked))))
        return false;
    if (name->table && was_passed_over(update, name))
        note_loss(update, group, name, true, "CREATE OR REPLACE");
    g_auto(Described) described = describe(update, name);
    group_create(group, &described.event,
                 like && like->table ? group_find_shard(group, source, like) : NULL);
    return true;
}

static ShardMove *move_ending_at(MemberUpdate *update, const TableName *name)
{
    for (guint i = 0; i < update->moves->len; i++)
        if (table_name_equal(((ShardMove *)update->moves->pdata[i])->to, name))
            return update->moves->pdata[i];
    ShardMove *move = arena_array(update->ddl->arena, ShardMove, 1);
    bool merged = false;
    *move = (ShardMove){name, name, group_of(update, name, &merged), NULL};
    move->shard =
        move->group ? group_find_shard(move->group, update->sharding->source, name) : NULL;
    g_ptr_array_add(update->moves, move);
    return move;
}

/* A table that is swapped in place stays the shard that it was. Each table that such parts leave
 * under a replicated name is resynced. */
static void trace_moves(MemberUpdate *update)
{
    const Statement *statement = update->ddl->statement;
    const DdlPlan *plan = update->ddl->plan;
    bool renames = statement_kind(statement) == STATEMENT_RENAME_TABLE;
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const StatementPart *part = statement_part(statement, i);
        PartHandling handling = ddl_plan_handling_of(plan, i);
        if (handling == PART_DROPPED)
            drop(update, &part->table, was_passed_over(update, &part->table), "RENAME");
        if (handling != PART_PLANNED)
            continue;
        ShardMove *move = renames || update->moves->len == 0 ? move_ending_at(update, &part->table)
                                                             : update->moves->pdata[0];
        move->to = part->clause == CLAUSE_RENAME_TABLE ? &part->other : move->to;
    }
    for (guint i = 0; plan->handling && i < plan->resyncs->len; i++)
        move_ending_at(update, &g_array_index(plan->resyncs, ResyncNeed, i).table);
}

static const Alteration *alteration_of(const MemberUpdate *update, const TableName *name)
{
    const GPtrArray *alterations = update->ddl->alterations;
    FOR_EACH (const Alteration, alteration, alterations)
        if (table_name_equal(&alteration->name, name))
            return alteration;
    return NULL;
}

static bool follow_moves(MemberUpdate *update, GError **error)
{
    trace_moves(update);
    bool merged = false;
    /* Names are freed first, as one may pass from a shard to another. */
    FOR_EACH (ShardMove, move, update->moves) {
        if (move->shard && group_of(update, move->to, &merged) != move->group) {
            drop(update, move->from, true, "RENAME");
            move->shard = NULL;
        }
    }
    FOR_EACH (const ShardMove, move, update->moves)
        if (move->shard && update->moves->len > 1 && !table_name_equal(move->from, move->to))
            move->shard->table = "";
    FOR_EACH (const ShardMove, move, update->moves) {
        const Alteration *alteration = alteration_of(update, move->from);
        g_auto(Described) described = describe(update, move->to);
        if (!move->shard)
            create(update, move->to, NULL);
        else if (!alteration)
            group_redefine(move->group, move->shard, &described.event);
        else if (!shard_alter_close(update->ddl, alteration, move->shard, &described.event, error))
            return false;
    }
    return true;
}

static void drop_schema(const MemberUpdate *update, const TableName *schema, const char *what)
{
    const ShardDdl *ddl = update->ddl;
    for (guint i = 0; i < ddl->dropped->len; i++)
        drop(update, ddl->dropped->pdata[i], ddl->plan->complete, what);
    drop(update, schema, false, what);
}

/* In optimistic mode, has the target widened for a new shard. One that is not at the target's
 * version differs from it by what a lock changes. */
static bool admit(const MemberUpdate *update, const TableName *name, GError **error)
{
    const Sharding *sharding = update->sharding;
    bool merged = false;
    Group *group = sharding->optimistic ? group_of(update, name, &merged) : NULL;
    Pb__Shard *shard = group && merged ? group_find_shard(group, sharding->source, name) : NULL;
    if (!shard || !*shard->definition || shard->version != group->head->done ||
        !update->ddl->plan->complete || update->ddl->plan->steps->len > 0)
        return true;
    g_autoptr(GError) cause = NULL;
    g_autoptr(TableDef) target = definition_read(sharding->store.db, &group->target, &cause);
    if (!target)
        return error_is(cause, ERROR_NOT_FOUND) || error_move(error, &cause);
    const Pb__ShardChange *change = optimistic_admission(group, shard->definition, target);
    g_auto(Described) described = describe(update, name);
    if (change)
        group_queue(group, shard, &described.event, change);
    return true;
}

static bool follow_statement(MemberUpdate *update, GError **error)
{
    const ShardDdl *ddl = update->ddl;
    const StatementPart *first = statement_part(ddl->statement, 0);
    bool passed_over = was_passed_over(update, &first->table);
    bool merged = false;
    switch (statement_kind(ddl->statement)) {
    case STATEMENT_CREATE_DATABASE:
        if (statement_replaces(ddl->statement))
            drop_schema(update, &first->table, "CREATE OR REPLACE DATABASE");
        create(update, &first->table, NULL);
        return true;
    case STATEMENT_CREATE_TABLE:
        return !create(update, &first->table, &first->other) || admit(update, &first->table, error);
    case STATEMENT_DROP_DATABASE:
        drop_schema(update, &first->table, "DROP DATABASE");
        return true;
    case STATEMENT_DROP_TABLE:
        for (unsigned i = 0; i < statement_part_count(ddl->statement); i++) {
            const TableName *name = &statement_part(ddl->statement, i)->table;
            if (ddl_plan_handling_of(ddl->plan, i) == PART_PLANNED)
                drop(update, name, was_passed_over(update, name), "DROP TABLE");
        }
        return true;
    case STATEMENT_TRUNCATE_TABLE:
        if (passed_over)
            note_loss(update, group_of(update, &first->table, &merged), &first->table, true,
                      "TRUNCATE");
        return true;
    case STATEMENT_ALTER_DATABASE:
        return true;
    default:
        return follow_moves(update, error);
    }
}

bool shard_members_follow(ShardDdl *ddl, GError **error)
{
    Sharding *sharding = ddl->sharding;
    const SyncContext *sync = sharding->sync;
    FOR_EACH_KEY (void, target, ddl->targets) {
        Group *group = sharding_edit(sharding, target, error);
        if (!group)
            return false;
        if (!*group->head->busy_change && g_str_equal(group->head->busy_source, sharding->source))
            group->head->busy_source = "";
    }
    g_auto(BinlogPoint) mark = {0};
    session_transaction_end(sharding->session, &mark);
    g_autofree char *position = binlog_pos_format(sync->event_end);
    g_autoptr(GPtrArray) moves = g_ptr_array_new();
    MemberUpdate update = {ddl,
                           sharding,
                           {.source = sharding->source,
                            .start = shard_point_new(ddl->arena, &sync->read),
                            .mark = shard_point_new(ddl->arena, &mark),
                            .position = position,
                            .optimistic = sharding->optimistic,
                            .now_ms = g_get_real_time() / 1000},
                           moves};
    return follow_statement(&update, error);
}
