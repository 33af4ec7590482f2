/* config and get-config. */
#include "ctl/commands/export_state.h"
#include "ctl/output/output.h"
#include "ctl/session/files.h"
#include "ctl/session/session.h"
#include "lib/base/error.h"
#include "lib/config/task.h"
#include "lib/config/text.h"

static const char SOURCES_FOLDER[] = "sources";
static const char TASKS_FOLDER[] = "tasks";

static Pb__GetCfgResponse *fetch(CtlSession *session, Pb__CfgType type, const char *name,
                                 GError **error)
{
    Pb__GetCfgRequest request = PB__GET_CFG_REQUEST__INIT;
    request.type = type;
    request.name = message_string(session_arena(session), name);
    return session_read(session, "GetCfg", &request, error);
}

static json_t *show(CtlSession *session, Pb__CfgType type, const char *name, const char *path,
                    GError **error)
{
    Arena *arena = session_arena(session);
    if (type == PB__CFG_TYPE__TaskType && !(name = file_or_task_name(arena, name, error)))
        return NULL;
    Pb__GetCfgResponse *reply = fetch(session, type, name, error);
    if (reply && reply->result && path) {
        if (!file_write_private(path, slice_of_string(reply->cfg), error))
            return NULL;
        reply->msg = message_printf(arena, "write %s succeed", path);
        reply->cfg = "";
    }
    return reply_of_message(reply);
}

json_t *run_config(const Invocation *invocation, CtlSession *session, GError **error)
{
    return show(session, invocation->command->op, invocation->args[0],
                flags_value(invocation->flags, "path", NULL), error);
}

json_t *run_get_config(const Invocation *invocation, CtlSession *session, GError **error)
{
    g_autofree char *name = g_strconcat("config ", invocation->args[0], NULL);
    const Command *command = command_find(name);
    if (command && command->run == run_config)
        return show(session, command->op, invocation->args[1],
                    flags_value(invocation->flags, "file", NULL), error);
    invocation_refuse(invocation, error,
                      "invalid config type '%s': use task, source, master or worker",
                      invocation->args[0]);
    return NULL;
}

static const char *directory_of(const Invocation *invocation)
{
    const Flags *flags = invocation->flags;
    return flags_value(flags, "dir", flags_value(flags, "path", "configs"));
}

/* The paths of a folder's YAML files, sorted. An absent folder has none. */
static GPtrArray *list_files(const char *directory, const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(directory, folder, NULL);
    g_autoptr(GError) cause = NULL;
    g_autoptr(GDir) dir = g_dir_open(path, 0, &cause);
    if (!dir && !g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_NOENT)) {
        error_report(error, ERROR_IO, "%s", cause->message);
        return NULL;
    }
    GPtrArray *files = strings_new();
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        guint place = files->len;
        while (place > 0 && strcmp(files->pdata[place - 1], file) > 0)
            place--;
        if (file_is_yaml(file))
            g_ptr_array_insert(files, (int)place, g_steal_pointer(&file));
    }
    return files;
}

static bool export_folder(const char *directory, const char *folder,
                          Pb__ExportedConfig *const *entries, size_t count, GError **error)
{
    g_autofree char *path = g_build_filename(directory, folder, NULL);
    if (g_mkdir_with_parents(path, 0700) != 0)
        return error_set_errno(error, "create directory %s", path);
    g_autoptr(GHashTable) written = string_map_new(NULL);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *escaped = g_uri_escape_string(entries[i]->name, NULL, true);
        g_autofree char *name = g_strconcat(escaped, ".yaml", NULL);
        char *file = g_build_filename(path, name, NULL);
        g_hash_table_add(written, file);
        if (!file_write_private(file, slice_of_string(entries[i]->text), error))
            return false;
    }
    g_autoptr(GPtrArray) files = list_files(directory, folder, error);
    for (guint i = 0; files && i < files->len; i++)
        if (!g_hash_table_contains(written, files->pdata[i]))
            output_note("warning: %s is not of this export, but an import would read it",
                        (const char *)files->pdata[i]);
    return files != NULL;
}

json_t *run_config_export(const Invocation *invocation, CtlSession *session, GError **error)
{
    Pb__ExportConfigsRequest request = PB__EXPORT_CONFIGS_REQUEST__INIT;
    const Pb__ExportConfigsResponse *all = session_read(session, "ExportConfigs", &request, error);
    if (!all || !all->result)
        return reply_of_message(all);
    const char *directory = directory_of(invocation);
    g_autofree char *state_path = g_build_filename(directory, EXPORT_STATE_FILE, NULL);
    g_autofree char *state = export_state_format(all);
    if (!export_folder(directory, SOURCES_FOLDER, all->sources, all->n_sources, error) ||
        !export_folder(directory, TASKS_FOLDER, all->tasks, all->n_tasks, error) ||
        !file_write_private(state_path, slice_of_string(state), error))
        return NULL;
    return reply_of_success(message_printf(session_arena(session),
                                           "export configs to directory `%s` succeed%s%s",
                                           directory, *all->msg ? "\n" : "", all->msg));
}

typedef struct {
    Pb__CfgType type;
    char *path;
    char *text;
    char *name;
} ImportFile;

static bool read_import_file(Arena *arena, ImportFile *file, GError **error)
{
    file->text = file_read_text(arena, file->path, error);
    if (!file->text)
        return false;
    Slice text = slice_of_string(file->text);
    if (file->type == PB__CFG_TYPE__SourceType) {
        g_autoptr(SourceConfig) source = source_config_parse(text, file->path, error);
        file->name = source ? message_string(arena, source->source_id) : NULL;
    } else {
        g_autoptr(TaskConfig) task = task_config_parse(text, file->path, error);
        file->name = task ? message_string(arena, task->name) : NULL;
    }
    return file->name != NULL;
}

static bool read_folder(Arena *arena, const char *directory, const char *folder, Pb__CfgType type,
                        GArray *files, GError **error)
{
    g_autoptr(GPtrArray) paths = list_files(directory, folder, error);
    for (guint i = 0; paths && i < paths->len; i++) {
        ImportFile file = {.type = type, .path = message_string(arena, paths->pdata[i])};
        if (!read_import_file(arena, &file, error))
            return false;
        g_array_append_val(files, file);
    }
    return paths != NULL;
}

/* The importing master has another key, so it gets the files as if they were written by hand. */
static bool open_passwords(Arena *arena, const char *key_path, GArray *files, GError **error)
{
    PasswordKey key;
    if (!password_key_load(key_path, &key, error))
        return false;
    FOR_EACH_ELEMENT (ImportFile, file, files) {
        g_autofree char *text =
            config_text_rekey(slice_of_string(file->text), file->path, &key, error);
        if (!text)
            return false;
        file->text = message_string(arena, text);
    }
    return true;
}

static json_t *import_file(CtlSession *session, ImportFile *file,
                           const Pb__ExportConfigsResponse *state, GError **error)
{
    const Pb__GetCfgResponse *held = fetch(session, file->type, file->name, error);
    if (!held)
        return NULL;
    if (held->result)
        return reply_of_success("warning: it exists already, and is left as it is");
    if (file->type == PB__CFG_TYPE__SourceType) {
        Pb__OperateSourceRequest request = PB__OPERATE_SOURCE_REQUEST__INIT;
        request.op = PB__SOURCE_OP__StartSource;
        request.relays = state->relays;
        request.n_relays = state->n_relays;
        MESSAGE_APPEND(session_arena(session), &request, config, file->text);
        MESSAGE_APPEND(session_arena(session), &request, filenames, file->path);
        return reply_of_message(session_change(session, "OperateSource", &request, error));
    }
    Pb__StartTaskRequest request = PB__START_TASK_REQUEST__INIT;
    request.task = file->text;
    request.filename = file->path;
    for (size_t i = 0; i < state->n_subtasks; i++)
        if (g_str_equal(state->subtasks[i]->task, file->name))
            MESSAGE_APPEND(session_arena(session), &request, subtasks, state->subtasks[i]);
    return reply_of_message(session_change(session, "StartTask", &request, error));
}

/* Every file is read before anything changes. Run again after a failure, it does the rest. */
json_t *run_config_import(const Invocation *invocation, CtlSession *session, GError **error)
{
    Arena *arena = session_arena(session);
    const char *directory = directory_of(invocation);
    g_autoptr(GArray) files = ARRAY_OF(ImportFile);
    g_autofree char *state_path = g_build_filename(directory, EXPORT_STATE_FILE, NULL);
    Pb__ExportConfigsResponse state = PB__EXPORT_CONFIGS_RESPONSE__INIT;
    if (!session_client(session, error) || !export_state_read(arena, state_path, &state, error) ||
        !read_folder(arena, directory, SOURCES_FOLDER, PB__CFG_TYPE__SourceType, files, error) ||
        !read_folder(arena, directory, TASKS_FOLDER, PB__CFG_TYPE__TaskType, files, error))
        return NULL;
    if (files->len == 0) {
        invocation_refuse(invocation, error, "%s has no YAML file in %s/ or %s/", directory,
                          SOURCES_FOLDER, TASKS_FOLDER);
        return NULL;
    }
    const char *key_path = flags_value(invocation->flags, "secret-key-path", NULL);
    if (key_path && !open_passwords(arena, key_path, files, error))
        return NULL;
    g_autoptr(json_t) outcomes = json_array();
    for (guint i = 0; i < files->len && reply_succeeded(outcomes); i++) {
        ImportFile *file = &g_array_index(files, ImportFile, i);
        json_t *outcome = import_file(session, file, &state, error);
        if (!outcome)
            return NULL;
        json_object_set_new(outcome, "file", json_text(file->path));
        json_array_append_new(outcomes, outcome);
    }
    bool succeeded = reply_succeeded(outcomes);
    char *text = message_printf(arena, "import configs from directory `%s` %s", directory,
                                succeeded ? "succeed" : "stopped at the last file listed");
    return json_pack("{s:b, s:o, s:O}", "result", succeeded, "msg", json_text(text), "files",
                     outcomes);
}
