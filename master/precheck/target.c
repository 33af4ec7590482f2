/* Prechecks of the target as a server, and of the rows that it has already. */
#include "lib/base/error.h"
#include "master/precheck/precheck_private.h"

enum {
    MAX_TABLES_OPENED = 1000, /* opening a table costs far more than listing it */
    CONNECTIONS_BESIDE_LANES = 2,
};

static uint64_t connections_needed(const PrecheckOptions *options)
{
    uint64_t needed = 0;
    for (size_t i = 0; i < options->source_count; i++) {
        const InstanceConfig *instance = options->sources[i].instance;
        unsigned writers = options->task->mode == TASK_MODE_INCREMENTAL
                               ? 0
                               : MIN(instance->copy.read_threads, instance->copy.write_threads);
        unsigned lanes = options->task->mode == TASK_MODE_FULL ? 0 : instance->worker_count;
        needed += MAX(writers, lanes) + CONNECTIONS_BESIDE_LANES;
    }
    return needed;
}

/* A TiDB that was set up without its "new collations" takes their names, and ignores them. */
static bool check_collations_count(Findings *findings, Db *target, GError **error)
{
    if (db_can(target, HAS_MYSQL_COLLATIONS))
        return true;
    g_autoptr(DbResult) row =
        db_query(target, error, "SELECT 'a' = 'A' COLLATE utf8mb4_general_ci");
    if (row && db_result_next(row) && !db_result_number(row, 0))
        findings_add(
            findings, SEVERITY_ERROR, "downstream_version",
            "use a cluster that was set up with new_collations_enabled_on_first_bootstrap",
            "the target compares all text by its bytes, whatever its collation, so queries "
            "and unique keys would tell upper from lower case");
    return row != NULL;
}

bool precheck_target_server(Findings *findings, Db *target, GError **error)
{
    const DbServer *server = db_server(target);
    g_autoptr(DbResult) row =
        db_query(target, error, "SELECT VERSION(), @@max_connections, %s",
                 server_can(server, HAS_USER_CONNECTION_LIMIT) ? "@@max_user_connections" : "0");
    if (!row || !db_result_next(row))
        return false;
    if (!server_can(server, IS_SUPPORTED_TARGET))
        findings_add(findings, SEVERITY_WARNING, "downstream_version", "upgrade it to MySQL 8.0",
                     "the target has version %s, which is older than any that is tested",
                     db_result_text(row, 0));
    /* Zero is no limit. */
    uint64_t allowed = db_result_number(row, 1);
    uint64_t for_account = db_result_number(row, 2);
    if (for_account && (!allowed || for_account < allowed))
        allowed = for_account;
    uint64_t needed = connections_needed(findings->options);
    if (allowed && allowed < needed)
        findings_add(findings, SEVERITY_WARNING, "conn_number",
                     "raise max_connections and the account's limit, or lower worker-count and "
                     "pool-size",
                     "the task opens up to %" G_GUINT64_FORMAT
                     " connections to the target, which allows %" G_GUINT64_FORMAT,
                     needed, allowed);
    return check_collations_count(findings, target, error);
}

bool precheck_target_rows(Findings *findings, Db *target, const GPtrArray *destinations,
                          GError **error)
{
    static const char ITEM[] = "downstream_table_empty";
    static const char HINT[] =
        "start from empty tables, or choose with the loader's on-duplicate-logical which row stays";
    if (!findings_want(findings, ITEM))
        return true;
    unsigned count = 0;
    FOR_EACH (const Destination, destination, destinations) {
        if (!destination->copied_first || !destination->actual || ++count > MAX_TABLES_OPENED)
            continue;
        g_autoptr(GError) cause = NULL;
        g_autoptr(DbResult) row = db_query(target, &cause, "SELECT 1 FROM %t LIMIT 1",
                                           destination->name.schema, destination->name.table);
        /* A refusal is target_privilege's to report. */
        if (!row && !error_is(cause, ERROR_DB_REFUSED))
            return error_move(error, &cause);
        if (row && db_result_next(row))
            findings_add(findings, SEVERITY_WARNING, ITEM, HINT,
                         "%s on the target has rows before the copy", destination->label);
    }
    if (count > MAX_TABLES_OPENED)
        findings_add(findings, SEVERITY_WARNING, ITEM, HINT,
                     "the target has %u of the copy's tables already, and only the first %d were "
                     "looked at for rows",
                     count, MAX_TABLES_OPENED);
    return true;
}
