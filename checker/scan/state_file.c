#include "checker/scan/state_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/rpc/json.h"

enum {
    FILE_FORMAT = 1,
    MAX_AGE_SECONDS = 7 * 24 * 3600,
};

struct StateFile {
    char *path;
    FILE *stream;
    json_t *saved; /* a table's label to its last line, with all of its findings */
};

static char *path_for(const char *directory, const CheckPlan *plan)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    FOR_EACH (const CheckTable, table, plan->tables)
        g_checksum_update(sum, (const guchar *)table->fingerprint, -1);
    return g_strdup_printf("%s/check-%.16s.jsonl", directory, g_checksum_get_string(sum));
}

static bool append_line(StateFile *file, json_t *line, GError **error)
{
    bool written = json_dumpf(line, file->stream, JSON_COMPACT) == 0 &&
                   fputc('\n', file->stream) != EOF && fflush(file->stream) == 0;
    json_decref(line);
    return written || error_set_errno(error, "write %s", file->path);
}

static void take_line(StateFile *file, json_t *line)
{
    const char *label = json_string_value(json_object_get(line, "table"));
    json_t *earlier = json_object_get(json_object_get(file->saved, label), "findings");
    if (earlier && !json_is_true(json_object_get(line, "afresh"))) {
        json_array_extend(earlier, json_object_get(line, "findings"));
        json_object_set(line, "findings", earlier);
    }
    json_object_set(file->saved, label, line);
}

static bool is_current(const json_t *heading)
{
    json_int_t age = time(NULL) - json_integer_value(json_object_get(heading, "begun"));
    return json_integer_value(json_object_get(heading, "format")) == FILE_FORMAT &&
           age <= MAX_AGE_SECONDS;
}

/* Returns how much of the file is good. */
static off_t read_lines(StateFile *file)
{
    char *text = NULL;
    size_t room = 0;
    off_t good = 0;
    for (ssize_t size; (size = getline(&text, &room, file->stream)) > 0 && text[size - 1] == '\n';
         good += size) {
        g_autoptr(json_t) line = json_loadb(text, (size_t)size, 0, NULL);
        if (good == 0 ? !is_current(line) : !json_is_string(json_object_get(line, "table")))
            break;
        if (good > 0)
            take_line(file, line);
    }
    free(text);
    return good;
}

static bool open_stream(StateFile *file, const char *directory, bool restart, GError **error)
{
    int descriptor = g_mkdir_with_parents(directory, 0700) == 0
                         ? open(file->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)
                         : -1;
    file->stream = descriptor >= 0 ? fdopen(descriptor, "r+") : NULL;
    if (!file->stream)
        return error_set_errno(error, "open %s", file->path);
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK
                   ? error_set(error, ERROR_EXISTS, "the same check is running already")
                   : error_set_errno(error, "lock %s", file->path);
    off_t good = restart ? 0 : read_lines(file);
    if (ftruncate(descriptor, good) != 0 || fseeko(file->stream, good, SEEK_SET) != 0)
        return error_set_errno(error, "write %s", file->path);
    return good > 0 || append_line(file,
                                   json_pack("{s:i, s:I}", "format", FILE_FORMAT, "begun",
                                             (json_int_t)time(NULL)),
                                   error);
}

StateFile *state_file_open(const char *directory, const CheckPlan *plan, bool restart,
                           GError **error)
{
    g_autoptr(StateFile) file = g_new(StateFile, 1);
    *file = (StateFile){path_for(directory, plan), NULL, json_object()};
    return open_stream(file, directory, restart, error) ? g_steal_pointer(&file) : NULL;
}

void state_file_free(StateFile *file)
{
    g_clear_pointer(&file->stream, fclose);
    json_decref(file->saved);
    g_free(file->path);
    g_free(file);
}

static bool load(void *data, const char *label, json_t **state, json_t *findings,
                 G_GNUC_UNUSED GError **error)
{
    const json_t *line = json_object_get(((StateFile *)data)->saved, label);
    *state = json_incref(json_object_get(line, "state"));
    json_array_extend(findings, json_object_get(line, "findings"));
    return true;
}

static bool save(void *data, const char *label, json_t *state, json_t *findings, bool afresh,
                 GError **error)
{
    return append_line(data,
                       json_pack("{s:o, s:O, s:b, s:O}", "table", json_text(label), "state", state,
                                 "afresh", afresh, "findings", findings),
                       error);
}

CheckStore state_file_store(StateFile *file)
{
    return (CheckStore){load, save, file};
}

bool state_file_remove(StateFile *file, GError **error)
{
    return unlink(file->path) == 0 || errno == ENOENT ||
           error_set_errno(error, "remove %s", file->path);
}
