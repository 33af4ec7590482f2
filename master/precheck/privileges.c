/* Prechecks of privileges. They are tried rather than read from grants, so roles, wildcards and
 * each server's names for them all count. A statement that would write names a table or a column
 * that does not exist: the server checks the privilege first, and then fails for that. TiDB
 * looks for the table first, so its SHOW GRANTS is read as well. */
#include "lib/base/error.h"
#include "lib/catalog/visibility.h"
#include "lib/db/quote.h"
#include "lib/rpc/message.h"
#include "master/precheck/precheck_private.h"
#include "meta/schema/meta.h"

enum {
    SERVER_SCHEMA_DENIED = 1044,
    SERVER_COLUMN_DENIED = 1143,
    SERVER_READ_ONLY = 1290,
    SERVER_READ_ONLY_MODE = 1836,
};

/* Runs sql, and sets *code to the server's error number, or to 0. */
static bool attempt(Db *db, const char *sql, unsigned *code, GError **error)
{
    g_autoptr(GError) cause = NULL;
    db_run(db, slice_of_string(sql), NULL, &cause);
    *code = error_server_code(cause);
    return !cause || error_is(cause, ERROR_DB_REFUSED) || error_is(cause, ERROR_DB_ACCESS) ||
           error_is(cause, ERROR_DB_READ_ONLY) || error_move(error, &cause);
}

static bool is_denial(unsigned code)
{
    return code == SERVER_SCHEMA_DENIED || code == SERVER_TABLE_DENIED;
}

static const char *absent_name(Arena *arena)
{
    g_autofree char *random = g_uuid_string_random();
    return message_printf(arena, "sluice-precheck-%s", random);
}

static bool check_visible(Findings *findings, const SourceCheck *check, GError **error)
{
    const TaskConfig *task = findings->options->task;
    const InstanceConfig *instance = check->source->instance;
    VisibilityScope scope = {.rules = instance->rules,
                             .selection = task->mode == TASK_MODE_FULL ? &instance->copy : NULL,
                             .meta_schema = task->meta_schema};
    g_autoptr(GPtrArray) missing = visibility_check(check->db, &scope, error);
    FOR_EACH (const MissingGrant, one, missing) {
        grant_list_add(check->facts->grants, NEEDED_TO_RUN, one->grant);
        findings_add(findings, SEVERITY_WARNING, "dump_privilege", one->grant,
                     "the account of source %s may not see %s; what it cannot see is not copied, "
                     "and cutover gives no verdict",
                     check->id, one->unseen);
    }
    return missing != NULL;
}

/* A privilege on a table that does not exist is one on its whole schema. */
static bool check_readable(Findings *findings, const SourceCheck *check, const GPtrArray *shards,
                           GError **error)
{
    const char *absent = absent_name(findings->arena);
    const char *schema = NULL;
    unsigned schema_code = 0;
    FOR_EACH (const Shard, shard, shards) {
        const TableName *name = &shard->table->name;
        if (g_strcmp0(schema, name->schema) != 0) {
            schema = name->schema;
            g_autofree char *sql = sql_format("SELECT 1 FROM %t", schema, absent);
            if (!attempt(check->db, sql, &schema_code, error))
                return false;
        }
        if (!is_denial(schema_code) || !shard->copied)
            continue;
        g_autofree char *sql = sql_format("SELECT * FROM %t LIMIT 0", schema, name->table);
        unsigned code = 0;
        if (!attempt(check->db, sql, &code, error))
            return false;
        if (is_denial(code) || code == SERVER_COLUMN_DENIED)
            findings_add(findings, SEVERITY_ERROR, "dump_privilege",
                         findings_need(findings, check, "SELECT", name), "%s may not be read",
                         shard->label);
    }
    return true;
}

bool precheck_copy_privileges(Findings *findings, const SourceCheck *check, const GPtrArray *shards,
                              GError **error)
{
    if (!findings_want(findings, "dump_privilege"))
        return true;
    if (shards->len == 0)
        findings_add(findings, SEVERITY_WARNING, "dump_privilege",
                     "check the block-allow-list, and GRANT SELECT on the schemas to copy",
                     "the account of source %s sees no table that the task includes", check->id);
    return check_visible(findings, check, error) && check_readable(findings, check, shards, error);
}

typedef enum {
    NEEDED_FOR_ROWS,
    NEEDED_FOR_NEW_TABLES,
    NEEDED_FOR_DDL,
} Need;

/* Each is tried as "before TABLE between ABSENT after". Only those for rows are safe on a table
 * that exists. */
static const struct {
    const char *name;
    Need need;
    const char *before;
    const char *between;
    const char *after;
} PRIVILEGES[] = {
    {"SELECT", NEEDED_FOR_ROWS, "SELECT 1 FROM", "WHERE", ""},
    {"INSERT", NEEDED_FOR_ROWS, "INSERT INTO", "(", ") VALUES (1)"},
    {"UPDATE", NEEDED_FOR_ROWS, "UPDATE", "SET", "= 1"},
    {"DELETE", NEEDED_FOR_ROWS, "DELETE FROM", "WHERE", ""},
    {"CREATE", NEEDED_FOR_NEW_TABLES, "CREATE TABLE", "LIKE", ""},
    {"ALTER", NEEDED_FOR_DDL, "ALTER TABLE", "DROP COLUMN", ""},
    {"DROP", NEEDED_FOR_DDL, "DROP TABLE", ",", ""},
    {"INDEX", NEEDED_FOR_DDL, "CREATE INDEX i ON", "(", ")"},
};

typedef struct {
    Findings *findings;
    Db *db;
    const char *absent;
    bool read_only;
} PrivilegeTrial;

/* The privileges of that need which the account lacks on a table or, with NULL, on the whole
 * schema, as a list for GRANT. NULL if the target cannot be asked. */
static const char *find_missing(PrivilegeTrial *trial, Need need, const char *schema,
                                const char *table, GError **error)
{
    /* Where the name is a table's, it must be qualified, and must differ from the first. */
    g_autofree char *other = g_strconcat(trial->absent, "2", NULL);
    g_autoptr(GString) missing = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(PRIVILEGES); i++) {
        if (PRIVILEGES[i].need != need)
            continue;
        const char *between = PRIVILEGES[i].between;
        bool names_table = g_str_equal(between, "LIKE") || g_str_equal(between, ",");
        g_autofree char *absent =
            names_table ? sql_format("%t", schema, other) : sql_format("%n", other);
        g_autofree char *sql =
            sql_format("%s %t %s %s %s", PRIVILEGES[i].before, schema,
                       table ? table : trial->absent, between, absent, PRIVILEGES[i].after);
        unsigned code = 0;
        if (!attempt(trial->db, sql, &code, error))
            return NULL;
        trial->read_only |= code == SERVER_READ_ONLY || code == SERVER_READ_ONLY_MODE;
        if (is_denial(code) || (!db_can(trial->db, DENIES_BEFORE_LOOKING) &&
                                !grants_allow(trial->findings->target_grants, PRIVILEGES[i].name,
                                              &(TableName){(char *)schema, (char *)table})))
            g_string_append_printf(missing, "%s%s", missing->len ? ", " : "", PRIVILEGES[i].name);
    }
    return message_string(trial->findings->arena, missing->str);
}

/* The grant is on all of object's schema, which covers the tables that are yet to be made. */
static void report_missing(const PrivilegeTrial *trial, Severity severity, const char *missing,
                           const char *schema, const char *object, const char *purpose)
{
    if (!*missing)
        return;
    const char *hint =
        findings_need(trial->findings, NULL, missing, &(TableName){(char *)schema, NULL});
    findings_add(trial->findings, severity, "target_privilege", hint,
                 "the target's account lacks %s on %s, which %s", missing, object, purpose);
}

static bool check_on_schema(PrivilegeTrial *trial, Need need, const char *schema, Severity severity,
                            const char *purpose, GError **error)
{
    const char *missing = find_missing(trial, need, schema, NULL, error);
    g_autofree char *object = sql_format("%n.*", schema);
    if (missing)
        report_missing(trial, severity, missing, schema, object, purpose);
    return missing != NULL;
}

static bool check_meta_schema(PrivilegeTrial *trial, GError **error)
{
    static const char PURPOSE[] = "holds the task's progress";
    const char *schema = trial->findings->options->task->meta_schema;
    const char *missing = find_missing(trial, NEEDED_FOR_ROWS, schema, META_PROBE_TABLE, error);
    if (!missing)
        return false;
    g_autofree char *object = sql_format("%n.*", schema);
    report_missing(trial, SEVERITY_ERROR, missing, schema, object, PURPOSE);
    bool exists = db_exec(trial->db, NULL, "SELECT 1 FROM %t LIMIT 0", schema, META_PROBE_TABLE);
    return exists ||
           check_on_schema(trial, NEEDED_FOR_NEW_TABLES, schema, SEVERITY_ERROR, PURPOSE, error);
}

/* destinations are all in one schema. */
static bool check_schema(PrivilegeTrial *trial, const GPtrArray *destinations, bool lenient,
                         GError **error)
{
    const char *schema = ((const Destination *)destinations->pdata[0])->name.schema;
    const char *on_schema = find_missing(trial, NEEDED_FOR_ROWS, schema, NULL, error);
    if (!on_schema)
        return false;
    bool creates = false;
    FOR_EACH (const Destination, destination, destinations) {
        creates |= destination->copied && !destination->actual;
        const char *missing =
            *on_schema && destination->actual
                ? find_missing(trial, NEEDED_FOR_ROWS, schema, destination->name.table, error)
                : on_schema;
        if (!missing)
            return false;
        report_missing(trial, lenient && !destination->copied ? SEVERITY_WARNING : SEVERITY_ERROR,
                       missing, schema, destination->label, "the task writes to");
    }
    static const char FOR_DDL[] = "the source's DDL may need";
    return check_on_schema(trial, NEEDED_FOR_NEW_TABLES, schema,
                           creates ? SEVERITY_ERROR : SEVERITY_WARNING,
                           creates ? "the copy creates tables in" : FOR_DDL, error) &&
           check_on_schema(trial, NEEDED_FOR_DDL, schema, SEVERITY_WARNING, FOR_DDL, error);
}

/* Arrays of Destination, one for each schema. */
static GPtrArray *group_by_schema(const GPtrArray *destinations)
{
    GPtrArray *groups = POINTERS_FREED_BY(g_ptr_array_unref);
    g_autoptr(GHashTable) by_schema = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (Destination, destination, destinations) {
        GPtrArray *group = g_hash_table_lookup(by_schema, destination->name.schema);
        if (!group) {
            group = g_ptr_array_new();
            g_ptr_array_add(groups, group);
            g_hash_table_insert(by_schema, destination->name.schema, group);
        }
        g_ptr_array_add(group, destination);
    }
    return groups;
}

bool precheck_target_privileges(Findings *findings, Db *target, const GPtrArray *destinations,
                                bool lenient, GError **error)
{
    if (!findings_want(findings, "target_privilege"))
        return true;
    PrivilegeTrial trial = {findings, target, absent_name(findings->arena), false};
    if (!check_meta_schema(&trial, error))
        return false;
    if (trial.read_only) {
        findings_add(findings, SEVERITY_ERROR, "target_privilege",
                     "turn off its super_read_only and read_only, or name its primary",
                     "the target is read-only");
        return true;
    }
    g_autoptr(GPtrArray) groups = group_by_schema(destinations);
    for (guint i = 0; i < groups->len; i++)
        if (!check_schema(&trial, g_ptr_array_index(groups, i), lenient, error))
            return false;
    return true;
}
