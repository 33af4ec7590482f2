#include "ctl/check/check_data.h"

#include "ctl/check/report.h"
#include "ctl/output/output.h"

bool check_data_apply_limits(const Invocation *invocation, CheckLimits *limits, GError **error)
{
    int64_t threads = limits->threads, chunk_rows = (int64_t)limits->chunk_rows;
    int64_t rate = (int64_t)limits->rows_per_second;
    if (!invocation_read_number(invocation, "threads", 1, CHECK_MAX_THREADS, &threads, error) ||
        !invocation_read_number(invocation, "chunk-size", 0, CHECK_MAX_CHUNK_ROWS, &chunk_rows,
                                error) ||
        !invocation_read_number(invocation, "rows-per-second", 0, INT32_MAX, &rate, error))
        return false;
    limits->threads = (unsigned)threads;
    limits->chunk_rows = (uint64_t)chunk_rows;
    limits->rows_per_second = (uint64_t)rate;
    return true;
}

static json_t *check(const Invocation *invocation, CtlSession *session, GError **error)
{
    if (flags_has(invocation->flags, "resume") && flags_has(invocation->flags, "restart")) {
        invocation_refuse(invocation, error, "give --resume or --restart, not both");
        return NULL;
    }
    if (invocation->arg_count == 1)
        return check_data_of_task(invocation, session, flags_has(invocation->flags, "restart"),
                                  error);
    if (flags_has(invocation->flags, "repair"))
        invocation_refuse(invocation, error,
                          "--repair needs a task of a cluster; with none, use --fix-sql");
    else if (check_data_takes_config(invocation))
        return check_data_of_config(invocation, session, error);
    else if (invocation->arg_count == 0)
        invocation_refuse(invocation, error, "give a task, or a task file and its source files");
    else
        return check_data_of_files(invocation, session, error);
    return NULL;
}

/* Takes the reply, which is NULL after a failure, and gives it the fields that every one has. */
static json_t *conclude(json_t *reply, const GError *cause)
{
    if (!reply)
        reply = reply_of_error(cause);
    json_object_update_missing_new(reply, json_pack("{s:b, s:[]}", "consistent", false, "tables"));
    check_report_summary(reply);
    return reply;
}

json_t *run_check_data(const Invocation *invocation, CtlSession *session,
                       G_GNUC_UNUSED GError **error)
{
    g_autoptr(GError) cause = NULL;
    json_t *reply = check(invocation, session, &cause);
    return conclude(reply, cause);
}

json_t *check_data_afresh(const Invocation *invocation, CtlSession *session)
{
    g_autoptr(GError) cause = NULL;
    json_t *reply = check_data_of_task(invocation, session, true, &cause);
    return conclude(reply, cause);
}
