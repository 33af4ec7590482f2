#include "shard/driver/shard_ddl.h"

#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/catalog/definition.h"
#include "lib/sql/statement/sparing.h"
#include "shard/driver/dropped_shards.h"

enum {
    /* For another source, before the wait shows as a fault. */
    TIMEOUT_MS = 10000,
    RETRY_MS = 20,
};

static bool is_merged(const ShardDdl *ddl, const TableName *target)
{
    return g_hash_table_lookup(ddl->targets, target) != NULL;
}

bool shard_ddl_find(const ShardDdl *ddl, const TableName *name, TableName *target, bool *merged)
{
    const Rules *rules = ddl->sharding->sync->scope.rules;
    bool included = false;
    if (!name->schema || !rules_include(rules, name, &included, NULL) || !included ||
        !rules_route(rules, name, target, NULL) || !g_hash_table_contains(ddl->targets, target))
        return false;
    *merged = is_merged(ddl, target);
    return true;
}

/* Finds the groups that the event concerns, under the task's lock, before anything runs. */
typedef struct {
    ShardDdl *ddl;
    GPtrArray *unmerged; /* Group */
    bool resumed;        /* one of them is this source's already */
    char *obstacle;
} Approach;

static bool is_alone_in(const Sharding *sharding, const Group *group, const TableName *name)
{
    /* A task that has not asked for a shard-mode merges nothing until it has a second shard. */
    bool trusts_wildcards = sharding->sync->options->task->shard_mode_is_stated;
    return !group_is_merged(group) &&
           !(trusts_wildcards && rules_merge_into(sharding->sync->scope.rules, &group->target)) &&
           (group->shards->len == 0 || group_find_shard(group, sharding->source, name));
}

/* With exists, the event shows that the table is there, or makes it. */
static bool approach_group(Approach *approach, const TableName *target, const TableName *name,
                           bool exists, GError **error)
{
    ShardDdl *ddl = approach->ddl;
    Sharding *sharding = ddl->sharding;
    if (g_hash_table_contains(ddl->targets, target))
        return true;
    Group *group = sharding_edit(sharding, target, error);
    if (!group)
        return false;
    const Pb__ShardHead *head = group->head;
    bool taken = *head->busy_source && !*head->busy_change;
    bool mine = taken && g_str_equal(head->busy_source, sharding->source);
    if (!taken && is_alone_in(sharding, group, name) &&
        !dropped_shards_list(sharding->sync, ddl->statement, name, group, error))
        return false;
    bool merged = !mine && !is_alone_in(sharding, group, name);
    g_hash_table_insert(ddl->targets, table_name_copy(target), GINT_TO_POINTER(merged));
    approach->resumed |= mine;
    if (taken && !mine && !approach->obstacle) {
        g_autofree char *label = table_name_format(target);
        approach->obstacle =
            g_strdup_printf("source %s to finish its DDL on %s", head->busy_source, label);
    }
    if (sharding->guest || (taken && !mine))
        return true;
    if (exists || !merged)
        group_list(group, sharding->source, name);
    if (!merged)
        g_ptr_array_add(approach->unmerged, group);
    return true;
}

static bool approach_name(Approach *approach, const TableName *name, bool exists, GError **error)
{
    g_auto(TableName) target = {0};
    if (name->schema && !scope_route(&approach->ddl->sharding->sync->scope, name, &target, error))
        return false;
    return !target.schema || approach_group(approach, &target, name, exists, error);
}

/* The schema's tables in one group. */
static bool approach_tables(Approach *approach, const char *schema, const TableName *target,
                            GError **error)
{
    Sharding *sharding = approach->ddl->sharding;
    const Group *group = sharding_edit(sharding, target, error);
    for (guint i = 0; group && i < group->shards->len; i++) {
        const Pb__Shard *shard = group->shards->pdata[i];
        TableName name = {shard->schema, shard->table};
        if (!g_str_equal(shard->source, sharding->source) || !g_str_equal(name.schema, schema))
            continue;
        g_ptr_array_add(approach->ddl->dropped, table_name_copy(&name));
        if (!approach_group(approach, target, &name, false, error))
            return false;
    }
    return group != NULL;
}

/* The target's schema counts as merged if one of its tables is, or is fed from elsewhere. */
static bool approach_schema(Approach *approach, const TableName *schema, GError **error)
{
    ShardDdl *ddl = approach->ddl;
    const Sharding *sharding = ddl->sharding;
    g_auto(TableName) routed = {0};
    bool merged = false;
    bool concerned = shard_ddl_find(ddl, schema, &routed, &merged);
    g_autoptr(GPtrArray) targets =
        group_store_list_fed(&sharding->store, sharding->source, schema->schema, error);
    if (!targets || (concerned && !merged &&
                     !group_store_find_others(&sharding->store, sharding->source, schema->schema,
                                              routed.schema, &merged, error)))
        return false;
    FOR_EACH (const TableName, target, targets) {
        if (!approach_tables(approach, schema->schema, target, error))
            return false;
        merged |= concerned && is_merged(ddl, target) && g_str_equal(target->schema, routed.schema);
    }
    if (concerned && merged)
        g_hash_table_insert(ddl->targets, table_name_copy(&routed), GINT_TO_POINTER(true));
    return true;
}

static bool approach_parts(Approach *approach, GError **error)
{
    const Statement *statement = approach->ddl->statement;
    const DdlPlan *plan = approach->ddl->plan;
    StatementKind kind = statement_kind(statement);
    bool drops = kind == STATEMENT_DROP_TABLE || kind == STATEMENT_DROP_DATABASE;
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const StatementPart *part = statement_part(statement, i);
        PartHandling handling = ddl_plan_handling_of(plan, i);
        if ((handling != PART_TAKEN_OVER &&
             !approach_name(approach, &part->table, !drops && handling == PART_PLANNED, error)) ||
            (kind != STATEMENT_CREATE_TABLE && handling == PART_PLANNED &&
             !approach_name(approach, &part->other, false, error)))
            return false;
    }
    FOR_EACH_ELEMENT (ResyncNeed, resync, plan->resyncs)
        if (!approach_name(approach, &resync->table, false, error))
            return false;
    return !statement_drops_schema(statement) ||
           approach_schema(approach, &statement_part(statement, 0)->table, error);
}

/* Until every source has listed its tables, a table may be merged with one that no record shows. */
static bool find_unlisted_source(const Sharding *sharding, char **obstacle, GError **error)
{
    g_autoptr(GHashTable) peers = shard_status_copy_peers(sharding->merger->shard_status);
    g_autoptr(Arena) arena = arena_new();
    GHashTableIter each;
    gpointer source;
    gpointer run_id;
    for (g_hash_table_iter_init(&each, peers);
         !*obstacle && g_hash_table_iter_next(&each, &source, &run_id);) {
        Pb__ShardListing *listing = NULL;
        if (!group_store_read_listing(&sharding->store, source, arena, &listing, error))
            return false;
        if (!listing || !g_str_equal(listing->run_id, run_id))
            *obstacle = g_strdup_printf("source %s to list its tables", (const char *)source);
    }
    return true;
}

/* Sets *obstacle if it must be tried again. */
static bool try_approach(ShardDdl *ddl, char **obstacle, GError **error)
{
    Sharding *sharding = ddl->sharding;
    g_autoptr(GPtrArray) unmerged = g_ptr_array_new();
    Approach approach = {ddl, unmerged, false, NULL};
    g_hash_table_remove_all(ddl->targets);
    g_ptr_array_set_size(ddl->dropped, 0);
    bool looked = sharding_begin(sharding, error) && approach_parts(&approach, error) &&
                  (approach.resumed || g_hash_table_size(ddl->targets) == 0 ||
                   find_unlisted_source(sharding, &approach.obstacle, error));
    *obstacle = approach.obstacle;
    for (guint i = 0; looked && !*obstacle && i < unmerged->len; i++)
        ((Group *)unmerged->pdata[i])->head->busy_source = (char *)sharding->source;
    if (!looked || !sharding->guest)
        return looked && sharding_commit(sharding, NULL, NULL, error);
    g_hash_table_remove_all(sharding->watches);
    return shard_records_unlock(sharding->store.meta, sharding->store.db, error);
}

static bool wait_for(const Sharding *sharding, const char *obstacle, int64_t start_ms,
                     GError **error)
{
    if (clock_now_ms() - start_ms < TIMEOUT_MS)
        return cancel_sleep(sharding->sync->run->stop, RETRY_MS, error);
    error_report(error, ERROR_DB_BUSY, "DDL waits for %s", obstacle);
    return error_set_hint(error,
                          "see query-status for that source, and resume or start the task there");
}

static bool approach(ShardDdl *ddl, GError **error)
{
    for (int64_t start_ms = clock_now_ms();;) {
        g_autofree char *obstacle = NULL;
        if (!try_approach(ddl, &obstacle, error))
            return false;
        if (!obstacle)
            return true;
        if (!wait_for(ddl->sharding, obstacle, start_ms, error))
            return false;
    }
}

bool shard_ddl_is_merged(Sharding *sharding, const TableName *name, bool *merged, GError **error)
{
    for (int64_t start_ms = clock_now_ms();;) {
        g_autofree char *obstacle = NULL;
        if (!find_unlisted_source(sharding, &obstacle, error) ||
            (obstacle && !wait_for(sharding, obstacle, start_ms, error)))
            return false;
        if (!obstacle)
            break;
    }
    g_auto(TableName) target = {0};
    g_autoptr(Group) group = rules_route(sharding->sync->scope.rules, name, &target, error)
                                 ? group_store_load(&sharding->store, &target, error)
                                 : NULL;
    *merged = group && !is_alone_in(sharding, group, name);
    return group != NULL;
}

static bool refuse(const TableName *name, const TableName *target, const char *what, GError **error)
{
    g_autofree char *shard = table_name_format(name);
    g_autofree char *merged = table_name_format(target);
    return error_set(
        error, ERROR_UNSUPPORTED,
        "the statement %s %s, and its rows cannot be told from the other shards' in %s", what,
        shard, merged);
}

static bool judge_merged(ShardDdl *ddl, const Statement *statement, const StatementPart *part,
                         const TableName *name, const TableName *target, bool *keep, GError **error)
{
    StatementKind kind = statement_kind(statement);
    if (ddl_part_removes_partition(part)) {
        refuse(name, target, "removes rows from", error);
        return error_set_hint(error,
                              "filter the event out, or replace it by a DELETE of those rows");
    }
    if (kind == STATEMENT_RENAME_TABLE || part->clause == CLAUSE_RENAME_TABLE)
        return refuse(name, target, "renames into or out of a merged table the shard", error);
    if (kind == STATEMENT_CREATE_TABLE || kind == STATEMENT_DROP_TABLE ||
        kind == STATEMENT_TRUNCATE_TABLE || statement_drops_schema(statement)) {
        g_autofree char *exists = NULL;
        if (!definition_find_text(ddl->sharding->store.db, target, &exists, error))
            return false;
        *keep = (kind == STATEMENT_CREATE_TABLE || kind == STATEMENT_CREATE_DATABASE) && !exists;
        if (exists && (kind != STATEMENT_CREATE_TABLE || statement_replaces(statement)))
            g_hash_table_add(ddl->passed_over, table_name_copy(name));
    }
    return true;
}

static bool judge(void *data, const Statement *statement, unsigned index, const TableName *name,
                  bool *keep, GError **error)
{
    ShardDdl *ddl = data;
    const StatementPart *part = statement_part(statement, index);
    const TableName *names[] = {
        name, statement_kind(statement) == STATEMENT_CREATE_TABLE ? NULL : &part->other};
    for (size_t i = 0; i < G_N_ELEMENTS(names) && names[i]; i++) {
        g_auto(TableName) target = {0};
        bool merged = false;
        if (!shard_ddl_find(ddl, names[i], &target, &merged) || !merged)
            continue;
        ddl->plan->merged = true;
        if (!ddl->sharding->guest || !target.table)
            return judge_merged(ddl, statement, part, names[i], &target, keep, error);
        g_autofree char *label = table_name_format(&target);
        return error_set(error, ERROR_UNSUPPORTED,
                         "DDL for the merged table %s came while a shard was being copied", label);
    }
    return true;
}

bool shard_ddl_open(Sharding *sharding, const Statement *statement, DdlPlan *plan,
                    ShardDdl **opened, GError **error)
{
    StatementKind kind = statement_kind(statement);
    if (!sharding || kind == STATEMENT_CREATE_VIEW || kind == STATEMENT_DROP_VIEW)
        return true;
    g_autoptr(ShardDdl) ddl = g_new0(ShardDdl, 1);
    const TableName *first = &statement_part(statement, 0)->table;
    const SyncContext *sync = sharding->sync;
    *ddl = (ShardDdl){.sharding = sharding,
                      .statement = statement,
                      .plan = plan,
                      .arena = arena_new(),
                      .targets = table_name_map_new(NULL),
                      .dropped = table_names_new(),
                      .passed_over = table_name_map_new(NULL),
                      .alterations = g_ptr_array_new()};
    TrackedRecord tracked = schema_tracker_record(sync->scope.tracker, first);
    ddl->was_tracked = tracked.text != NULL;
    if (!dropped_shards_read_ahead(sync, statement, error) || !approach(ddl, error))
        return false;
    if (g_hash_table_size(ddl->targets) == 0)
        return true;
    plan->veto = (PartVeto){judge, ddl};
    *opened = g_steal_pointer(&ddl);
    return true;
}

void shard_ddl_free(ShardDdl *ddl)
{
    FOR_EACH (Alteration, alteration, ddl->alterations) {
        table_name_clear(&alteration->name);
        table_name_clear(&alteration->target);
        g_ptr_array_unref(alteration->steps);
    }
    g_ptr_array_unref(ddl->alterations);
    g_hash_table_unref(ddl->passed_over);
    g_ptr_array_unref(ddl->dropped);
    g_hash_table_unref(ddl->targets);
    arena_free(ddl->arena);
    g_free(ddl);
}

/* The target's schema stays for the sake of other rows, but the tables that are not merged go. */
static bool drop_unmerged_tables(ShardDdl *ddl, GError **error)
{
    g_autoptr(GPtrArray) names = table_names_new();
    for (guint i = 0; i < ddl->dropped->len; i++) {
        g_auto(TableName) target = {0};
        bool merged = true;
        if (shard_ddl_find(ddl, ddl->dropped->pdata[i], &target, &merged) && !merged)
            g_ptr_array_add(names, table_name_copy(&target));
    }

    return ddl_plan_add_drop(ddl->plan, names, false, error);
}

/* A merged table that is missing now may have another source's rows when the statement runs. */
static bool spare_rows(const ShardDdl *ddl, GError **error)
{
    FOR_EACH (DdlStep, step, ddl->plan->steps)
        if (statement_replaces(step->statement) && is_merged(ddl, step->tables->pdata[0]) &&
            !statement_spare_rows(step->sql, &step->query->context, NULL, error))
            return false;
    return true;
}

/* With no lock, each shard's change comes to the merged table again. Of several clauses, a refusal
 * would not show that all are made. */
static void allow_repeats(const ShardDdl *ddl)
{
    FOR_EACH (DdlStep, step, ddl->plan->steps) {
        unsigned changes = 0;
        for (unsigned k = 0; k < statement_part_count(step->statement); k++)
            changes +=
                step->keep[k] && statement_part(step->statement, k)->clause != CLAUSE_ALGORITHM;
        step->may_be_done =
            changes == 1 && ddl_step_alters(step) && is_merged(ddl, step->tables->pdata[0]);
    }
}

bool shard_ddl_divert(ShardDdl *ddl, Operator **op, GError **error)
{
    if (!ddl)
        return true;
    if (!spare_rows(ddl, error))
        return false;
    if (statement_drops_schema(ddl->statement))
        return g_hash_table_size(ddl->passed_over) == 0 || drop_unmerged_tables(ddl, error);
    if (ddl->sharding->sync->options->task->shard_mode == SHARD_MODE_UNCOORDINATED) {
        allow_repeats(ddl);
        return true;
    }
    return ddl->sharding->guest || shard_alter_divert(ddl, op, error);
}

bool shard_ddl_close(void *data, MetaWrites *writes, GError **error)
{
    ShardDdl *ddl = data;
    if (!ddl || ddl->sharding->guest)
        return true;
    ddl->locked = true;
    if (!sharding_begin(ddl->sharding, error) || !shard_members_follow(ddl, error))
        return false;
    sharding_take_changes(ddl->sharding, writes);
    fault_point("shard-before-event");
    return true;
}

bool shard_ddl_end(ShardDdl *ddl, GError **error)
{
    if (!ddl || !ddl->locked)
        return true;
    fault_point("shard-after-event");
    /* Another source may have altered the table since this one last wrote to it. */
    FOR_EACH_KEY (void, target, ddl->targets)
        target_catalog_forget(ddl->sharding->sync->scope.catalog, target);
    return sharding_end(ddl->sharding, error);
}
