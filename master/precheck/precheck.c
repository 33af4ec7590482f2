/* Finds out which tables a task takes and where they go, and runs each precheck on them. */
#include "lib/base/error.h"
#include "lib/catalog/listing.h"
#include "lib/config/task_tables.h"
#include "lib/rpc/message.h"
#include "lib/rules/online_ddl.h"
#include "master/precheck/precheck_private.h"
#include "meta/progress/progress.h"
#include "meta/records/backfill_record.h"

enum {
    /* For reading the rows whose keys may collide. */
    QUICK_SEARCH_MS = 2000,
    PLAN_SEARCH_MS = 30000,
};

typedef struct {
    const PrecheckOptions *options;
    Findings *findings;
    Db *target;
    GPtrArray *inventories;  /* which hold the shards' tables */
    GPtrArray *shards;       /* for each source, an array of Shard */
    GPtrArray *destinations; /* Destination, in the order in which they were met */
    GHashTable *by_name;     /* TableName to Destination */
    bool any_continues;
    bool any_old;
    GPtrArray *connections;
} PrecheckRun;

static GPtrArray *list_included_schemas(const SourceCheck *check, GError **error)
{
    g_autoptr(GPtrArray) listed = server_list(check->db, LIST_SCHEMAS, NULL, error);
    if (!listed)
        return NULL;
    g_autoptr(GPtrArray) schemas = strings_new();
    for (guint i = 0; i < listed->len; i++) {
        TableName name = *(TableName *)listed->pdata[i];
        bool included = false;
        if (!rules_include(check->source->instance->rules, &name, &included, error))
            return NULL;
        if (included)
            g_ptr_array_add(schemas, g_strdup(name.schema));
    }
    return g_steal_pointer(&schemas);
}

static void free_destination(void *data)
{
    Destination *destination = data;
    table_name_clear(&destination->name);
    g_ptr_array_unref(destination->shards);
    g_clear_pointer(&destination->def, table_def_free);
    g_free(destination);
}

static void route_shard(PrecheckRun *run, Shard *shard, const TableName *to)
{
    Destination *destination = g_hash_table_lookup(run->by_name, to);
    if (!destination) {
        destination = g_new0(Destination, 1);
        table_name_set(&destination->name, to->schema, to->table);
        destination->label = precheck_label(run->findings->arena, to, NULL);
        destination->shards = g_ptr_array_new();
        g_ptr_array_add(run->destinations, destination);
        g_hash_table_insert(run->by_name, &destination->name, destination);
    }
    shard->destination = destination;
    destination->copied |= shard->copied;
    g_ptr_array_add(destination->shards, shard);
}

static bool is_in_inventory(const void *inventory, const TableName *name)
{
    return precheck_inventory_find(inventory, name) != NULL;
}

/* Sets *added: whether a task that has run is going to copy the table, as its file has changed. */
static bool is_added(const SourceCheck *check, const TableName *name, const TableName *routed,
                     bool *added, GError **error)
{
    const InstanceConfig *before =
        check->previous ? task_config_instance(check->previous, check->id) : NULL;
    g_auto(TableName) earlier = {0};
    g_autoptr(GError) cause = NULL;
    bool is_known = before && routed->schema &&
                    task_route(before->rules, check->previous->meta_schema, name, &earlier, &cause);
    *added = is_known && (!earlier.schema || !table_name_equal(&earlier, routed));
    return !cause || error_is(cause, ERROR_RULE) || error_move(error, &cause);
}

/* Adds a Shard to shards if the task takes the table. */
static bool consider_table(PrecheckRun *run, const SourceCheck *check,
                           const ServerInventory *inventory, const InventoryTable *table,
                           GPtrArray *shards, GError **error)
{
    const InstanceConfig *instance = check->source->instance;
    Arena *arena = run->findings->arena;
    TableSet present = {is_in_inventory, inventory};
    g_auto(TableName) real = {0};
    OnlineRole role = rules_online_role_among(instance->rules, &table->name, present, &real);
    TaskTables tables = task_tables_of(run->options->task, instance);
    tables.present = &present;
    TableChoice choice = TABLE_TAKEN;
    g_auto(TableName) routed = {0};
    g_autoptr(GError) ambiguity = NULL; /* of the routes, which is a finding */
    bool selected = false, added = false;
    if (!task_tables_route(&tables, &table->name, &routed, &choice, &ambiguity) &&
        !error_is(ambiguity, ERROR_RULE))
        return error_move(error, &ambiguity);
    if (!copy_config_selects(&instance->copy, &table->name, &selected, error) ||
        !is_added(check, &table->name, &routed, &added, error))
        return false;
    /* With no copy, the target lacks an online-DDL tool's tables, and replication skips them. */
    bool left_out = choice != TABLE_TAKEN || (role != ONLINE_REAL && !check->copies);
    if (left_out && role == ONLINE_SHADOW && !check->continues &&
        run->options->task->mode != TASK_MODE_FULL)
        findings_add(run->findings, SEVERITY_WARNING, "online_ddl",
                     "to spare that, wait until the tool has finished; if this is a real table, "
                     "set online-ddl: false",
                     "%s is the shadow of an online schema change: unless the target has it, the "
                     "table that it replaces is resynced at the swap",
                     precheck_label(arena, &table->name, check->id));
    if (left_out)
        return true;
    Shard *shard = arena_array(arena, Shard, 1);
    *shard = (Shard){.source_id = check->id,
                     .label = precheck_label(arena, &table->name, check->id),
                     .table = table,
                     .rules = instance->rules,
                     .copied = added || (check->copies && selected),
                     .from = &check->source->config->from};
    g_ptr_array_add(shards, shard);
    precheck_shard(run->findings, shard);
    if (ambiguity)
        findings_add(run->findings, shard->copied ? SEVERITY_ERROR : SEVERITY_WARNING,
                     "table_schema", "change the routes so that only one of them matches", "%s: %s",
                     shard->label, ambiguity->message);
    else
        route_shard(run, shard, &routed);
    if (shard->destination)
        shard->destination->copied_first |= shard->copied && !added;
    check->facts->copies |= added;
    SourceCheck own = *check;
    own.continues &= !added;
    return precheck_unsupported(run->findings, &own, shard, error);
}

static TableName copy_name(Arena *arena, const TableName *name)
{
    return (TableName){message_string(arena, name->schema), message_string(arena, name->table)};
}

static void keep_facts(Arena *arena, const SourceCheck *check, const GPtrArray *schemas,
                       const GPtrArray *shards)
{
    check->facts->copies |= check->copies;
    for (guint i = 0; i < schemas->len; i++)
        g_ptr_array_add(check->facts->schemas, message_string(arena, schemas->pdata[i]));
    g_ptr_array_add(check->facts->schemas, NULL);
    FOR_EACH (const Shard, shard, shards) {
        if (!shard->destination)
            continue;
        TakenTable table = {copy_name(arena, &shard->table->name),
                            copy_name(arena, &shard->destination->name), shard->copied,
                            listed_table_key_columns(shard->table) > 0};
        g_array_append_val(check->facts->tables, table);
    }
}

static bool check_source(PrecheckRun *run, SourceCheck *check, GError **error)
{
    Findings *findings = run->findings;
    g_autoptr(Db) db = check->db =
        db_connect(&check->source->config->from, run->options->cancel, error);
    g_autoptr(GPtrArray) schemas = db ? list_included_schemas(check, error) : NULL;
    g_autoptr(Grants) grants = schemas ? grants_read(db, error) : NULL;
    check->grants = grants;
    if (!grants || !precheck_source_server(findings, check, error))
        return false;
    precheck_connection(findings, run->connections, check->id, &check->source->config->from, db);
    run->any_old |= !db_can(db, DEFAULTS_TO_0900_COLLATION);
    if (run->options->task->mode != TASK_MODE_FULL &&
        (!precheck_binlog(findings, check, error) ||
         !precheck_cascades(findings, check, run->target, error)))
        return false;
    if (!precheck_loop(findings, check, run->target, error) ||
        !precheck_twin_programs(findings, check, run->target, error))
        return false;
    ServerInventory *inventory = inventory_read(db, schemas, error);
    if (!inventory)
        return false;
    g_ptr_array_add(run->inventories, inventory);
    const GPtrArray *tables = inventory_tables(inventory);
    GPtrArray *shards = g_ptr_array_new();
    g_ptr_array_add(run->shards, shards);
    for (guint i = 0; i < tables->len; i++)
        if (!consider_table(run, check, inventory, g_ptr_array_index(tables, i), shards, error))
            return false;
    keep_facts(findings->arena, check, schemas, shards);
    return precheck_sequences(findings, check, inventory, run->target, error) &&
           (!check->facts->copies || precheck_copy_privileges(findings, check, shards, error));
}

/* Sets *previous, unless the target has no readable record of the file. */
static bool read_previous_file(const PrecheckRun *run, const SourceCheck *check,
                               TaskConfig **previous, GError **error)
{
    const TaskConfig *task = run->options->task;
    g_autoptr(Meta) meta = backfill_baseline_meta(task, check->id);
    g_auto(BackfillRecord) record = {0};
    g_autoptr(GError) cause = NULL;
    if (!backfill_record_read(meta, run->target, &record, &cause) || !record.previous)
        return !precheck_lost_server(cause) || error_move(error, &cause);
    *previous = task_config_parse(slice_of_string(record.previous), task->name, NULL);
    if (*previous && task_config_instance(*previous, check->id))
        task_config_apply_source(*previous, check->source->config);
    return true;
}

static bool check_sources(PrecheckRun *run, GError **error)
{
    const PrecheckOptions *options = run->options;
    for (size_t i = 0; i < options->source_count; i++) {
        const PrecheckSource *source = &options->sources[i];
        SourceCheck check = {.source = source,
                             .id = source->config->source_id,
                             .facts = &run->findings->facts->sources[i]};
        if (!options->remove_meta &&
            !progress_exists(run->target, options->task->meta_schema, options->task->name, check.id,
                             &check.continues, error))
            return false;
        check.copies = options->task->mode != TASK_MODE_INCREMENTAL && !check.continues;
        run->any_continues |= check.continues;
        g_autoptr(TaskConfig) previous = NULL;
        if (check.continues && !read_previous_file(run, &check, &previous, error))
            return false;
        check.previous = previous;
        if (!check_source(run, &check, error)) {
            g_prefix_error(error, "source %s: ", check.id);
            return false;
        }
    }
    return true;
}

/* This needs the target's tables, so each source that is copied is visited once more. */
static bool check_copies(PrecheckRun *run, GError **error)
{
    Findings *findings = run->findings;
    g_autoptr(GHashTable) schemas = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) names = string_map_new(NULL);
    g_autoptr(MergedKeys) merged_keys = merged_keys_new();
    CopyCheck copy = {.findings = findings,
                      .merged_keys = merged_keys,
                      .target = run->target,
                      .schemas = schemas,
                      .constraints = names,
                      .search_ms = findings->for_plan ? PLAN_SEARCH_MS : QUICK_SEARCH_MS};
    if (!precheck_target_settings(findings, run->target, &copy.key_policy, error))
        return false;
    for (guint i = 0; precheck_judges_definitions(findings) && i < run->shards->len; i++) {
        if (!findings->facts->sources[i].copies)
            continue;
        const PrecheckSource *source = &run->options->sources[i];
        g_autoptr(Db) db = db_connect(&source->config->from, run->options->cancel, error);
        SourceCheck check = {.source = source, .id = source->config->source_id, .db = db};
        copy.check = &check;
        if (!db || !precheck_definitions(&copy, run->shards->pdata[i], error)) {
            g_prefix_error(error, "judge the tables of source %s: ", check.id);
            return false;
        }
    }
    return true;
}

static bool check_target(PrecheckRun *run, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) schemas = g_ptr_array_new();
    FOR_EACH (const Destination, destination, run->destinations)
        if (g_hash_table_add(seen, destination->name.schema))
            g_ptr_array_add(schemas, destination->name.schema);
    g_autoptr(ServerInventory) inventory = inventory_read(run->target, schemas, error);
    if (!inventory)
        return false;
    FOR_EACH (Destination, destination, run->destinations) {
        destination->actual = precheck_inventory_find(inventory, &destination->name);
        precheck_destination(run->findings, destination);
    }
    return precheck_target_server(run->findings, run->target, error) &&
           precheck_guards(run->findings, run->target, run->destinations, error) &&
           precheck_target_rows(run->findings, run->target, run->destinations, error) &&
           precheck_target_privileges(run->findings, run->target, run->destinations,
                                      run->any_continues, error) &&
           precheck_target_grants(run->findings, run->target, run->destinations, run->any_old,
                                  error) &&
           check_copies(run, error);
}

static bool check_all(Findings *findings, GPtrArray *connections, GError **error)
{
    const PrecheckOptions *options = findings->options;
    g_autoptr(GPtrArray) inventories = POINTERS_FREED_BY(precheck_inventory_free);
    g_autoptr(GPtrArray) destinations = g_ptr_array_new_with_free_func(free_destination);
    g_autoptr(GHashTable) by_name = table_name_index_new();
    g_autoptr(Db) target = db_connect(&options->task->target, options->cancel, error);
    g_autoptr(GPtrArray) shards = POINTERS_FREED_BY(g_ptr_array_unref);
    g_autoptr(Grants) grants = target ? grants_read(target, error) : NULL;
    findings->target_grants = grants;
    PrecheckRun run = {.options = options,
                       .findings = findings,
                       .target = target,
                       .inventories = inventories,
                       .shards = shards,
                       .destinations = destinations,
                       .by_name = by_name,
                       .connections = connections};
    if (target)
        precheck_connection(findings, connections, NULL, &options->task->target, target);
    if (grants && !check_sources(&run, error))
        return false;
    if (grants && check_target(&run, error))
        return true;
    g_prefix_error(error, "target: ");
    return false;
}

GPtrArray *precheck_run(const PrecheckOptions *options, Arena *arena, PrecheckFacts *facts,
                        GError **error)
{
    g_auto(PrecheckFacts) own = {0};
    precheck_facts_init(&own, options->source_count);
    Findings findings;
    findings_init(&findings, options, arena);
    findings.facts = facts ? facts : &own;
    findings.for_plan = facts != NULL;
    GPtrArray *connections = g_ptr_array_new();
    bool complete = !findings_want(&findings, "all") || check_all(&findings, connections, error);
    g_autoptr(GPtrArray) list = findings_finish(&findings);
    g_ptr_array_extend_and_steal(list, connections);
    if (complete)
        return g_steal_pointer(&list);
    g_prefix_error(error, "precheck: ");
    if (error && !*error_hint(*error))
        error_set_hint(error, "check the address, the account and the TLS files; if they work only "
                              "from the workers' hosts, set ignore-checking-items: [all]");
    return NULL;
}
