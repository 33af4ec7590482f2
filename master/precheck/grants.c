/* Prechecks of the privileges that a task runs without, but not as it should. Only MySQL has them:
 * MariaDB shows a table's triggers to whoever may write it, and lets anybody set the variables. */
#include "lib/catalog/grants.h"
#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "master/precheck/precheck_private.h"

static const char ITEM[] = "target_privilege";

/* TRIGGER cannot be tried: with a binlog, CREATE TRIGGER fails for the lack of SUPER first. */
static void check_triggers(Findings *findings, const GPtrArray *destinations)
{
    const Grants *grants = findings->target_grants;
    g_autoptr(GHashTable) reported = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < destinations->len; i++) {
        const TableName *name = &((const Destination *)destinations->pdata[i])->name;
        if (grants_allow(grants, "TRIGGER", name) || !g_hash_table_add(reported, name->schema))
            continue;
        g_autofree char *object = sql_format("%n.*", name->schema);
        const char *hint =
            findings_need(findings, NULL, "TRIGGER", &(TableName){name->schema, NULL});
        findings_add(findings, SEVERITY_WARNING, ITEM, hint,
                     "the target's account lacks TRIGGER on %s, so it cannot see triggers there, "
                     "and any would fire for compacted changes, in another order",
                     object);
    }
}

/* What makes a newer MySQL take a definition as an older server did. Which of them need the
 * privilege differs between releases. */
static const struct {
    const char *variable;
    const char *loss;
} OLD_DEFAULTS[] = {
    {"default_collation_for_utf8mb4",
     "a definition that names utf8mb4 and no collation gets one under which other keys are equal"},
    {"innodb_strict_mode", "a table with very wide rows may be refused though its source has it"},
};

static bool check_variables(Findings *findings, Db *target, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(OLD_DEFAULTS); i++) {
        const char *variable = OLD_DEFAULTS[i].variable;
        g_autoptr(GError) cause = NULL;
        if (db_exec(target, &cause, "SET %s = @@%s", variable, variable))
            continue;
        if (error_server_code(cause) == SERVER_PRIVILEGE_NEEDED)
            findings_add(findings, SEVERITY_WARNING, ITEM,
                         findings_need(findings, NULL, "SESSION_VARIABLES_ADMIN", NULL),
                         "the target's account lacks SESSION_VARIABLES_ADMIN to set %s, so %s",
                         variable, OLD_DEFAULTS[i].loss);
        else if (!error_is(cause, ERROR_DB_REFUSED))
            return error_move(error, &cause);
    }
    return true;
}

bool precheck_target_grants(Findings *findings, Db *target, const GPtrArray *destinations,
                            bool any_old_source, GError **error)
{
    if (!findings_want(findings, ITEM) || !db_can(target, HAS_MYSQL_PRIVILEGES))
        return true;
    check_triggers(findings, destinations);
    return !any_old_source || check_variables(findings, target, error);
}
