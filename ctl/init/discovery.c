#include "ctl/init/discovery.h"

#include <unistd.h>

#include "ctl/init/protection.h"
#include "ctl/session/prompt.h"
#include "lib/base/error.h"
#include "lib/catalog/accounts.h"
#include "lib/catalog/listing.h"
#include "lib/catalog/visibility.h"
#include "lib/config/defaults.h"
#include "lib/db/security.h"
#include "lib/rpc/message.h"
#include "lib/rules/system_schema.h"
#include "meta/progress/progress.h"

#define WARN(found, ...) \
    MESSAGE_APPEND((found)->arena, (found), warnings, message_printf((found)->arena, __VA_ARGS__))

static char *label_of(Arena *arena, const DbConfig *db)
{
    return message_printf(arena, "%s@%s:%u", db->user, db->host, db->port);
}

static Db *log_in(Arena *arena, DbConfig *config, Cancel *cancel, GError **error)
{
    bool has_password = config->password != NULL;
    config->password = has_password ? config->password : "";
    g_autoptr(GError) cause = NULL;
    Db *db = db_connect(config, cancel, &cause);
    if (db)
        return db;
    if (has_password || !error_is(cause, ERROR_DB_ACCESS) || !error_server_code(cause)) {
        error_move(error, &cause);
    } else if (!isatty(STDIN_FILENO)) {
        error_move(error, &cause);
        error_set_hint(error, "add ?password-file=FILE to the URL, or run this on a terminal");
    } else {
        config->password = prompt_password(arena, label_of(arena, config), cancel, error);
        return config->password ? db_connect(config, cancel, error) : NULL;
    }
    return NULL;
}

static Db *connect_to(Discovery *found, DbConfig *config, Cancel *cancel, GError **error)
{
    Arena *arena = found->arena;
    Db *db = init_protection_choose(arena, config, cancel, error)
                 ? log_in(arena, config, cancel, error)
                 : NULL;
    if (!db)
        return NULL;
    g_autofree char *protection = db_security_describe(config, db_tls_version(db));
    MESSAGE_APPEND(arena, found, connections,
                   message_printf(arena, "%s: %s", label_of(arena, config), protection));
    return db;
}

static bool is_wanted(const InitSource *source, const char *schema)
{
    const char *wanted = source->url.database;
    if (schema_is_system(schema) || g_str_equal(schema, DEFAULT_META_SCHEMA))
        return false;
    if (!wanted || !source->server.lower_case_table_names)
        return !wanted || g_str_equal(schema, wanted);
    g_autofree char *folded = g_utf8_casefold(schema, -1);
    g_autofree char *wanted_folded = g_utf8_casefold(wanted, -1);
    return g_str_equal(folded, wanted_folded);
}

static bool measure_schema(Db *db, const char *name, uint64_t *count, uint64_t *bytes,
                           GError **error)
{
    g_autoptr(GPtrArray) tables =
        server_list(db, LIST_TABLES | LIST_DETAILS, (const char *[]){name, NULL}, error);
    FOR_EACH (const ServerObject, table, tables) {
        bool is_own =
            g_str_equal(table->name.schema, name); /* information_schema may ignore case */
        *count += is_own;
        *bytes += is_own ? table->bytes : 0;
    }
    return tables != NULL;
}

static bool read_schemas(Discovery *found, InitSource *source, Db *db, GError **error)
{
    g_autoptr(GPtrArray) names = server_list(db, LIST_SCHEMAS, NULL, error);
    g_autoptr(GArray) schemas = ARRAY_OF(InitSchema);
    for (guint i = 0; names && i < names->len; i++) {
        const char *name = message_string(found->arena, ((TableName *)names->pdata[i])->schema);
        if (!is_wanted(source, name))
            continue;
        uint64_t tables = 0, bytes = 0;
        if (!measure_schema(db, name, &tables, &bytes, error))
            return false;
        InitSchema schema = {name, found->target.database ? found->target.database : name, tables,
                             bytes};
        g_array_append_val(schemas, schema);
    }
    source->schema_count = schemas->len;
    source->schemas = arena_array(found->arena, InitSchema, schemas->len);
    for (guint i = 0; i < schemas->len; i++)
        source->schemas[i] = g_array_index(schemas, InitSchema, i);
    if (!names || schemas->len > 0)
        return names != NULL;
    if (source->url.database)
        return error_set(error, ERROR_NOT_FOUND, "the account sees no database `%s` to replicate",
                         source->url.database);
    WARN(found, "the account of %s sees no database to replicate", source->id);
    return true;
}

static bool warn_of_hidden(Discovery *found, const InitSource *source, Db *db, GError **error)
{
    VisibilityScope scope = {
        .database = source->url.database, .meta_schema = DEFAULT_META_SCHEMA, .for_cutover = true};
    g_autoptr(GPtrArray) missing = visibility_check(db, &scope, error);
    FOR_EACH (const MissingGrant, one, missing) {
        WARN(found,
             "the account of %s may not see %s, so %scutover gives no verdict; run there:\n%s",
             source->id, one->unseen,
             one->only_for_cutover ? "" : "what it cannot see is not copied and ", one->grant);
    }
    return missing != NULL;
}

static bool list_accounts(Discovery *found, const InitSource *source, Db *db, GError **error)
{
    const char **schemas = arena_array(found->arena, const char *, source->schema_count + 1);
    for (size_t i = 0; i < source->schema_count; i++)
        schemas[i] = source->schemas[i].name;
    g_autoptr(GError) cause = NULL;
    g_autofree char *own = db_query_text(db, "SELECT CURRENT_USER()", &cause);
    g_autoptr(GPtrArray) accounts = own ? accounts_list_granted(db, schemas, &cause) : NULL;
    FOR_EACH (const char, account, accounts) {
        bool is_listed = g_str_equal(account, own);
        for (size_t i = 0; i < found->n_accounts; i++)
            is_listed |= g_str_equal(account, found->accounts[i]);
        if (!is_listed)
            MESSAGE_APPEND(found->arena, found, accounts, message_string(found->arena, account));
    }
    /* The plan says what the account lacks for that. */
    return !cause || error_is(cause, ERROR_DB_REFUSED) || error_move(error, &cause);
}

static bool read_binlog_settings(Discovery *found, InitSource *source, Db *db, GError **error)
{
    if (!server_can(&source->server, HAS_BINLOG))
        return error_set(error, ERROR_UNSUPPORTED, "it is TiDB, which can only be a target");
    g_autoptr(DbResult) row =
        db_query(db, error, "SELECT @@global.log_bin, @@global.binlog_format, %s",
                 server_is_mariadb(&source->server) ? "1" : "@@global.gtid_mode = 'ON'");
    if (!row || !db_result_next(row))
        return false;
    source->has_binlog = db_result_number(row, 0);
    source->logs_gtids = source->has_binlog && db_result_number(row, 2);
    if (!source->has_binlog)
        WARN(found, "%s keeps no binlog, so the task copies once and follows no change",
             source->id);
    else if (g_strcmp0(db_result_text(row, 1), "ROW") != 0)
        WARN(found, "%s has binlog_format %s, and the task will not start until that is ROW",
             source->id, db_result_text(row, 1));
    return true;
}

/* Addresses cannot tell, but no other server knows a named lock that is held on the target. */
static bool check_not_its_own_target(const Discovery *found, const InitSource *source, Db *db,
                                     const char *target_lock, GError **error)
{
    const char *renamed = found->target.database;
    if (renamed && !g_str_equal(renamed, source->schemas[0].name))
        return true;
    g_autoptr(DbResult) row = db_query(db, error, "SELECT IS_USED_LOCK(%q)", target_lock);
    if (!row || !db_result_next(row) || !db_result_text(row, 0))
        return row != NULL;
    error_report(error, ERROR_ARGUMENT, "it is the target's own server");
    return error_set_hint(error, "to copy within one server, end the URLs in two databases");
}

static bool inspect_source(Discovery *found, InitSource *source, const char *target_lock,
                           Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = connect_to(found, &source->url.db, cancel, error);
    if (!db)
        return false;
    source->server = *db_server(db);
    return read_binlog_settings(found, source, db, error) &&
           read_schemas(found, source, db, error) && warn_of_hidden(found, source, db, error) &&
           list_accounts(found, source, db, error) &&
           check_not_its_own_target(found, source, db, target_lock, error);
}

static bool inspect_destination(Discovery *found, Db *db, const char *schema, GError **error)
{
    uint64_t tables = 0, bytes = 0;
    bool measured = measure_schema(db, schema, &tables, &bytes, error);
    if (tables > 0)
        WARN(found,
             "`%s` has tables on the target already; the copy keeps their definitions "
             "and their rows",
             schema);
    return measured;
}

static bool inspect_target(Discovery *found, Db *db, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < found->source_count; i++) {
        const InitSource *source = &found->sources[i];
        bool continues = false;
        if (!progress_exists(db, DEFAULT_META_SCHEMA, found->task, source->id, &continues, error))
            return false;
        if (continues)
            WARN(found,
                 "the target holds the progress of a task \"%s\" with a source %s, and "
                 "this one would go on from there; change its name if that is another job",
                 found->task, source->id);
        for (size_t k = 0; k < source->schema_count; k++) {
            const char *schema = source->schemas[k].target;
            if (!g_hash_table_add(seen, (char *)schema))
                found->merges = true;
            else if (!inspect_destination(found, db, schema, error))
                return false;
        }
    }
    return true;
}

static bool prefix_server(const Discovery *found, const char *role, const DbConfig *db,
                          GError **error)
{
    g_prefix_error(error, "the %s %s: ", role, label_of(found->arena, db));
    return false;
}

bool discovery_run(Discovery *found, Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = connect_to(found, &found->target.db, cancel, error);
    g_autofree char *lock = g_uuid_string_random();
    if (!db)
        return prefix_server(found, "target", &found->target.db, error);
    /* The plan names a target that forbids it. */
    if (db_can(db, HAS_LOCAL_NAMED_LOCKS))
        db_exec(db, NULL, "DO GET_LOCK(%q, 0)", lock);
    found->target_server = *db_server(db);
    for (size_t i = 0; i < found->source_count; i++)
        if (!inspect_source(found, &found->sources[i], lock, cancel, error))
            return prefix_server(found, "source", &found->sources[i].url.db, error);
    return inspect_target(found, db, error) ||
           prefix_server(found, "target", &found->target.db, error);
}

void discovery_clear(Discovery *found)
{
    init_protection_clear(&found->target.db);
    for (size_t i = 0; i < found->source_count; i++)
        init_protection_clear(&found->sources[i].url.db);
}
