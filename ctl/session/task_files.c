#include "ctl/session/task_files.h"

#include "ctl/output/output.h"
#include "ctl/session/files.h"
#include "lib/base/error.h"
#include "lib/config/source.h"
#include "lib/config/syntax/node.h"
#include "lib/config/task.h"
#include "lib/rpc/message.h"

static void print_warnings(const GPtrArray *warnings)
{
    FOR_EACH (const char, warning, warnings)
        output_note("warning: %s", warning);
}

static bool read_source(Arena *arena, char *path, const TaskConfig *task, TaskFiles *job,
                        GError **error)
{
    char *text = file_read_text(arena, path, error);
    g_autoptr(SourceConfig) source =
        text ? source_config_parse(slice_of_string(text), path, error) : NULL;
    if (!source)
        return false;
    const InstanceConfig *instance = task_config_instance(task, source->source_id);
    guint index;
    if (!g_ptr_array_find(task->instances, instance, &index)) {
        output_note("warning: %s is left out: task %s does not use source %s", path, task->name,
                    source->source_id);
        return true;
    }
    JobFile *file = &job->sources[index];
    if (file->path)
        return error_set(error, ERROR_CONFIG, "%s and %s both define source %s", file->path, path,
                         source->source_id);
    *file = (JobFile){path, text, message_string(arena, source->source_id)};
    print_warnings(source->warnings);
    return true;
}

static bool check_sources_given(const TaskConfig *task, const TaskFiles *job, GError **error)
{
    for (size_t i = 0; i < job->source_count; i++) {
        const InstanceConfig *instance = task->instances->pdata[i];
        if (!job->sources[i].path) {
            error_report(error, ERROR_CONFIG, "%s uses source %s, which no source file defines",
                         job->task.path, instance->source_id);
            return error_set_hint(error, "add the file with `source-id: %s` to the command",
                                  instance->source_id);
        }
    }
    return true;
}

static char *digest_of(Arena *arena, const TaskFiles *job)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    for (size_t i = 0; i <= job->source_count; i++) {
        const char *text = i < job->source_count ? job->sources[i].text : job->task.text;
        g_checksum_update(sum, (const guchar *)text, (gssize)strlen(text) + 1);
    }
    return message_string(arena, g_checksum_get_string(sum));
}

bool task_files_read(Arena *arena, char **paths, TaskFiles *job, GError **error)
{
    char *text = file_read_text(arena, paths[0], error);
    g_autoptr(TaskConfig) task =
        text ? task_config_parse(slice_of_string(text), paths[0], error) : NULL;
    if (!task)
        return false;
    print_warnings(task->warnings);
    *job = (TaskFiles){.task = {paths[0], text, message_string(arena, task->name)},
                       .remove_meta = task->remove_meta,
                       .only_copies = task->mode == TASK_MODE_FULL,
                       .sources = arena_array(arena, JobFile, task->instances->len),
                       .source_count = task->instances->len};
    for (char **path = paths + 1; *path; path++)
        if (!read_source(arena, *path, task, job, error))
            return false;
    if (!check_sources_given(task, job, error))
        return false;
    job->digest = digest_of(arena, job);
    return true;
}

bool task_files_keep_meta(Arena *arena, TaskFiles *job, GError **error)
{
    g_autoptr(Document) document =
        document_read_yaml(slice_of_string(job->task.text), job->task.path, error);
    if (!document)
        return false;
    node_set_text(node_find(document->root, "remove-meta"), "false");
    g_autofree char *text = node_format_yaml(document->root, error);
    job->task.text = message_string(arena, text);
    job->remove_meta = false;
    return text != NULL;
}
