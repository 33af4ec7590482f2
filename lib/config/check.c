#include "lib/config/check.h"

#include "lib/config/sections.h"

enum {
    DEFAULT_THREADS = 4,
    DEFAULT_CHUNK_MS = 500,
    DEFAULT_FIRST_DELAY_MS = 100,
    DEFAULT_SETTLE_MS = 2000,
    DEFAULT_TIMEOUT_MS = 60000,
    DEFAULT_MAX_FINDINGS = 1000,
    MAX_FINDINGS = 10000,
    MIN_INTERVAL_MS = 1000,
    POSTGRES_PORT = 5432,
    MAX_DATABASE_NAME_LENGTH = 32,
};

static const Key RECHECK_KEYS[] = {
    {"first-delay", .type = KEY_DURATION},
    {"settle-time", .type = KEY_DURATION},
    {"timeout", .type = KEY_DURATION},
    {0},
};

static const Key FURTHER_DATABASE_KEYS[] = {
    {"server", KEY_SECTION, .required = true, .keys = DATABASE_KEYS},
    {"postgres-database", .type = KEY_TEXT},
    {0},
};

static const Key SHARD_KEYS[] = {
    {"database", .type = KEY_TEXT},
    {"schema", KEY_TEXT, .required = true},
    {"table", KEY_TEXT, .required = true},
    {0},
};

static const Key TABLE_KEYS[] = {
    {"match", KEY_TEXT, SHAPE_LIST, .required = true},
    {"ignore-columns", KEY_TEXT, .shape = SHAPE_LIST},
    {"rename-columns", KEY_TEXT, .shape = SHAPE_NAMED},
    {"transforms", KEY_TEXT, .shape = SHAPE_NAMED},
    {"range", .type = KEY_TEXT},
    {"target-range", .type = KEY_TEXT},
    {"shards", KEY_SECTION, SHAPE_LIST, .keys = SHARD_KEYS},
    {"shard-index", .type = KEY_TEXT},
    {"chunk-size", KEY_NUMBER, .max = CHECK_MAX_CHUNK_ROWS},
    {0},
};

const Key CHECK_KEYS[] = {
    {"threads", KEY_NUMBER, .max = CHECK_MAX_THREADS},
    {"chunk-size", KEY_NUMBER, .max = CHECK_MAX_CHUNK_ROWS},
    {"chunk-time", .type = KEY_DURATION},
    {"rows-per-second", .type = KEY_NUMBER},
    {"busy-threads", KEY_NUMBER, .max = INT32_MAX},
    {"recheck", KEY_SECTION, .keys = RECHECK_KEYS},
    {"max-findings", KEY_NUMBER, .max = MAX_FINDINGS},
    {"every", .type = KEY_DURATION},
    {"postgres-database", .type = KEY_TEXT},
    {"databases", KEY_SECTION, SHAPE_NAMED, .keys = FURTHER_DATABASE_KEYS},
    {"only", KEY_TEXT, .shape = SHAPE_LIST},
    {"tables", KEY_SECTION, SHAPE_LIST, .keys = TABLE_KEYS},
    {0},
};

static void database_free(void *data)
{
    CheckDatabase *database = data;
    g_free(database->name);
    database_clear(&database->config);
    g_free(database->postgres_database);
    g_free(database);
}

static void shard_clear(void *shard)
{
    table_name_clear(&((CheckShard *)shard)->name);
}

static void table_free(void *data)
{
    CheckTableConfig *table = data;
    g_free(table->place);
    g_clear_pointer(&table->tables, table_globs_free);
    g_ptr_array_unref(table->ignored_columns);
    g_hash_table_unref(table->renamed);
    g_hash_table_unref(table->transforms);
    g_free(table->range);
    g_free(table->target_range);
    g_array_unref(table->shards);
    g_free(table->shard_index);
    g_free(table);
}

void check_config_clear(CheckConfig *check)
{
    g_free(check->postgres_database);
    g_clear_pointer(&check->databases, g_ptr_array_unref);
    g_clear_pointer(&check->only, table_globs_free);
    g_clear_pointer(&check->tables, g_ptr_array_unref);
}

void check_config_keep_only_pace(CheckConfig *check)
{
    g_clear_pointer(&check->postgres_database, g_free);
    g_clear_pointer(&check->only, table_globs_free);
    g_ptr_array_set_size(check->tables, 0);
    g_ptr_array_set_size(check->databases, 0);
}

static bool read_globs(const Node *list, bool case_sensitive, TableGlobs **globs, GError **error)
{
    *globs = list ? table_globs_new(case_sensitive) : NULL;
    for (unsigned i = 0; i < node_count(list); i++)
        if (!table_globs_add(*globs, node_at(list, i)->text, error))
            return node_blame(node_at(list, i), error);
    return true;
}

static bool fit_to_postgres(const Node *server, DbConfig *config, GError **error)
{
    if (!node_get(server, "port"))
        config->port = POSTGRES_PORT;
    if (config->max_allowed_packet)
        node_warn(node_get(server, "max-allowed-packet"),
                  "no effect: PostgreSQL has no such limit");
    return !config->cert_allowed_cn ||
           node_fail(node_get(server, "security"), error,
                     "not supported: cert-allowed-cn with PostgreSQL, whose certificate must name "
                     "the host");
}

static bool read_database(const Node *entry, const PasswordKey *key, CheckConfig *check,
                          GError **error)
{
    CheckDatabase *database = g_new0(CheckDatabase, 1);
    g_ptr_array_add(check->databases, database);
    database->name = g_strdup(entry->key);
    database->postgres_database = node_dup(entry, "postgres-database");
    Node name = *entry;
    name.text = entry->key;
    if (g_str_equal(entry->key, CHECK_OWN_TARGET))
        return node_fail(entry, error, "is the name of target-database itself");
    const Node *server = node_get(entry, "server");
    return identifier_check(&name, MAX_DATABASE_NAME_LENGTH, error) &&
           database_read(server, key, &database->config, error) &&
           (!database->postgres_database || fit_to_postgres(server, &database->config, error));
}

static bool read_shard(const Node *entry, const CheckConfig *check, GArray *shards, GError **error)
{
    const Node *name = node_get(entry, "database");
    CheckShard shard = {0};
    for (guint i = 0; name && i < check->databases->len; i++)
        if (g_str_equal(((CheckDatabase *)check->databases->pdata[i])->name, name->text))
            shard.database = check->databases->pdata[i];
    if (name && !shard.database && !g_str_equal(name->text, CHECK_OWN_TARGET))
        return node_fail(name, error, "is not among check-data's databases");
    table_name_set(&shard.name, node_text(entry, "schema"), node_text(entry, "table"));
    g_array_append_val(shards, shard);
    for (guint i = 0; i + 1 < shards->len; i++) {
        const CheckShard *earlier = &g_array_index(shards, CheckShard, i);
        if (earlier->database == shard.database && table_name_equal(&earlier->name, &shard.name))
            return node_fail(entry, error, "is listed twice");
    }
    return true;
}

static bool read_pairs(const Node *map, bool is_sql, GHashTable *pairs, GError **error)
{
    for (unsigned i = 0; i < node_count(map); i++) {
        const Node *pair = node_at(map, i);
        if (!*pair->text)
            return node_fail(pair, error, "is empty");
        if (is_sql && !condition_check(pair, pair->text, error))
            return false;
        g_hash_table_insert(pairs, g_strdup(pair->key), g_strdup(pair->text));
    }
    return true;
}

static bool read_table(const Node *entry, bool case_sensitive, CheckConfig *check, GError **error)
{
    CheckTableConfig *table = g_new(CheckTableConfig, 1);
    *table = (CheckTableConfig){
        .place = g_strdup_printf("%s:%u", entry->document->origin, entry->line),
        .ignored_columns = node_strings(node_get(entry, "ignore-columns")),
        .renamed = string_map_new(g_free),
        .transforms = string_map_new(g_free),
        .range = node_dup(entry, "range"),
        .target_range = node_dup(entry, "target-range"),
        .shards = ARRAY_OF(CheckShard),
        .shard_index = node_dup(entry, "shard-index"),
        .chunk_rows = (uint64_t)node_number(entry, "chunk-size", 0),
    };
    g_array_set_clear_func(table->shards, shard_clear);
    g_ptr_array_add(check->tables, table);
    const Node *shards = node_get(entry, "shards");
    for (unsigned i = 0; i < node_count(shards); i++)
        if (!read_shard(node_at(shards, i), check, table->shards, error))
            return false;
    if (table->shard_index && !shards)
        return node_fail(node_get(entry, "shard-index"), error, "needs shards beside it");
    return read_globs(node_get(entry, "match"), case_sensitive, &table->tables, error) &&
           read_pairs(node_get(entry, "rename-columns"), false, table->renamed, error) &&
           read_pairs(node_get(entry, "transforms"), true, table->transforms, error) &&
           condition_check(node_get(entry, "range"), table->range, error) &&
           condition_check(node_get(entry, "target-range"), table->target_range, error) &&
           condition_check(node_get(entry, "shard-index"), table->shard_index, error);
}

bool check_config_read(const Node *root, const PasswordKey *key, DbConfig *target,
                       CheckConfig *check, GError **error)
{
    const Node *section = node_get(root, "check-data"), *recheck = node_get(section, "recheck");
    *check = (CheckConfig){
        .limits = {count_or(section, "threads", DEFAULT_THREADS),
                   (uint64_t)node_number(section, "chunk-size", 0),
                   MAX(node_number(section, "chunk-time", DEFAULT_CHUNK_MS), 1),
                   (uint64_t)node_number(section, "rows-per-second", 0),
                   count_or(section, "busy-threads", 0)},
        .recheck = {MAX(node_number(recheck, "first-delay", DEFAULT_FIRST_DELAY_MS), 1),
                    node_number(recheck, "settle-time", DEFAULT_SETTLE_MS),
                    MAX(node_number(recheck, "timeout", DEFAULT_TIMEOUT_MS), 1)},
        .max_findings = (uint64_t)node_number(section, "max-findings", DEFAULT_MAX_FINDINGS),
        .every_ms = node_number(section, "every", 0),
        .postgres_database = node_dup(section, "postgres-database"),
        .databases = g_ptr_array_new_with_free_func(database_free),
        .tables = g_ptr_array_new_with_free_func(table_free),
    };
    if (check->every_ms > 0 && check->every_ms < MIN_INTERVAL_MS)
        return node_fail(node_get(section, "every"), error, "must be at least 1s");
    if (check->postgres_database &&
        !fit_to_postgres(node_get(root, "target-database"), target, error))
        return false;
    const Node *databases = node_get(section, "databases"), *tables = node_get(section, "tables");
    for (unsigned i = 0; i < node_count(databases); i++)
        if (!read_database(node_at(databases, i), key, check, error))
            return false;
    bool case_sensitive = node_number(root, "case-sensitive", false);
    for (unsigned i = 0; i < node_count(tables); i++)
        if (!read_table(node_at(tables, i), case_sensitive, check, error))
            return false;
    return read_globs(node_get(section, "only"), case_sensitive, &check->only, error);
}
