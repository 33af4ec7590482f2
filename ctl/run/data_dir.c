#include "ctl/run/data_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "lib/base/directory.h"
#include "lib/base/error.h"
#include "lib/rpc/json.h"

enum {
    STATE_VERSION = 1,
};

struct DataDir {
    char *path;
    char *state_path;
    char *store_path;
    int lock_fd;
    json_t *state;
};

/* GLib's file errors have no code of ours. Returns false. */
static bool report_io(GError **error, const GError *cause)
{
    return error_set(error, ERROR_IO, "%s", cause->message);
}

static bool save(DataDir *dir, GError **error)
{
    g_autofree char *text = json_dumps(dir->state, JSON_INDENT(4));
    g_autoptr(GError) cause = NULL;
    GFileSetContentsFlags safely = G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE;
    if (!g_file_set_contents_full(dir->state_path, text, -1, safely, 0600, &cause))
        return report_io(error, cause);
    return fsync(dir->lock_fd) == 0 || error_set_errno(error, "sync %s", dir->path);
}

static bool lock(DataDir *dir, GError **error)
{
    if (!directory_make_private(dir->path, error))
        return false;
    dir->lock_fd = open(dir->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir->lock_fd >= 0 && flock(dir->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return error_set_errno(error, "lock %s", dir->path);
    error_report(error, ERROR_EXISTS, "%s is in use by another `dmctl run`", dir->path);
    return error_set_hint(error, "end that one first, or give another --data-dir");
}

static bool create_state(DataDir *dir, GError **error)
{
    /* A store is emptied when the files change, so it must be one that a run has made. */
    if (g_file_test(dir->store_path, G_FILE_TEST_EXISTS)) {
        error_report(error, ERROR_EXISTS, "%s was not made by `dmctl run`", dir->store_path);
        return error_set_hint(error, "give another --data-dir");
    }
    dir->state = json_pack("{s:i, s:s, s:{}, s:{}}", "version", STATE_VERSION, "files", "",
                           "addresses", "metaRemoved");
    return save(dir, error);
}

static bool load_state(DataDir *dir, GError **error)
{
    json_error_t cause;
    dir->state = json_load_file(dir->state_path, 0, &cause);
    json_int_t version = json_integer_value(json_object_get(dir->state, "version"));
    if (version > STATE_VERSION)
        return error_set(error, ERROR_FORMAT_VERSION,
                         "%s has format version %" JSON_INTEGER_FORMAT ", and this dmctl reads %d",
                         dir->state_path, version, STATE_VERSION);
    if (dir->state &&
        json_unpack_ex(dir->state, &cause, JSON_VALIDATE_ONLY, "{s:i, s:s, s:{}, s:{}}", "version",
                       "files", "addresses", "metaRemoved") == 0)
        return true;
    error_report(error, ERROR_IO, "cannot read %s: %s", dir->state_path, cause.text);
    return error_set_hint(error, "take remove-meta out of the task file and give another "
                                 "--data-dir: the task continues from its progress in the target");
}

DataDir *data_dir_open(const char *path, GError **error)
{
    g_autoptr(DataDir) dir = g_new0(DataDir, 1);
    dir->path = g_strdup(path);
    dir->state_path = g_build_filename(path, "run.json", NULL);
    dir->store_path = g_build_filename(path, DATA_DIR_MASTER, NULL);
    dir->lock_fd = -1;
    if (!lock(dir, error))
        return NULL;
    bool used = g_file_test(dir->state_path, G_FILE_TEST_EXISTS);
    return (used ? load_state(dir, error) : create_state(dir, error)) ? g_steal_pointer(&dir)
                                                                      : NULL;
}

void data_dir_close(DataDir *dir)
{
    if (!dir)
        return;
    if (dir->lock_fd >= 0)
        close(dir->lock_fd);
    json_decref(dir->state);
    g_free(dir->store_path);
    g_free(dir->state_path);
    g_free(dir->path);
    g_free(dir);
}

const char *data_dir_path(const DataDir *dir)
{
    return dir->path;
}

static bool empty_store(const DataDir *dir, GError **error)
{
    if (!g_file_test(dir->store_path, G_FILE_TEST_EXISTS))
        return true;
    g_autoptr(GError) cause = NULL;
    g_autoptr(GDir) store = g_dir_open(dir->store_path, 0, &cause);
    if (!store)
        return report_io(error, cause);
    for (const char *name; (name = g_dir_read_name(store));) {
        g_autofree char *path = g_build_filename(dir->store_path, name, NULL);
        /* The key stays, for the exports and passwords that were encrypted with it. */
        if (!g_str_equal(name, "secret.key") && unlink(path) != 0)
            return error_set_errno(error, "remove %s", path);
    }
    return true;
}

static bool set_files(DataDir *dir, const char *digest, GError **error)
{
    json_object_set_new(dir->state, "files", json_string(digest));
    return save(dir, error);
}

bool data_dir_has_files(const DataDir *dir, const char *digest)
{
    return g_str_equal(json_string_value(json_object_get(dir->state, "files")), digest);
}

bool data_dir_use_files(DataDir *dir, const char *digest, GError **error)
{
    if (data_dir_has_files(dir, digest))
        return true;
    /* A store that is half emptied belongs to no files. */
    return set_files(dir, "", error) && empty_store(dir, error) && set_files(dir, digest, error);
}

const char *data_dir_address(const DataDir *dir, const char *program)
{
    return json_string_value(json_object_get(json_object_get(dir->state, "addresses"), program));
}

bool data_dir_set_address(DataDir *dir, const char *program, const char *address, GError **error)
{
    json_object_set_new(json_object_get(dir->state, "addresses"), program, json_text(address));
    return save(dir, error);
}

bool data_dir_meta_removed(const DataDir *dir, const char *task)
{
    return json_is_true(json_object_get(json_object_get(dir->state, "metaRemoved"), task));
}

bool data_dir_set_meta_removed(DataDir *dir, const char *task, bool removed, GError **error)
{
    json_object_set_new(json_object_get(dir->state, "metaRemoved"), task, json_boolean(removed));
    return save(dir, error);
}
