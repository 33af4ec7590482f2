/* init: writes a task's and its sources' files, all or none, and never over another file. */
#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "ctl/commands/check_task.h"
#include "ctl/init/texts.h"
#include "ctl/output/output.h"
#include "ctl/session/session.h"
#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "lib/config/task.h"

static const char DEFAULT_TASK[] = "migration";

typedef struct {
    const char *path;
    char *text;
} NewFile;

static bool read_url(const Invocation *invocation, Arena *arena, const char *flag, const char *text,
                     ServerUrl *url, GError **error)
{
    if (!text)
        return invocation_refuse(invocation, error, "--%s is missing", flag);
    if (url_parse(arena, text, url, error))
        return true;
    g_prefix_error(error, "--%s: ", flag);
    return false;
}

static bool read_request(const Invocation *invocation, Discovery *found, GError **error)
{
    Arena *arena = found->arena;
    g_auto(GStrv) from = flags_values(invocation->flags, "from");
    g_auto(GStrv) to = flags_values(invocation->flags, "to");
    if (g_strv_length(to) > 1)
        return invocation_refuse(invocation, error, "a task has one target, so give one --to");
    if (!read_url(invocation, arena, "to", to[0], &found->target, error))
        return false;
    size_t count = MAX(g_strv_length(from), 1);
    found->sources = arena_array(arena, InitSource, count);
    for (size_t i = 0; i < count; i++) {
        InitSource *source = &found->sources[found->source_count++];
        *source = (InitSource){.id = message_printf(arena, "mysql-%02zu", i + 1)};
        if (!read_url(invocation, arena, "from", from[i], &source->url, error))
            return false;
        if (found->target.database && !source->url.database)
            return invocation_refuse(invocation, error,
                                     "--to names a database, so each --from must name one too");
    }
    const char *database =
        found->target.database ? found->target.database : found->sources[0].url.database;
    bool is_plain =
        database && !database[strspn(database, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")];
    found->task = flags_value(invocation->flags, "name", is_plain ? database : DEFAULT_TASK);
    return true;
}

/* The task's comes first. */
static NewFile *name_files(const Discovery *found, const char *directory)
{
    NewFile *files = arena_array(found->arena, NewFile, found->source_count + 1);
    for (size_t i = 0; i <= found->source_count; i++) {
        const char *name = i == 0 ? "task.yaml"
                           : found->source_count == 1
                               ? "source.yaml"
                               : message_printf(found->arena, "source-%zu.yaml", i);
        g_autofree char *path = g_build_filename(directory, name, NULL);
        files[i] = (NewFile){.path = message_string(found->arena, path)};
    }
    return files;
}

static bool check_absent(const NewFile *files, size_t count, GError **error)
{
    for (size_t i = 0; i < count; i++) {
        GStatBuf status;
        if (g_lstat(files[i].path, &status) == 0) {
            error_report(error, ERROR_EXISTS, "%s exists, and init overwrites nothing",
                         files[i].path);
            return error_set_hint(error, "move it away, or give another folder with --dir");
        }
    }
    return true;
}

/* The task is read back, so that its name is judged as in any other file. */
static bool compose(const Discovery *found, NewFile *files, GError **error)
{
    for (size_t i = 0; i <= found->source_count; i++) {
        g_autofree char *text =
            i == 0 ? init_task_text(found) : init_source_text(&found->sources[i - 1]);
        files[i].text = message_string(found->arena, text);
    }
    g_autoptr(TaskConfig) task =
        task_config_parse(slice_of_string(files[0].text), files[0].path, error);
    return task != NULL;
}

static bool create_file(const NewFile *file, GError **error)
{
    int fd = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set_errno(error, "create %s", file->path);
    bool written = dprintf(fd, "%s", file->text) >= 0;
    if (close(fd) == 0 && written)
        return true;
    error_set_errno(error, "write %s", file->path);
    unlink(file->path);
    return false;
}

static bool create_files(const char *directory, const NewFile *files, size_t count, GError **error)
{
    if (*directory && g_mkdir_with_parents(directory, 0700) != 0)
        return error_set_errno(error, "create directory %s", directory);
    size_t created = 0;
    while (created < count && create_file(&files[created], error))
        created++;
    for (size_t i = 0; created < count && i < created; i++)
        unlink(files[i].path);
    return created == count;
}

/* The files stand whatever the plan says, so a plan that cannot be made is only a warning. */
static json_t *show_plan(CtlSession *session, const NewFile *files, size_t count)
{
    char **paths = arena_array(session_arena(session), char *, count + 1);
    for (size_t i = 0; i < count; i++)
        paths[i] = (char *)files[i].path;
    g_autoptr(GError) cause = NULL;
    Pb__CheckTaskRequest request = PB__CHECK_TASK_REQUEST__INIT;
    const Pb__CheckTaskResponse *reply = check_task_of_files(session, paths, &request, &cause);
    if (!reply)
        output_note("warning: there is no plan: %s", cause->message);
    return reply ? message_to_json(reply->plan) : json_null();
}

static json_t *report(CtlSession *session, const Discovery *found, const NewFile *files,
                      size_t count)
{
    g_autoptr(GString) next = g_string_new("dmctl run");
    json_t *paths = json_array(), *warnings = json_array(), *connections = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(paths, json_text(files[i].path));
        g_autofree char *word = shell_word(files[i].path);
        g_string_append_printf(next, " %s", word);
    }
    for (size_t i = 0; i < found->n_connections; i++)
        json_array_append_new(connections, json_text(found->connections[i]));
    for (size_t i = 0; i < found->n_warnings; i++) {
        output_note("warning: %s", found->warnings[i]);
        json_array_append_new(warnings, json_text(found->warnings[i]));
    }
    json_t *accounts = json_array();
    for (size_t i = 0; i < found->n_accounts; i++)
        json_array_append_new(accounts, json_text(found->accounts[i]));
    json_t *plan = show_plan(session, files, count);
    output_note("\nRead %s, and then start it:\n  %s", files[0].path, next->str);
    return json_pack("{s:b, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "result", true, "msg", "",
                     "task", json_text(found->task), "files", paths, "accounts", accounts,
                     "connections", connections, "warnings", warnings, "plan", plan, "next",
                     json_text(next->str));
}

json_t *run_init(const Invocation *invocation, CtlSession *session, GError **error)
{
    g_auto(Discovery) found = {.arena = session_arena(session)};
    if (!read_request(invocation, &found, error))
        return NULL;
    const char *directory = flags_value(invocation->flags, "dir", "");
    NewFile *files = name_files(&found, directory);
    size_t count = found.source_count + 1;
    Cancel *cancel = session_cancel(session);
    db_library_init();
    bool written = check_absent(files, count, error) && discovery_run(&found, cancel, error) &&
                   compose(&found, files, error) && create_files(directory, files, count, error);
    return written ? report(session, &found, files, count) : NULL;
}
