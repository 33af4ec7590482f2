/* The target's settings that Sluice turns off in its own sessions, where the account may not, and
 * the named locks that Sluice cannot do without. */
#include "lib/base/error.h"
#include "master/precheck/precheck_private.h"

static const char ITEM[] = "target_privilege";

typedef enum {
    REQUIRED_KEY,
    GENERATED_KEY,
    STANDARD_FOREIGN_KEYS,
    DEFAULT_ENGINE,
    BINLOG_FORMAT,
} TargetSetting;

static const struct {
    const char *name;
    const char *wanted;
    const char *effect;
} SETTINGS[] = {
    [REQUIRED_KEY] = {"sql_require_primary_key", "OFF",
                      "DDL that leaves a table with no primary key would stop the task"},
    [GENERATED_KEY] = {"sql_generate_invisible_primary_key", "OFF",
                       "a new table with no primary key would get a column that its source lacks"},
    [STANDARD_FOREIGN_KEYS] = {"restrict_fk_on_non_standard_key", "OFF",
                               "a foreign key to less than a unique key would stop the task"},
    [DEFAULT_ENGINE] = {"default_storage_engine", "InnoDB",
                        "DDL that names no engine would make a table of that one"},
    [BINLOG_FORMAT] = {"binlog_format", "ROW",
                       "the target would refuse the task's writes, which are READ COMMITTED"},
};

/* Empty if the server has no such variable. */
static char *read_setting(Db *target, const char *name, GError **error)
{
    g_autoptr(DbResult) row = db_query(target, error, "SHOW SESSION VARIABLES LIKE %q", name);
    return row ? g_strdup(db_result_next(row) ? db_result_text(row, 1) : "") : NULL;
}

/* Sets *stuck to the value that the session is left with, unless that is the wanted one. */
static bool try_setting(Db *target, TargetSetting setting, char **stuck, GError **error)
{
    const char *name = SETTINGS[setting].name, *wanted = SETTINGS[setting].wanted;
    g_autofree char *value = read_setting(target, name, error);
    if (!value || !*value || g_ascii_strcasecmp(value, wanted) == 0)
        return value != NULL;
    g_autoptr(GError) cause = NULL;
    if (db_exec(target, &cause, "SET SESSION %n = %q", name, wanted))
        return true;
    *stuck = g_steal_pointer(&value);
    return !precheck_lost_server(cause) || error_move(error, &cause);
}

static const char *format_remedy(Findings *findings, Db *target, TargetSetting setting)
{
    const char *privilege = db_can(target, HAS_SESSION_VARIABLES_ADMIN) ? "SESSION_VARIABLES_ADMIN"
                            : db_can(target, SPLITS_SUPER_BY_WORDS) && setting == BINLOG_FORMAT
                                ? "BINLOG ADMIN"
                                : "SUPER";
    return message_printf(findings->arena, "%s; or SET GLOBAL %s = %s",
                          findings_need(findings, NULL, privilege, NULL), SETTINGS[setting].name,
                          SETTINGS[setting].wanted);
}

static bool check_setting(Findings *findings, Db *target, TargetSetting setting, KeyPolicy *policy,
                          GError **error)
{
    g_autofree char *value = NULL;
    if (!try_setting(target, setting, &value, error))
        return false;
    /* Under MIXED, the server logs as rows whatever needs that. */
    if (!value || (setting == BINLOG_FORMAT && g_str_equal(value, "MIXED")))
        return true;
    const char *remedy = format_remedy(findings, target, setting);
    findings_add(findings, setting == BINLOG_FORMAT ? SEVERITY_ERROR : SEVERITY_WARNING, ITEM,
                 remedy,
                 "the target has %s = %s, which its account may not change for a session, so %s",
                 SETTINGS[setting].name, value, SETTINGS[setting].effect);
    /* A generated key meets the requirement, so it comes later and decides. */
    if (setting == REQUIRED_KEY || setting == GENERATED_KEY)
        *policy = (KeyPolicy){SETTINGS[setting].name, setting == GENERATED_KEY, remedy};
    return true;
}

static bool check_named_locks(Findings *findings, Db *target, GError **error)
{
    g_autofree char *name = g_uuid_string_random();
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) row =
        db_query(target, &cause, "SELECT GET_LOCK(%q, 0), IS_USED_LOCK(%q), RELEASE_LOCK(%q)", name,
                 name, name);
    if (precheck_lost_server(cause))
        return error_move(error, &cause);
    if (!row || !db_result_next(row) || !db_result_number(row, 0) || !db_result_number(row, 1))
        findings_add(findings, SEVERITY_ERROR, ITEM,
                     "name a server that allows GET_LOCK, and reach it with no proxy that forbids "
                     "it; for Percona XtraDB Cluster, set pxc_strict_mode = PERMISSIVE",
                     "the target forbids GET_LOCK, by which a worker keeps out its predecessor: %s",
                     cause ? cause->message : "the lock was not held");
    return true;
}

bool precheck_target_settings(Findings *findings, Db *target, KeyPolicy *policy, GError **error)
{
    if (!findings_want(findings, ITEM))
        return true;
    g_autofree char *logs = db_can(target, HAS_BINLOG)
                                ? db_query_text(target, "SELECT @@log_bin AND @@sql_log_bin", error)
                                : g_strdup("0");
    if (!logs)
        return false;
    for (TargetSetting setting = 0; setting < G_N_ELEMENTS(SETTINGS); setting++)
        if ((setting != BINLOG_FORMAT || g_str_equal(logs, "1")) &&
            !check_setting(findings, target, setting, policy, error))
            return false;
    return !db_can(target, HAS_LOCAL_NAMED_LOCKS) || check_named_locks(findings, target, error);
}
