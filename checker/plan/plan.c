#include "checker/plan/plan.h"

#include "checker/plan/plan_private.h"
#include "lib/base/error.h"
#include "lib/config/task_tables.h"
#include "lib/db/quote.h"
#include "lib/rules/online_ddl.h"

typedef struct {
    const PlanOptions *options;
    const CheckConfig *config;
    CheckPlan *plan;
    Readers *readers;
    const CheckServer *target;
    GHashTable *by_name; /* a routed TableName to its CheckTable */
    GHashTable *hollow;  /* the routed TableNames of sequences, and of tables that keep no rows */
} CheckPlanner;

static const CheckServer *add_server(CheckPlan *plan, CheckServer server)
{
    server.index = plan->servers->len;
    g_ptr_array_add(plan->servers, g_memdup2(&server, sizeof server));
    return plan->servers->pdata[server.index];
}

static void add_servers(CheckPlanner *planner)
{
    const TaskConfig *task = planner->options->task;
    for (guint i = 0; i < task->instances->len; i++) {
        const InstanceConfig *instance = task->instances->pdata[i];
        add_server(planner->plan, (CheckServer){.name = instance->source_id,
                                                .config = planner->options->sources[i]});
    }
    planner->target =
        add_server(planner->plan, (CheckServer){0, CHECK_OWN_TARGET, SIDE_TARGET, &task->target,
                                                planner->config->postgres_database});
    FOR_EACH (const CheckDatabase, database, planner->config->databases) {
        add_server(planner->plan, (CheckServer){0, database->name, SIDE_TARGET, &database->config,
                                                database->postgres_database});
    }
}

static void listed_table_clear(void *table)
{
    table_name_clear(&((ListedTable *)table)->name);
}

static int compare_listed(const void *a, const void *b)
{
    const TableName *first = a, *second = b;
    int order = strcmp(first->schema, second->schema);
    return order ? order : strcmp(first->table, second->table);
}

static GArray *list_tables(CheckPlanner *planner, const CheckServer *server, GError **error)
{
    g_autoptr(GArray) tables = ARRAY_CLEARED_BY(ListedTable, listed_table_clear);
    Reader *reader = readers_get(planner->readers, server, error);
    if (!reader || !reader->ops->list(reader, tables, error))
        return NULL;
    g_array_sort(tables, compare_listed);
    return g_steal_pointer(&tables);
}

static void fold(char **name)
{
    g_autofree char *written = *name;
    *name = g_utf8_strdown(written, -1);
}

static bool has_table(const void *listed, const TableName *name)
{
    return g_array_binary_search((GArray *)listed, name, compare_listed, NULL);
}

/* Where a shadow's ALTERs are replayed, the target has no old table after the swap. */
static bool is_swapped_out(CheckPlanner *planner, const Rules *rules, TableSet present,
                           const TableName *name, bool *swapped_out, GError **error)
{
    g_auto(TableName) real = {0};
    g_auto(TableName) routed = {0};
    *swapped_out = false;
    if (rules_online_role_among(rules, name, present, &real) != ONLINE_TRASH ||
        !rules_may_replay_alters(rules, &real, name))
        return true;
    Reader *target = readers_get(planner->readers, planner->target, error);
    if (!target || !rules_route(rules, name, &routed, error))
        return false;
    TableShape shape = {0};
    g_autoptr(GError) cause = NULL;
    target->ops->describe(target, &routed, &shape, &cause);
    table_shape_clear(&shape);
    *swapped_out = error_is(cause, ERROR_NOT_FOUND);
    return !cause || *swapped_out || error_move(error, &cause);
}

/* Sets *routed, which is zeroed, if the task brings the table's rows to the target. */
static bool route_table(CheckPlanner *planner, const InstanceConfig *instance, GArray *listed,
                        const TableName *name, TableName *routed, GError **error)
{
    TaskTables tables = task_tables_of(planner->options->task, instance);
    tables.present = &(TableSet){has_table, listed};
    TableChoice choice = TABLE_TAKEN;
    bool swapped_out = false;
    if (!task_tables_route(&tables, name, routed, &choice, error) ||
        (choice == TABLE_TAKEN &&
         !is_swapped_out(planner, tables.rules, *tables.present, name, &swapped_out, error)))
        return false;
    if (swapped_out || choice == LEFT_OUT_AS_ONLINE_DDL) {
        table_name_set(routed, NULL, NULL);
        omissions_add_table(&planner->plan->omitted,
                            rules_ask_for_alters(tables.rules) ? OMISSION_ONLINE_DDL
                                                               : OMISSION_ONLINE_DDL_UNASKED,
                            name);
    }
    return true;
}

static bool is_listed(const CheckPlanner *planner, const TableName *routed, bool *listed,
                      GError **error)
{
    *listed = true;
    return !planner->config->only ||
           table_globs_match(planner->config->only, routed, listed, error);
}

/* Sets *table, to NULL if it is not to be checked. */
static bool find_table(CheckPlanner *planner, const TableName *routed, CheckTable **table,
                       GError **error)
{
    const PlanOptions *options = planner->options;
    bool wanted = !name_is_meta(options->task->meta_schema, routed) &&
                  (!options->wants || options->wants(options->wants_data, routed));
    if (wanted && !is_listed(planner, routed, &wanted, error))
        return false;
    *table = wanted ? g_hash_table_lookup(planner->by_name, routed) : NULL;
    if (wanted && !*table) {
        *table = check_table_new(routed);
        (*table)->task = options->task;
        (*table)->own_target = planner->target;
        g_ptr_array_add(planner->plan->tables, *table);
        g_hash_table_insert(planner->by_name, &(*table)->name, *table);
    }
    return true;
}

static bool add_source(CheckPlanner *planner, const CheckServer *server, GError **error)
{
    const InstanceConfig *instance = planner->options->task->instances->pdata[server->index];
    const Reader *target = readers_get(planner->readers, planner->target, error);
    g_autoptr(GArray) listed = target ? list_tables(planner, server, error) : NULL;
    FOR_EACH_ELEMENT (const ListedTable, source, listed) {
        g_auto(TableName) routed = {0};
        CheckTable *table = NULL;
        if (!route_table(planner, instance, listed, &source->name, &routed, error))
            return false;
        if (!routed.schema)
            continue;
        if (target->folds_names) {
            fold(&routed.schema);
            fold(&routed.table);
        }
        bool wanted = false;
        if (!is_listed(planner, &routed, &wanted, error))
            return false;
        if (!wanted) {
            planner->plan->omitted.counts[OMISSION_ONLY]++;
            continue;
        }
        if (source->is_sequence) {
            omissions_add_table(&planner->plan->omitted, OMISSION_SEQUENCES, &source->name);
            g_hash_table_add(planner->hollow, table_name_copy(&routed));
            continue;
        }
        if (source->hollow) {
            omissions_add_table(&planner->plan->omitted, OMISSION_ENGINE, &source->name);
            g_ptr_array_add(planner->plan->warnings,
                            sql_format("%s:%t is not checked: its engine keeps no rows of its own",
                                       server->name, source->name.schema, source->name.table));
            g_hash_table_add(planner->hollow, table_name_copy(&routed));
            continue;
        }
        if (!find_table(planner, &routed, &table, error))
            return false;
        if (!table)
            continue;
        TablePart *part = check_table_add_part(table, server, &source->name);
        part->estimated_rows = source->estimated_rows;
        part->estimated_row_bytes = source->estimated_row_bytes;
    }
    return listed != NULL;
}

static bool add_target_only_tables(CheckPlanner *planner, GError **error)
{
    g_autoptr(GArray) listed = list_tables(planner, planner->target, error);
    FOR_EACH_ELEMENT (const ListedTable, own, listed) {
        CheckTable *table = NULL;
        if (!own->hollow && !own->is_sequence && !find_table(planner, &own->name, &table, error))
            return false;
    }
    return listed != NULL;
}

static bool gather_options(const CheckConfig *config, const TableName *name,
                           CheckTableOptions *options, GError **error)
{
    FOR_EACH (CheckTableConfig, entry, config->tables) {
        bool matched = false;
        if (!table_globs_match(entry->tables, name, &matched, error))
            return false;
        if (!matched)
            continue;
        g_ptr_array_add(options->entries, entry);
        options->range = entry->range ? entry->range : options->range;
        options->target_range = entry->target_range ? entry->target_range : options->target_range;
        options->shards = entry->shards->len > 0 ? entry->shards : options->shards;
        options->shard_index = entry->shard_index ? entry->shard_index : options->shard_index;
        options->chunk_rows = entry->chunk_rows ? entry->chunk_rows : options->chunk_rows;
    }
    return true;
}

static void add_target_parts(const CheckPlanner *planner, CheckTable *table, const GArray *shards)
{
    if (!shards)
        check_table_add_part(table, planner->target, &table->name);
    FOR_EACH_ELEMENT (const CheckShard, shard, shards) {
        guint place = 0;
        bool elsewhere = g_ptr_array_find(planner->config->databases, shard->database, &place);
        check_table_add_part(
            table,
            planner->plan->servers->pdata[planner->target->index + (elsewhere ? place + 1 : 0)],
            &shard->name);
    }
}

/* A target table that is absent is left with a zeroed shape. */
static bool describe_parts(CheckPlanner *planner, CheckTable *table, GPtrArray *absences,
                           GError **error)
{
    FOR_EACH_PART (part, table) {
        Reader *reader = readers_get(planner->readers, part->server, error);
        g_autoptr(GError) cause = NULL;
        if (!reader)
            return false;
        if (reader->ops->describe(reader, &part->name, &part->shape, &cause))
            continue;
        table_shape_clear(&part->shape);
        g_autofree char *name = table_part_format(part);
        if (part->server->side == SIDE_SOURCE || !error_is(cause, ERROR_NOT_FOUND)) {
            g_prefix_error(&cause, "%s: ", name);
            return error_move(error, &cause);
        }
        g_ptr_array_add(absences, g_strdup_printf("the table %s does not exist", name));
    }
    if (table->parts[SIDE_SOURCE]->len == 0)
        g_ptr_array_add(absences, g_strdup("no source has a table for it"));
    return true;
}

static void set_method(CheckTable *table, CheckMethod method, const char *reason)
{
    table->method = method;
    g_free(table->method_reason);
    table->method_reason = g_strdup(reason);
}

static bool plan_table(CheckPlanner *planner, Draft *draft, GError **error)
{
    CheckTable *table = draft->table;
    const CheckConfig *config = planner->config;
    if (!gather_options(config, &table->name, &draft->options, error))
        return false;
    if (g_hash_table_contains(planner->hollow, &table->name))
        table->keeps_rows = "a shard whose engine keeps no rows of its own";
    table->chunk_rows = draft->options.chunk_rows;
    add_target_parts(planner, table, draft->options.shards);
    GPtrArray *absences = config->skips_absent_tables ? table->warnings : table->problems;
    if (!describe_parts(planner, table, absences, error))
        return false;
    bool incomplete = absences->len > 0;
    if ((!incomplete && !plan_columns(draft, error)) || !plan_filters(draft, error))
        return false;
    if (incomplete) {
        set_method(table, config->skips_absent_tables ? METHOD_NONE : METHOD_COUNT,
                   "a table is missing");
    } else {
        if (!plan_method(draft, error))
            return false;
        plan_definitions(draft);
    }
    if (config->definitions_only)
        set_method(table, METHOD_NONE, "only definitions are compared");
    else if (planner->plan->quick && !incomplete)
        set_method(table, METHOD_COUNT, "--quick compares only the numbers of rows");
    return true;
}

static void fingerprint_part(GString *text, const CheckTable *table, const TablePart *part)
{
    const DbConfig *address = part->server->config;
    g_autofree char *definition = part->shape.def ? table_def_format(part->shape.def, "") : NULL;
    sql_append(text, "%q,%u,%q,%t,%q,%q,%q,%u", address->host, (uint64_t)address->port,
               part->server->postgres_database, part->name.schema, part->name.table, definition,
               part->condition, part->zone, (uint64_t)part->excuses);
    /* An earlier release cut by such a key, so its positions must not be taken up. */
    if (definition && strstr(definition, "_nopad_"))
        sql_append(text, "%u,", (uint64_t)(part->range_key ? range_key_width(part->range_key) : 0));
    if (part->mapping)
        column_mapping_apply(part->mapping, slice_of_string("1"), text, NULL);
    for (unsigned i = 0; i < table->column_count; i++) {
        const PartColumn *column = &part->columns[i];
        sql_append(text, "%q,%q,%q,", column->def ? column->def->name : NULL, column->expression,
                   column->constant);
    }
}

static char *fingerprint(const CheckTable *table)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%d,%u,%d;", table->method, table->compared_count,
                    table->has_target_range);
    for (unsigned i = 0; i < check_table_part_count(table); i++)
        fingerprint_part(text, table, check_table_nth_part(table, i));
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, (gssize)text->len);
}

/* What is wrong with one table alone does not stop the others. */
static bool plan_tables(CheckPlanner *planner, GError **error)
{
    g_autoptr(GHashTable) foreign_keys =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    FOR_EACH (CheckTable, table, planner->plan->tables) {
        g_autoptr(GPtrArray) entries = g_ptr_array_new();
        Draft draft = {
            planner->options->task, table, {.entries = entries}, planner->readers, foreign_keys};
        g_autoptr(GError) cause = NULL;
        if (!plan_table(planner, &draft, &cause)) {
            if (error_is_inconclusive(cause) || error_is(cause, ERROR_DB_ACCESS))
                return error_move(error, &cause);
            set_method(table, METHOD_NONE, "it cannot be checked");
            table->error = check_error_text(cause);
        }
        table->fingerprint = fingerprint(table);
    }
    return true;
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp((*(CheckTable *const *)a)->label, (*(CheckTable *const *)b)->label);
}

static bool warn_of_idle_entries(const CheckPlanner *planner, GError **error)
{
    const CheckPlan *plan = planner->plan;
    FOR_EACH (const CheckTableConfig, entry, planner->config->tables) {
        bool matched = false;
        for (guint t = 0; t < plan->tables->len && !matched; t++)
            if (!table_globs_match(entry->tables, &((CheckTable *)plan->tables->pdata[t])->name,
                                   &matched, error))
                return false;
        if (!matched)
            g_ptr_array_add(plan->warnings,
                            g_strdup_printf("%s matches no table of this check; it is matched "
                                            "against the names after routing",
                                            entry->place));
    }
    return true;
}

static bool warn_of_unfed_tables(CheckPlanner *planner, GError **error)
{
    g_autoptr(GArray) listed = list_tables(planner, planner->target, error);
    return listed && plan_unfed_tables(planner->plan, planner->options->task, planner->readers,
                                       listed, planner->hollow, error);
}

CheckPlan *check_plan_new(const PlanOptions *options, Cancel *cancel, GError **error)
{
    const CheckConfig *config = &options->task->check;
    g_autoptr(CheckPlan) plan = g_new(CheckPlan, 1);
    *plan = (CheckPlan){strings_new(), POINTERS_FREED_BY(check_table_free), strings_new(), config,
                        .quick = options->quick};
    g_autoptr(Readers) readers = readers_new(cancel);
    g_autoptr(GHashTable) by_name = table_name_index_new();
    g_autoptr(GHashTable) hollow = table_name_map_new(NULL);
    CheckPlanner planner = {options, config, plan, readers, NULL, by_name, hollow};
    add_servers(&planner);
    for (guint i = 0; i < options->task->instances->len; i++)
        if (options->sources[i] && !add_source(&planner, plan->servers->pdata[i], error))
            return NULL;
    if (config->expects_sources && !add_target_only_tables(&planner, error))
        return NULL;
    g_ptr_array_sort(plan->tables, compare_labels);
    return plan_tables(&planner, error) &&
                   (options->wants || (warn_of_idle_entries(&planner, error) &&
                                       warn_of_unfed_tables(&planner, error)))
               ? g_steal_pointer(&plan)
               : NULL;
}

void check_plan_delete_kept(CheckPlan *plan)
{
    FOR_EACH (CheckTable, table, plan->tables)
        table->deletes_kept = true;
}

const CheckTable *check_plan_find(const CheckPlan *plan, const TableName *name)
{
    FOR_EACH (const CheckTable, table, plan->tables)
        if (table_name_equal(&table->name, name))
            return table;
    return NULL;
}

void check_plan_free(CheckPlan *plan)
{
    g_ptr_array_unref(plan->tables);
    g_ptr_array_unref(plan->servers);
    g_ptr_array_unref(plan->warnings);
    omissions_clear(&plan->omitted);
    g_free(plan);
}
