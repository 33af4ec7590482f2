#include "ctl/init/survey.h"

#include <unistd.h>

#include "ctl/init/prompt.h"
#include "ctl/init/protection.h"
#include "lib/base/error.h"
#include "lib/catalog/listing.h"
#include "lib/catalog/visibility.h"
#include "lib/config/defaults.h"
#include "lib/db/security.h"
#include "lib/rpc/message.h"
#include "lib/rules/system_schema.h"
#include "meta/progress/progress.h"

#define WARN(survey, ...)                               \
    MESSAGE_APPEND((survey)->arena, (survey), warnings, \
                   message_printf((survey)->arena, __VA_ARGS__))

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

static Db *connect_to(InitSurvey *survey, DbConfig *config, Cancel *cancel, GError **error)
{
    Arena *arena = survey->arena;
    Db *db = init_protection_choose(arena, config, cancel, error)
                 ? log_in(arena, config, cancel, error)
                 : NULL;
    if (!db)
        return NULL;
    g_autofree char *protection = db_security_describe(config, db_tls_version(db));
    MESSAGE_APPEND(arena, survey, connections,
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
    for (guint i = 0; tables && i < tables->len; i++) {
        const ServerObject *table = tables->pdata[i];
        bool is_own =
            g_str_equal(table->name.schema, name); /* information_schema may ignore case */
        *count += is_own;
        *bytes += is_own ? table->bytes : 0;
    }
    return tables != NULL;
}

static bool read_schemas(InitSurvey *survey, InitSource *source, Db *db, GError **error)
{
    g_autoptr(GPtrArray) names = server_list(db, LIST_SCHEMAS, NULL, error);
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(InitSchema));
    for (guint i = 0; names && i < names->len; i++) {
        const char *name = message_string(survey->arena, ((TableName *)names->pdata[i])->schema);
        if (!is_wanted(source, name))
            continue;
        uint64_t tables = 0, bytes = 0;
        if (!measure_schema(db, name, &tables, &bytes, error))
            return false;
        InitSchema schema = {name, survey->target.database ? survey->target.database : name, tables,
                             bytes};
        g_array_append_val(found, schema);
    }
    source->schema_count = found->len;
    source->schemas = arena_array(survey->arena, InitSchema, found->len);
    for (guint i = 0; i < found->len; i++)
        source->schemas[i] = g_array_index(found, InitSchema, i);
    if (!names || found->len > 0)
        return names != NULL;
    if (source->url.database)
        return error_set(error, ERROR_NOT_FOUND, "the account sees no database `%s` to replicate",
                         source->url.database);
    WARN(survey, "the account of %s sees no database to replicate", source->id);
    return true;
}

static bool warn_of_hidden(InitSurvey *survey, const InitSource *source, Db *db, GError **error)
{
    VisibilityScope scope = {
        .database = source->url.database, .meta_schema = DEFAULT_META_SCHEMA, .for_cutover = true};
    g_autoptr(GPtrArray) missing = visibility_check(db, &scope, error);
    for (guint i = 0; missing && i < missing->len; i++) {
        const MissingGrant *one = missing->pdata[i];
        WARN(survey,
             "the account of %s may not see %s, so %scutover gives no verdict; run there:\n%s",
             source->id, one->unseen,
             one->only_for_cutover ? "" : "what it cannot see is not copied and ", one->grant);
    }
    return missing != NULL;
}

static bool read_binlog_settings(InitSurvey *survey, InitSource *source, Db *db, GError **error)
{
    if (source->server.flavor == DB_TIDB)
        return error_set(error, ERROR_UNSUPPORTED, "it is TiDB, which can only be a target");
    g_autoptr(DbResult) row =
        db_query(db, error, "SELECT @@global.log_bin, @@global.binlog_format, %s",
                 source->server.flavor == DB_MARIADB ? "1" : "@@global.gtid_mode = 'ON'");
    if (!row || !db_result_next(row))
        return false;
    source->has_binlog = db_result_number(row, 0);
    source->logs_gtids = source->has_binlog && db_result_number(row, 2);
    if (!source->has_binlog)
        WARN(survey, "%s keeps no binlog, so the task copies once and follows no change",
             source->id);
    else if (g_strcmp0(db_result_text(row, 1), "ROW") != 0)
        WARN(survey, "%s has binlog_format %s, and the task will not start until that is ROW",
             source->id, db_result_text(row, 1));
    return true;
}

/* Addresses cannot tell, but no other server knows a named lock that is held on the target. */
static bool check_not_its_own_target(const InitSurvey *survey, const InitSource *source, Db *db,
                                     const char *target_lock, GError **error)
{
    const char *renamed = survey->target.database;
    if (renamed && !g_str_equal(renamed, source->schemas[0].name))
        return true;
    g_autoptr(DbResult) row = db_query(db, error, "SELECT IS_USED_LOCK(%q)", target_lock);
    if (!row || !db_result_next(row) || !db_result_text(row, 0))
        return row != NULL;
    error_report(error, ERROR_ARGUMENT, "it is the target's own server");
    return error_set_hint(error, "to copy within one server, end the URLs in two databases");
}

static bool survey_source(InitSurvey *survey, InitSource *source, const char *target_lock,
                          Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = connect_to(survey, &source->url.db, cancel, error);
    if (!db)
        return false;
    source->server = *db_server(db);
    return read_binlog_settings(survey, source, db, error) &&
           read_schemas(survey, source, db, error) && warn_of_hidden(survey, source, db, error) &&
           check_not_its_own_target(survey, source, db, target_lock, error);
}

static bool survey_destination(InitSurvey *survey, Db *db, const char *schema, GError **error)
{
    uint64_t tables = 0, bytes = 0;
    bool measured = measure_schema(db, schema, &tables, &bytes, error);
    if (tables > 0)
        WARN(survey,
             "`%s` has tables on the target already; the copy keeps their definitions "
             "and their rows",
             schema);
    return measured;
}

static bool survey_target(InitSurvey *survey, Db *db, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < survey->source_count; i++) {
        const InitSource *source = &survey->sources[i];
        bool continues = false;
        if (!progress_exists(db, DEFAULT_META_SCHEMA, survey->task, source->id, &continues, error))
            return false;
        if (continues)
            WARN(survey,
                 "the target holds the progress of a task \"%s\" with a source %s, and "
                 "this one would go on from there; change its name if that is another job",
                 survey->task, source->id);
        for (size_t k = 0; k < source->schema_count; k++) {
            const char *schema = source->schemas[k].target;
            if (!g_hash_table_add(seen, (char *)schema))
                survey->merges = true;
            else if (!survey_destination(survey, db, schema, error))
                return false;
        }
    }
    return true;
}

static bool blame(const InitSurvey *survey, const char *role, const DbConfig *db, GError **error)
{
    g_prefix_error(error, "the %s %s: ", role, label_of(survey->arena, db));
    return false;
}

bool init_survey(InitSurvey *survey, Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = connect_to(survey, &survey->target.db, cancel, error);
    g_autofree char *lock = g_uuid_string_random();
    if (!db ||
        (db_server(db)->flavor != DB_TIDB && !db_exec(db, error, "DO GET_LOCK(%q, 0)", lock)))
        return blame(survey, "target", &survey->target.db, error);
    survey->target_server = *db_server(db);
    for (size_t i = 0; i < survey->source_count; i++)
        if (!survey_source(survey, &survey->sources[i], lock, cancel, error))
            return blame(survey, "source", &survey->sources[i].url.db, error);
    return survey_target(survey, db, error) || blame(survey, "target", &survey->target.db, error);
}

void init_survey_clear(InitSurvey *survey)
{
    init_protection_clear(&survey->target.db);
    for (size_t i = 0; i < survey->source_count; i++)
        init_protection_clear(&survey->sources[i].url.db);
}
