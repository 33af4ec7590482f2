/* check-task: through the master or, given the source files, with no cluster. */
#include "ctl/commands/check_task.h"

#include <sys/statvfs.h>

#include "ctl/commands/plan_report.h"
#include "ctl/output/output.h"
#include "ctl/session/files.h"
#include "ctl/session/task_files.h"
#include "lib/base/error.h"
#include "lib/daemon/daemon.h"
#include "lib/rpc/message.h"
#include "master/plan/migration_plan.h"
#include "master/task/start_time.h"

static Pb__CheckTaskResponse *show(Pb__CheckTaskResponse *reply)
{
    g_autofree char *report = reply && reply->plan ? plan_report_format(reply) : NULL;
    if (report)
        output_note("%s", report);
    return reply;
}

/* `dmctl run` keeps its relay under the current folder, unless it is told otherwise. */
static uint64_t measure_disk(void)
{
    struct statvfs status;
    return statvfs(".", &status) == 0 ? (uint64_t)status.f_bavail * status.f_frsize : 0;
}

/* Fills sources, which point into configs. */
static bool read_sources(const TaskFiles *files, TaskConfig *task, const char *start_time,
                         Cancel *cancel, GPtrArray *configs, PrecheckSource *sources,
                         GError **error)
{
    for (size_t i = 0; i < files->source_count; i++) {
        const JobFile *file = &files->sources[i];
        SourceConfig *config = source_config_parse(slice_of_string(file->text), file->path, error);
        if (!config)
            return false;
        g_ptr_array_add(configs, config);
        task_config_apply_source(task, config);
        sources[i] = (PrecheckSource){.config = config,
                                      .instance = task_config_instance(task, config->source_id),
                                      .relay_free_bytes = measure_disk()};
        if (*start_time &&
            !start_time_resolve(start_time, task, config, cancel, &sources[i].start_time, error))
            return false;
    }
    return true;
}

Pb__CheckTaskResponse *check_task_of_files(CtlSession *session, char **paths,
                                           const Pb__CheckTaskRequest *request, GError **error)
{
    Arena *arena = session_arena(session);
    TaskFiles files;
    if (!task_files_read(arena, paths, &files, error))
        return NULL;
    Cancel *cancel = session_cancel(session);
    g_autoptr(GPtrArray) configs = POINTERS_FREED_BY(source_config_free);
    g_autoptr(TaskConfig) task =
        task_config_parse(slice_of_string(files.task.text), files.task.path, error);
    PrecheckSource *sources = arena_array(arena, PrecheckSource, files.source_count);
    if (!task || !read_sources(&files, task, request->starttime, cancel, configs, sources, error))
        return NULL;
    PrecheckOptions options = {.task = task,
                               .sources = sources,
                               .source_count = files.source_count,
                               .remove_meta = task->remove_meta || *request->starttime,
                               .max_errors = request->errcnt,
                               .max_warnings = request->warncnt,
                               .cancel = cancel};
    Pb__CheckTaskResponse *reply = message_new(arena, &pb__check_task_response__descriptor);
    g_autoptr(GError) cause = NULL;
    reply->result = migration_plan_make(&options, arena, reply, &cause);
    if (cause && !reply->plan) {
        error_move(error, &cause);
        return NULL;
    }
    if (cause)
        reply->msg = daemon_error_text(arena, cause);
    return show(reply);
}

static bool read_limit(const Invocation *invocation, const char *flag, int64_t *limit,
                       GError **error)
{
    const char *text = flags_value(invocation->flags, flag, NULL);
    return !text || g_ascii_string_to_signed(text, 10, 1, G_MAXINT64, limit, NULL) ||
           invocation_refuse(invocation, error, "--%s takes a number from 1 on, not '%s'", flag,
                             text);
}

json_t *run_check_task(const Invocation *invocation, CtlSession *session, GError **error)
{
    Arena *arena = session_arena(session);
    Pb__CheckTaskRequest request = PB__CHECK_TASK_REQUEST__INIT;
    if (!read_limit(invocation, "error", &request.errcnt, error) ||
        !read_limit(invocation, "warn", &request.warncnt, error))
        return NULL;
    request.starttime = message_string(arena, flags_value(invocation->flags, "start-time", NULL));
    if (invocation->arg_count > 1) {
        db_library_init();
        return reply_of_message(check_task_of_files(session, invocation->args, &request, error));
    }
    request.filename = invocation->args[0];
    request.task = file_read_text(arena, request.filename, error);
    if (!request.task)
        return NULL;
    return reply_of_message(show(session_read(session, "CheckTask", &request, error)));
}
