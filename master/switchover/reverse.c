#include "master/switchover/reverse.h"

#include "lib/base/error.h"
#include "lib/catalog/listing.h"
#include "lib/config/task_tables.h"
#include "lib/config/text.h"
#include "lib/rpc/json.h"
#include "lib/rules/expression.h"
#include "lib/rules/extract.h"
#include "relay/source/source.h"

#define SUFFIX "-reverse"

enum {
    MAX_NAME = 32, /* of a source */
    DIGEST_DIGITS = 8,
};

/* What the reverse task has in common with the task. */
static const char *const SHARED_KEYS[] = {
    "meta-schema", "timezone",          "accounts",           "ignore-checking-items",
    "online-ddl",  "online-ddl-scheme", "shadow-table-rules", "trash-table-rules",
};

char *reverse_name(const char *task)
{
    if (g_utf8_strlen(task, -1) + strlen(SUFFIX) <= MAX_NAME)
        return g_strconcat(task, SUFFIX, NULL);
    g_autofree char *start =
        g_utf8_substring(task, 0, MAX_NAME - strlen(SUFFIX) - DIGEST_DIGITS - 1);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, task, -1);
    return g_strdup_printf("%s-%.*s" SUFFIX, start, DIGEST_DIGITS, digest);
}

static bool refuse(GError **error, const char *reason, const TableName *name)
{
    g_autofree char *label = name ? table_name_format(name) : g_strdup("");
    error_report(error, ERROR_UNSUPPORTED, "the task cannot be reversed, as %s%s%s", reason,
                 name ? " " : "", label);
    return error_set_hint(error, "--no-reverse switches with no way back");
}

static const InstanceConfig *instance_of(const ReverseModel *model)
{
    return model->task->config->instances->pdata[0];
}

/* Sets *routed to the name as the target keeps it, or leaves it NULL. */
static bool route(const ReverseModel *model, const TableName *name, TableName **routed,
                  GError **error)
{
    g_auto(TableName) to = {0};
    if (!task_route(instance_of(model)->rules, model->task->config->meta_schema, name, &to, error))
        return false;
    if (to.schema)
        *routed = table_name_as_stored(to.schema, to.table,
                                       db_server(model->target)->lower_case_table_names == 1);
    return true;
}

static bool check_table(const Rules *rules, const TableName *name, GError **error)
{
    if (rules_filter_rows(rules, name))
        return refuse(error, "a filter drops changes to", name);
    g_autoptr(GPtrArray) extracted = rules_extract(rules, name, error);
    return extracted && (extracted->len == 0 || refuse(error, "a route adds columns to", name));
}

/* From the target's name of each schema, table and view to the source's, which is in listed. */
static GHashTable *invert_routes(const ReverseModel *model, const GPtrArray *listed, GError **error)
{
    g_autoptr(GHashTable) origins = table_name_map_new(NULL);
    FOR_EACH (ServerObject, object, listed) {
        g_autoptr(TableName) routed = NULL;
        if (!route(model, &object->name, &routed, error) ||
            (routed && routed->table && !object->is_view &&
             !check_table(instance_of(model)->rules, &object->name, error)))
            return NULL;
        if (routed && g_hash_table_contains(origins, routed)) {
            refuse(error, "it merges into", routed);
            return NULL;
        }
        if (routed)
            g_hash_table_insert(origins, g_steal_pointer(&routed), &object->name);
    }
    return g_steal_pointer(&origins);
}

/* A pattern for just that name. */
static json_t *exactly(const char *name)
{
    if (!name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-")])
        return json_string(name);
    g_autofree char *escaped = g_regex_escape_string(name, -1);
    return json_sprintf("~^%s\\z", escaped);
}

typedef struct {
    json_t *routes;
    json_t *schemas;
    json_t *ignored;
} ReverseRules;

static void add_route(const ReverseRules *rules, const TableName *from, const TableName *to)
{
    json_t *route = json_pack("{s:o, s:s}", "schema-pattern", exactly(from->schema),
                              "target-schema", to->schema);
    if (from->table)
        json_object_update_new(route, json_pack("{s:o, s:s}", "table-pattern", exactly(from->table),
                                                "target-table", to->table));
    g_autofree char *name = g_strdup_printf("back-%zu", json_object_size(rules->routes) + 1);
    json_object_set_new(rules->routes, name, route);
}

static void ignore(const ReverseRules *rules, const char *schema, json_t *table_pattern)
{
    json_array_append_new(rules->ignored, json_pack("{s:o, s:o}", "db-name", exactly(schema),
                                                    "tbl-name", table_pattern));
}

/* listed is the target's. Of a schema that only table routes lead to, it takes only those tables.
 */
static void add_rules(const ReverseRules *rules, GHashTable *origins, const GPtrArray *listed)
{
    g_autoptr(GHashTable) visited = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    FOR_EACH (const ServerObject, object, listed) {
        const TableName *name = &object->name;
        const TableName *origin = g_hash_table_lookup(origins, name);
        const TableName *home = g_hash_table_lookup(origins, &(TableName){name->schema, NULL});
        if (!origin && home)
            ignore(rules, name->schema, exactly(name->table));
        if (!origin)
            continue;
        if (!name->table)
            json_array_append_new(rules->schemas, exactly(name->schema));
        TableName by_default = {name->table && home ? home->schema : name->schema, name->table};
        if (!table_name_equal(&by_default, origin))
            add_route(rules, name, origin);
        if (!home) {
            const char *others = g_hash_table_lookup(visited, name->schema);
            g_autofree char *escaped = g_regex_escape_string(name->table, -1);
            g_hash_table_insert(visited, name->schema,
                                g_strconcat(escaped, others ? "|" : NULL, others, NULL));
        }
    }
    FOR_EACH_ENTRY (schema, tables, visited) {
        json_array_append_new(rules->schemas, exactly(schema));
        ignore(rules, schema, json_sprintf("~^(?!(?:%s)\\z)", (char *)tables));
    }
}

/* A new table with the name of one that the old server has of its own must not replace that. */
static void shield_old_tables(const ReverseModel *model, const ReverseRules *rules,
                              GHashTable *origins, const GPtrArray *sources)
{
    bool folds = db_server(model->target)->lower_case_table_names == 1;
    g_autoptr(GHashTable) homes = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_KEY (TableName, routed, origins)
        if (!routed->table)
            g_hash_table_insert(homes, ((TableName *)g_hash_table_lookup(origins, routed))->schema,
                                routed->schema);
    FOR_EACH (const ServerObject, object, sources) {
        const char *home =
            object->name.table ? g_hash_table_lookup(homes, object->name.schema) : NULL;
        g_autoptr(TableName) namesake =
            home ? table_name_as_stored(home, object->name.table, folds) : NULL;
        if (namesake && !g_hash_table_contains(origins, namesake))
            ignore(rules, namesake->schema, exactly(namesake->table));
    }
}

/* Takes file. */
static char *graft(char *file, const char *to, const char *other, const char *from, GError **error)
{
    g_autofree char *before = file;
    return before
               ? config_text_graft(slice_of_string(before), to, slice_of_string(other), from, error)
               : NULL;
}

static char *write_task(const ReverseModel *model, const char *name, GHashTable *origins,
                        const GPtrArray *sources, const GPtrArray *targets, GError **error)
{
    ReverseRules rules = {json_object(), json_array(), json_array()};
    add_rules(&rules, origins, targets);
    shield_old_tables(model, &rules, origins, sources);
    json_t *route_names = json_array();
    for (void *at = json_object_iter(rules.routes); at;
         at = json_object_iter_next(rules.routes, at))
        json_array_append_new(route_names, json_string(json_object_iter_key(at)));
    g_autoptr(json_t) file =
        json_pack("{s:s, s:s, s:b, s:[{s:s, s:s, s:o, s:i}], s:{s:{s:o, s:o}}, s:o}", "name", name,
                  "task-mode", "incremental", "case-sensitive",
                  db_server(model->target)->lower_case_table_names == 0, "mysql-instances",
                  "source-id", name, "block-allow-list", "moved", "route-rules", route_names,
                  "syncer-thread", instance_of(model)->worker_count, "block-allow-list", "moved",
                  "do-dbs", rules.schemas, "ignore-tables", rules.ignored, "routes", rules.routes);
    /* An empty list would take every database. */
    if (json_array_size(rules.schemas) == 0) {
        refuse(error, "the target has none of its databases", NULL);
        return NULL;
    }
    char *text = graft(json_dumps(file, JSON_INDENT(2)), "target-database", model->source_text,
                       "from", error);
    for (size_t i = 0; i < G_N_ELEMENTS(SHARED_KEYS); i++)
        text = graft(text, SHARED_KEYS[i], model->task_text, SHARED_KEYS[i], error);
    return text;
}

static char *write_source(const ReverseModel *model, const char *name, GError **error)
{
    g_autofree char *mode = db_is_mariadb(model->target)
                                ? g_strdup("ON")
                                : db_query_text(model->target, "SELECT @@gtid_mode", error);
    g_autoptr(json_t) file =
        json_pack("{s:s, s:b}", "source-id", name, "enable-gtid", g_strcmp0(mode, "ON") == 0);
    return graft(mode ? json_dumps(file, 0) : NULL, "from", model->task_text, "target-database",
                 error);
}

bool reverse_check_rules(const ReverseModel *model, GError **error)
{
    if (model->task->config->instances->len > 1)
        return refuse(error, "it has several sources", NULL);
    if (rules_have_mappings(instance_of(model)->rules))
        return refuse(error, "it has column mappings", NULL);
    if (instance_of(model)->copy.where)
        return refuse(error, "its copy takes only some rows", NULL);
    if (!db_can(model->target, HAS_BINLOG))
        return refuse(error, "its target has no binlog", NULL);
    g_autoptr(GPtrArray) listed =
        server_list(model->source, LIST_SCHEMAS | LIST_TABLES, NULL, error);
    g_autoptr(GHashTable) origins = listed ? invert_routes(model, listed, error) : NULL;
    return origins != NULL;
}

bool reverse_write_files(const ReverseModel *model, char **task_text, char **source_text,
                         GError **error)
{
    const ListParts all = LIST_SCHEMAS | LIST_TABLES | LIST_VIEWS;
    g_autoptr(GPtrArray) sources = server_list(model->source, all, NULL, error);
    g_autoptr(GHashTable) origins = sources ? invert_routes(model, sources, error) : NULL;
    g_autoptr(GPtrArray) targets = origins ? server_list(model->target, all, NULL, error) : NULL;
    g_autofree char *name = reverse_name(model->task->config->name);
    *task_text = targets ? write_task(model, name, origins, sources, targets, error) : NULL;
    *source_text = *task_text ? write_source(model, name, error) : NULL;
    return *source_text != NULL;
}

bool reverse_check_round_trip(const ReverseModel *model, const TaskConfig *forward, GError **error)
{
    const InstanceConfig *instance = forward->instances->pdata[0];
    bool folds = db_server(model->source)->lower_case_table_names == 1;
    g_autoptr(GPtrArray) listed = server_list(model->source, LIST_TABLES, NULL, error);
    FOR_EACH (const ServerObject, object, listed) {
        g_autoptr(TableName) there = NULL;
        g_auto(TableName) back = {0};
        if (!route(model, &object->name, &there, error) ||
            (there && !task_route(instance->rules, forward->meta_schema, there, &back, error)))
            return false;
        g_autoptr(TableName) stored =
            back.schema ? table_name_as_stored(back.schema, back.table, folds) : NULL;
        if (there && !(stored && table_name_equal(stored, &object->name)))
            return refuse(error, "its own rules would not lead back to the new table",
                          &object->name);
    }
    return listed != NULL;
}

GPtrArray *reverse_list_missed_schemas(const ReverseModel *model, const TaskConfig *forward,
                                       GError **error)
{
    const InstanceConfig *instance = forward->instances->pdata[0];
    g_autoptr(GPtrArray) listed = server_list(model->source, LIST_SCHEMAS, NULL, error);
    g_autoptr(GPtrArray) missed = strings_new();
    FOR_EACH (const ServerObject, object, listed) {
        g_autoptr(TableName) there = NULL;
        g_auto(TableName) taken = {0};
        if (!route(model, &object->name, &there, error) ||
            !task_route(instance->rules, forward->meta_schema, &object->name, &taken, error))
            return NULL;
        if (!there && taken.schema)
            g_ptr_array_add(missed, g_strdup(object->name.schema));
    }
    return listed ? g_steal_pointer(&missed) : NULL;
}
