/* Prechecks of a source's version, its binlog, and the place where the task starts in it. */
#include "relay/source/source.h"
#include "lib/base/error.h"
#include "lib/db/dump.h"
#include "master/precheck/precheck_private.h"
#include "relay/source/hidden_changes.h"
#include "relay/source/replica_lag.h"

bool precheck_source_server(Findings *findings, const SourceCheck *check, GError **error)
{
    const DbServer *server = db_server(check->db);
    g_autoptr(DbResult) row = db_query(check->db, error, "SELECT VERSION()");
    if (!row || !db_result_next(row))
        return false;
    if (!server_can(server, IS_SUPPORTED_SOURCE))
        findings_add(findings, SEVERITY_WARNING, "version",
                     "upgrade it to MySQL 5.7 or MariaDB 10.11, or try the task on a copy first",
                     "source %s has version %s, which is older than any that is tested", check->id,
                     db_result_text(row, 0));
    return true;
}

/* Sets *enabled. */
static bool check_settings(Findings *findings, const SourceCheck *check, bool *enabled,
                           GError **error)
{
    g_autoptr(DbResult) row = db_query(
        check->db, error, "SELECT @@global.log_bin, @@global.binlog_format, @@global.server_id");
    if (!row || !db_result_next(row))
        return false;
    *enabled = db_result_number(row, 0);
    if (!*enabled)
        findings_add(findings, SEVERITY_ERROR, "binlog_enable",
                     "restart it with --log-bin and --binlog-format=ROW",
                     "source %s keeps no binlog", check->id);
    if (g_strcmp0(db_result_text(row, 1), "ROW") != 0)
        findings_add(findings, SEVERITY_ERROR, "binlog_format",
                     "SET GLOBAL binlog_format = ROW, put that in its option file, and have its "
                     "clients reconnect",
                     "source %s has binlog_format %s, so it logs statements in place of rows",
                     check->id, db_result_text(row, 1));
    uint64_t server_id = db_result_number(row, 2);
    if (server_id == 0)
        findings_add(findings, SEVERITY_ERROR, "server_id", "SET GLOBAL server_id to 1 or more",
                     "source %s has server_id 0, so it sends its binlog to nobody", check->id);
    else if (server_id == check->source->config->server_id)
        findings_add(findings, SEVERITY_WARNING, "server_id",
                     "leave server-id out of the source's file, or give one that no server has",
                     "the server-id in the file of source %s is that of the source itself",
                     check->id);
    return true;
}

static void add_finding(Findings *findings, const SourceCheck *check, Severity severity,
                        const char *item, GError **cause)
{
    findings_add(findings, severity, item, error_hint(*cause), "source %s: %s", check->id,
                 (*cause)->message);
    g_clear_error(cause);
}

/* Whether all changes to the task's tables reach the source's binlog. */
static bool check_hidden_changes(Findings *findings, const SourceCheck *check, GError **error)
{
    g_auto(SourceSettings) settings = {0};
    if (!source_settings_read(check->source->config, check->db, &settings, error))
        return false;
    const Rules *rules = check->source->instance->rules;
    const ReplicaStatus *replica = settings.replica;
    g_autoptr(GError) cause = NULL;
    if (!hidden_check_binlog_filters(&settings, rules, &cause))
        add_finding(findings, check, SEVERITY_ERROR, "binlog_db", &cause);
    /* A new task is not to wait for a stopped channel that will log nothing once it runs. */
    if (!check->continues && !replica->logs_updates &&
        (replica->channels->len > 0 || replica->unseen))
        hidden_report_unlogged_updates(&cause);
    if (cause || !hidden_check_replication(&settings, rules, &cause))
        add_finding(findings, check, SEVERITY_ERROR, "source_replica", &cause);
    if (!replica_check_running(replica, &(ReplicaProgress){0}, &cause))
        add_finding(findings, check, SEVERITY_WARNING, "source_replica", &cause);
    return true;
}

/* Reads the head of a file as a replica would, and sets *created to the time of its first event. */
static bool read_file_head(const SourceCheck *check, const char *file, Cancel *cancel,
                           int64_t *created, GError **error)
{
    g_autoptr(Db) db = db_connect(&check->source->config->from, cancel, error);
    DbDumpRequest request = {.file = file, .offset = BINLOG_FIRST_OFFSET};
    g_autoptr(DbDump) dump = db ? db_dump_start(db, &request, error) : NULL;
    if (!dump)
        return false;
    /* The events that the server makes up have no time. */
    for (uint32_t time = 0; !time; *created = GUINT32_FROM_LE(time)) {
        Slice event = {0};
        DbDumpStep step = db_dump_next(dump, &event, error);
        if (step == DB_DUMP_FAILED || step == DB_DUMP_END)
            return step == DB_DUMP_END;
        if (step == DB_DUMP_EVENT && event.size >= sizeof time)
            memcpy(&time, event.data, sizeof time);
    }
    return true;
}

static bool relay_may_hold(const SourceCheck *check, const char *name, Cancel *cancel)
{
    const PrecheckSource *source = check->source;
    return source->relay_may_hold && source->relay_may_hold(source->worker, name, cancel);
}

static bool check_start_gtids(Findings *findings, const SourceCheck *check, const GtidSet *start,
                              GError **error)
{
    /* MariaDB does not say what it has purged; it refuses the start itself. */
    if (db_is_mariadb(check->db))
        return true;
    g_autoptr(DbResult) row = db_query(check->db, error, "SELECT @@global.gtid_purged");
    g_autoptr(GtidSet) purged =
        row && db_result_next(row) ? gtid_set_parse(db_result_text(row, 0), error) : NULL;
    if (!purged || gtid_set_covers(start, purged))
        return purged != NULL;
    bool held = relay_may_hold(check, "", findings->options->cancel);
    findings_add(findings, held ? SEVERITY_WARNING : SEVERITY_ERROR, "meta_position",
                 "give a later binlog-gtid that the target has reached, or use task-mode: all",
                 "source %s has purged transactions that come after the task's binlog-gtid%s",
                 check->id, held ? ", so the task starts only if the relay holds them" : "");
    return true;
}

static bool check_start(Findings *findings, const SourceCheck *check, const BinlogInfo *run,
                        GError **error)
{
    const BinlogPoint *start = &check->source->instance->start;
    const char *file = start->pos.file;
    if (start->gtids &&
        (!*file || (check->source->config->enable_gtid && !gtid_set_is_empty(start->gtids))))
        return check_start_gtids(findings, check, start->gtids, error);
    g_autoptr(GError) cause = NULL;
    if (!*file)
        findings_add(
            findings, SEVERITY_WARNING, "meta_position",
            "give the position that the target stands at under meta, or use task-mode: all",
            "source %s has no meta and no progress on the target, so the task starts "
            "where its binlog ends now",
            check->id);
    else if (!source_check_file(run, file, &cause) &&
             !relay_may_hold(check, file, findings->options->cancel))
        findings_add(findings, SEVERITY_ERROR, "meta_position",
                     "give a position that the source has and the target has reached, or use "
                     "task-mode: all",
                     "source %s: %s", check->id, cause->message);
    return true;
}

static void check_start_time(Findings *findings, const SourceCheck *check, const char *oldest,
                             int64_t created)
{
    if (check->source->start_time <= created && !g_str_has_suffix(oldest, ".000001"))
        findings_add(findings, SEVERITY_ERROR, "meta_position",
                     "give a later --start-time, or use task-mode: all",
                     "the start time is before %s, the oldest binlog of source %s", oldest,
                     check->id);
}

/* MariaDB takes these names too, and shows the second as BINLOG MONITOR. */
static const char *need_replication(Findings *findings, const SourceCheck *check)
{
    bool lists = grants_allow(check->grants, "REPLICATION CLIENT", NULL) ||
                 grants_allow(check->grants, "BINLOG MONITOR", NULL);
    bool reads = grants_allow(check->grants, "REPLICATION SLAVE", NULL);
    if (lists && reads)
        return "check that nothing between here and the source, such as a proxy, forbids it";
    return findings_need(findings, check,
                         lists   ? "REPLICATION SLAVE"
                         : reads ? "REPLICATION CLIENT"
                                 : "REPLICATION SLAVE, REPLICATION CLIENT",
                         NULL);
}

bool precheck_binlog(Findings *findings, const SourceCheck *check, GError **error)
{
    bool enabled = false;
    if (!check_settings(findings, check, &enabled, error))
        return false;
    if (!enabled)
        return true;
    Cancel *cancel = findings->options->cancel;
    g_auto(BinlogInfo) run = {0};
    g_autoptr(GError) cause = NULL;
    int64_t created = 0;
    if (!source_read_binlog_info(check->source->config, NULL, cancel, &run, &cause) ||
        !read_file_head(check, run.files->pdata[0], cancel, &created, &cause)) {
        if (error_is_transient(cause) || error_is(cause, ERROR_CANCELLED))
            return error_move(error, &cause);
        findings_add(findings, SEVERITY_ERROR, "replication_privilege",
                     error_is(cause, ERROR_PRECHECK) ? error_hint(cause)
                                                     : need_replication(findings, check),
                     "the binlog of source %s cannot be read: %s", check->id, cause->message);
    }
    check->facts->binlog_since = created;
    if (!run.files)
        return true;
    if (check->source->start_time)
        check_start_time(findings, check, run.files->pdata[0], created);
    else if (!check->continues && !check->copies && !check_start(findings, check, &run, error))
        return false;
    return check_hidden_changes(findings, check, error);
}
