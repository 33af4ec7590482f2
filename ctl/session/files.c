#include "ctl/session/files.h"

#include "lib/base/error.h"
#include "lib/config/task.h"
#include "lib/rpc/message.h"

bool file_is_yaml(const char *argument)
{
    return (g_str_has_suffix(argument, ".yaml") || g_str_has_suffix(argument, ".yml")) &&
           g_file_test(argument, G_FILE_TEST_EXISTS);
}

char *file_or_task_name(Arena *arena, const char *argument, GError **error)
{
    if (!argument)
        return message_string(arena, "");
    if (!argument[strspn(argument, " \t\r\n")]) {
        error_report(error, ERROR_ARGUMENT, "must specify the task-name");
        return NULL;
    }
    if (!file_is_yaml(argument))
        return message_string(arena, argument);
    const char *text = file_read_text(arena, argument, error);
    g_autoptr(TaskConfig) task =
        text ? task_config_parse(slice_of_string(text), argument, error) : NULL;
    return task ? message_string(arena, task->name) : NULL;
}

bool file_write_private(const char *path, Slice bytes, GError **error)
{
    g_autoptr(GError) cause = NULL;
    return g_file_set_contents_full(path, (const char *)bytes.data, (gssize)bytes.size,
                                    G_FILE_SET_CONTENTS_CONSISTENT, 0600, &cause) ||
           error_set(error, ERROR_IO, "%s", cause->message);
}
