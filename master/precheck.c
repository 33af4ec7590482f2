/* Finds out which tables a task takes and where they go, and runs each precheck on them. */
#include "lib/base/error.h"
#include "lib/catalog/listing.h"
#include "lib/rpc/message.h"
#include "lib/rules/online_ddl.h"
#include "master/precheck_private.h"
#include "meta/progress/progress.h"

enum {
    MYSQL_8 = 80000,
};

typedef struct {
    const PrecheckOptions *options;
    Findings *findings;
    Db *target;
    GPtrArray *inventories;  /* which hold the shards' tables */
    GPtrArray *destinations; /* Destination, in the order in which they were met */
    GHashTable *by_name;     /* TableName to Destination */
    bool any_continues;
    bool any_old;
    GPtrArray *connections;
} Survey;

static GPtrArray *list_included_schemas(const SourceCheck *check, GError **error)
{
    g_autoptr(GPtrArray) listed = server_list(check->db, LIST_SCHEMAS, NULL, error);
    if (!listed)
        return NULL;
    g_autoptr(GPtrArray) schemas = g_ptr_array_new_with_free_func(g_free);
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

static const char *label_of(Arena *arena, const TableName *name, const char *source_id)
{
    g_autofree char *quoted = table_name_format(name);
    return source_id ? message_printf(arena, "%s of source %s", quoted, source_id)
                     : message_string(arena, quoted);
}

static void free_destination(void *data)
{
    Destination *destination = data;
    table_name_clear(&destination->name);
    g_ptr_array_unref(destination->shards);
    g_free(destination);
}

static void route_shard(Survey *survey, Shard *shard)
{
    g_auto(TableName) to = {0};
    g_autoptr(GError) cause = NULL;
    if (!rules_route(shard->rules, &shard->table->name, &to, &cause)) {
        findings_add(survey->findings, shard->copied ? SEVERITY_ERROR : SEVERITY_WARNING,
                     "table_schema", "change the routes so that only one of them matches", "%s: %s",
                     shard->label, cause->message);
        return;
    }
    Destination *destination = g_hash_table_lookup(survey->by_name, &to);
    if (!destination) {
        destination = g_new0(Destination, 1);
        table_name_set(&destination->name, to.schema, to.table);
        destination->label = label_of(survey->findings->arena, &to, NULL);
        destination->shards = g_ptr_array_new();
        g_ptr_array_add(survey->destinations, destination);
        g_hash_table_insert(survey->by_name, &destination->name, destination);
    }
    destination->copied |= shard->copied;
    g_ptr_array_add(destination->shards, shard);
}

static bool is_in_inventory(const void *inventory, const TableName *name)
{
    return precheck_inventory_find(inventory, name) != NULL;
}

/* Adds a Shard to shards if the task takes the table. */
static bool consider_table(Survey *survey, const SourceCheck *check, const Inventory *inventory,
                           const ListedTable *table, GPtrArray *shards, GError **error)
{
    const InstanceConfig *instance = check->source->instance;
    Arena *arena = survey->findings->arena;
    TableSet present = {is_in_inventory, inventory};
    g_auto(TableName) real = {0};
    OnlineRole role = rules_online_role_among(instance->rules, &table->name, present, &real);
    bool included = false;
    bool selected = false;
    if (!rules_include(instance->rules, &table->name, &included, error) ||
        !copy_config_selects(&instance->copy, &table->name, &selected, error))
        return false;
    /* Replication passes over a tool's table that the target lacks. */
    bool left_out =
        role != ONLINE_REAL && (!check->copies || !included ||
                                rules_online_leaves_out(instance->rules, &table->name, present));
    if (left_out && role == ONLINE_SHADOW && !check->continues &&
        survey->options->task->mode != TASK_MODE_FULL)
        findings_add(survey->findings, SEVERITY_WARNING, "online_ddl",
                     "to spare that, wait until the tool has finished; if this is a real table, "
                     "set online-ddl: false",
                     "%s is the shadow of an online schema change: unless the target has it, the "
                     "table that it replaces is resynced at the swap",
                     label_of(arena, &table->name, check->id));
    if (!included || left_out || (!selected && survey->options->task->mode == TASK_MODE_FULL))
        return true;
    Shard *shard = arena_array(arena, Shard, 1);
    *shard = (Shard){check->id,
                     label_of(arena, &table->name, check->id),
                     table,
                     instance->rules,
                     check->copies && selected,
                     &check->source->config->from};
    g_ptr_array_add(shards, shard);
    precheck_shard(survey->findings, shard);
    route_shard(survey, shard);
    return true;
}

static bool check_source(Survey *survey, SourceCheck *check, GError **error)
{
    Findings *findings = survey->findings;
    g_autoptr(Db) db = check->db =
        db_connect(&check->source->config->from, survey->options->cancel, error);
    g_autoptr(GPtrArray) schemas = db ? list_included_schemas(check, error) : NULL;
    if (!schemas || !precheck_source_server(findings, check, error))
        return false;
    precheck_connection(findings, survey->connections, check->id, &check->source->config->from, db);
    survey->any_old |= db_server(db)->flavor == DB_MARIADB || db_server(db)->version < MYSQL_8;
    if (survey->options->task->mode != TASK_MODE_FULL &&
        (!precheck_binlog(findings, check, error) ||
         !precheck_cascades(findings, check, survey->target, error)))
        return false;
    if (!precheck_loop(findings, check, survey->target, error) ||
        !precheck_twin_programs(findings, check, survey->target, error))
        return false;
    Inventory *inventory = inventory_read(db, schemas, error);
    if (!inventory)
        return false;
    g_ptr_array_add(survey->inventories, inventory);
    const GPtrArray *tables = inventory_tables(inventory);
    g_autoptr(GPtrArray) shards = g_ptr_array_new();
    for (guint i = 0; i < tables->len; i++)
        if (!consider_table(survey, check, inventory, g_ptr_array_index(tables, i), shards, error))
            return false;
    return !check->copies || precheck_copy_privileges(findings, check, shards, error);
}

static bool check_sources(Survey *survey, GError **error)
{
    const PrecheckOptions *options = survey->options;
    for (size_t i = 0; i < options->source_count; i++) {
        const PrecheckSource *source = &options->sources[i];
        SourceCheck check = {.source = source, .id = source->config->source_id};
        if (!options->remove_meta &&
            !progress_exists(survey->target, options->task->meta_schema, options->task->name,
                             check.id, &check.continues, error))
            return false;
        check.copies = options->task->mode != TASK_MODE_INCREMENTAL && !check.continues;
        survey->any_continues |= check.continues;
        if (!check_source(survey, &check, error)) {
            g_prefix_error(error, "source %s: ", check.id);
            return false;
        }
    }
    return true;
}

static bool check_target(Survey *survey, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) schemas = g_ptr_array_new();
    for (guint i = 0; i < survey->destinations->len; i++) {
        const Destination *destination = g_ptr_array_index(survey->destinations, i);
        if (g_hash_table_add(seen, destination->name.schema))
            g_ptr_array_add(schemas, destination->name.schema);
    }
    g_autoptr(Inventory) inventory = inventory_read(survey->target, schemas, error);
    if (!inventory)
        return false;
    for (guint i = 0; i < survey->destinations->len; i++) {
        Destination *destination = g_ptr_array_index(survey->destinations, i);
        destination->actual = precheck_inventory_find(inventory, &destination->name);
        precheck_destination(survey->findings, destination);
    }
    return precheck_target_server(survey->findings, survey->target, error) &&
           precheck_guards(survey->findings, survey->target, survey->destinations, error) &&
           precheck_target_rows(survey->findings, survey->target, survey->destinations, error) &&
           precheck_target_privileges(survey->findings, survey->target, survey->destinations,
                                      survey->any_continues, error) &&
           precheck_target_grants(survey->findings, survey->target, survey->destinations,
                                  survey->any_old, error);
}

static bool check_all(Findings *findings, GPtrArray *connections, GError **error)
{
    const PrecheckOptions *options = findings->options;
    g_autoptr(GPtrArray) inventories =
        g_ptr_array_new_with_free_func((GDestroyNotify)precheck_inventory_free);
    g_autoptr(GPtrArray) destinations = g_ptr_array_new_with_free_func(free_destination);
    g_autoptr(GHashTable) by_name = g_hash_table_new(table_name_hash, table_name_equal);
    g_autoptr(Db) target = db_connect(&options->task->target, options->cancel, error);
    Survey survey = {.options = options,
                     .findings = findings,
                     .target = target,
                     .inventories = inventories,
                     .destinations = destinations,
                     .by_name = by_name,
                     .connections = connections};
    if (target)
        precheck_connection(findings, connections, NULL, &options->task->target, target);
    if (target && !check_sources(&survey, error))
        return false;
    if (target && check_target(&survey, error))
        return true;
    g_prefix_error(error, "target: ");
    return false;
}

GPtrArray *precheck_run(const PrecheckOptions *options, Arena *arena, GError **error)
{
    Findings findings;
    findings_init(&findings, options, arena);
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
