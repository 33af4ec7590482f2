/* How fast a source's binlog grows, against how long the source keeps it and the relay's disk. */
#include "master/plan/estimate.h"
#include "master/plan/plan_private.h"

enum {
    HOUR = 3600,
    DAY = 24 * HOUR,
};

/* 0 if the server itself purges nothing. */
static uint32_t retention_of(DbResult *variables)
{
    double seconds = 0, days = 0;
    bool purges = true;
    while (db_result_next(variables)) {
        const char *name = db_result_text(variables, 0), *value = db_result_text(variables, 1);
        if (g_str_equal(name, "binlog_expire_logs_seconds"))
            seconds = g_ascii_strtod(value, NULL);
        else if (g_str_equal(name, "expire_logs_days"))
            days = g_ascii_strtod(value, NULL);
        else
            purges = g_str_equal(value, "ON");
    }
    return purges ? (uint32_t)MIN(seconds > 0 ? seconds : days * DAY, G_MAXUINT32) : 0;
}

static void warn(const SourcePlanning *planning, const Pb__PlanBinlog *binlog)
{
    const Pb__PlanDuration *duration = planning->plan->duration;
    if (binlog->relayfreebytes && binlog->relaybytes > binlog->relayfreebytes)
        PLAN_WARN(planning, "the relay's disk may fill before the copy ends: give the relay a "
                            "larger one, or copy fewer tables at a time with update-task");
    if (duration && binlog->retentionseconds && duration->mostseconds > binlog->retentionseconds)
        PLAN_WARN(planning, "the copy may outlast the binlog's retention, so that only the relay "
                            "would hold its first changes: keep the binlog for longer");
}

bool plan_binlog(const SourcePlanning *planning, GError **error)
{
    /* A task that only copies has none, and one that cannot be read is a finding. */
    if (!planning->facts->binlog_since)
        return true;
    g_autoptr(GPtrArray) results = db_query_all(
        planning->db, error,
        "SELECT UNIX_TIMESTAMP(); SHOW BINARY LOGS; SHOW GLOBAL VARIABLES WHERE variable_name IN "
        "('binlog_expire_logs_seconds', 'expire_logs_days', 'binlog_expire_logs_auto_purge')");
    if (!results || !db_result_next(results->pdata[0]))
        return false;
    int64_t span = (int64_t)db_result_number(results->pdata[0], 0) - planning->facts->binlog_since;
    Pb__PlanBinlog *binlog = message_new(planning->arena, &pb__plan_binlog__descriptor);
    for (DbResult *files = results->pdata[1]; db_result_next(files);)
        binlog->keptbytes += db_result_number(files, 1);
    binlog->keptseconds = (uint32_t)MAX(span, 1);
    binlog->bytesperhour = binlog->keptbytes * HOUR / binlog->keptseconds;
    binlog->retentionseconds = retention_of(results->pdata[2]);
    if (planning->plan->duration)
        binlog->relaybytes =
            (uint64_t)((double)binlog->bytesperhour / HOUR * planning->plan->duration->mostseconds);
    binlog->relayfreebytes = planning->source->relay_free_bytes;
    planning->plan->binlog = binlog;
    warn(planning, binlog);
    return true;
}
