#include "worker/source/relay_dir.h"

#include <glib/gstdio.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/daemon/daemon.h"
#include "relay/leftover.h"
#include "relay/store/disk.h"

enum {
    OWNER_FORMAT = 1,
    /* A relay may hold what the source has purged, and transfer-source can then bring it back. */
    KEEP_DEPARTED_SECONDS = 24 * 3600,
};
/* Holds the generation under which the relay was last served, and is touched while it is. */
static const char BINDING[] = "relay.binding";
static const char FOLDER_PREFIX[] = "source-";
static const char GROUP[] = "relay-dir";

struct RelayDir {
    char *path;
    char *owner_file;
    char *owner; /* the source that has the directory itself; NULL until there is one */
    int lock;
};

static bool read_owner(RelayDir *dir, GError **error)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GError) cause = NULL;
    if (!g_key_file_load_from_file(file, dir->owner_file, G_KEY_FILE_NONE, &cause))
        return g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_NOENT) ||
               error_set(error, ERROR_IO, "read %s: %s", dir->owner_file, cause->message);
    int format = g_key_file_get_integer(file, GROUP, "format", &cause);
    if (!cause && format != OWNER_FORMAT)
        return error_set(error, ERROR_FORMAT_VERSION,
                         "%s has format version %d, and this program reads version %d",
                         dir->owner_file, format, OWNER_FORMAT);
    if (!cause)
        dir->owner = g_key_file_get_string(file, GROUP, "source", &cause);
    return !cause || error_set(error, ERROR_IO, "read %s: %s", dir->owner_file, cause->message);
}

static bool write_owner(RelayDir *dir, const char *source_id, GError **error)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_key_file_set_integer(file, GROUP, "format", OWNER_FORMAT);
    g_key_file_set_string(file, GROUP, "source", source_id);
    g_autofree char *text = g_key_file_to_data(file, NULL, NULL);
    g_autoptr(GError) cause = NULL;
    if (!g_file_set_contents_full(dir->owner_file, text, -1,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                  0600, &cause))
        return error_set(error, ERROR_IO, "%s", cause->message);
    dir->owner = g_strdup(source_id);
    return true;
}

RelayDir *relay_dir_open(const char *path, GError **error)
{
    int lock = daemon_claim_directory(path, "worker.lock", error);
    if (lock < 0)
        return NULL;
    g_autoptr(RelayDir) dir = g_new0(RelayDir, 1);
    dir->path = g_strdup(path);
    dir->owner_file = g_build_filename(path, "worker.meta", NULL);
    dir->lock = lock;
    return read_owner(dir, error) ? g_steal_pointer(&dir) : NULL;
}

void relay_dir_close(RelayDir *dir)
{
    if (!dir)
        return;
    close(dir->lock);
    g_free(dir->path);
    g_free(dir->owner_file);
    g_free(dir->owner);
    g_free(dir);
}

char *relay_dir_for_source(RelayDir *dir, const char *source_id, GError **error)
{
    if (!dir->owner && !write_owner(dir, source_id, error))
        return NULL;
    if (g_str_equal(dir->owner, source_id))
        return g_strdup(dir->path);
    g_autofree char *escaped = g_uri_escape_string(source_id, NULL, true);
    g_autofree char *path = g_strdup_printf("%s/%s%s", dir->path, FOLDER_PREFIX, escaped);
    if (g_mkdir_with_parents(path, 0700) != 0) {
        error_set_errno(error, "create directory %s", path);
        return NULL;
    }
    return g_steal_pointer(&path);
}

bool relay_dir_bind(const char *path, const SourceConfig *source, uint64_t generation,
                    GError **error)
{
    g_autofree char *file = g_build_filename(path, BINDING, NULL);
    g_autofree char *present = g_strdup_printf("%" G_GUINT64_FORMAT "\n", generation);
    g_autofree char *former = NULL;
    if (g_file_get_contents(file, &former, NULL, NULL) && g_str_equal(former, present))
        return true;
    if (former && !leftover_verify(source, path, error))
        return false;
    /* Only an open relay can purge to make room. */
    g_autoptr(GError) cause = NULL;
    return disk_replace(path, BINDING, slice_of_string(present), &cause) ||
           error_is(cause, ERROR_DISK_FULL) || error_move(error, &cause);
}

static void sweep_one(const char *path, const char *source_id, const Pb__Assignment *wanted)
{
    g_autofree char *file = g_build_filename(path, BINDING, NULL);
    if (assignment_source(wanted, source_id)) {
        g_utime(file, NULL);
        return;
    }
    GStatBuf status;
    if (g_stat(file, &status) != 0 ||
        g_get_real_time() / G_USEC_PER_SEC - status.st_mtime < KEEP_DEPARTED_SECONDS)
        return;
    g_autoptr(GError) error = NULL;
    if (!leftover_delete(path, &error)) {
        log_warn("source %s: delete the relay that it has left: %s", source_id, error->message);
        return;
    }
    g_unlink(file);
    log_info("source %s: deleted the relay that it has left in %s", source_id, path);
}

void relay_dir_sweep(RelayDir *dir, const Pb__Assignment *wanted)
{
    if (dir->owner)
        sweep_one(dir->path, dir->owner, wanted);
    g_autoptr(GDir) folders = g_dir_open(dir->path, 0, NULL);
    for (const char *name; folders && (name = g_dir_read_name(folders));) {
        g_autofree char *id = g_str_has_prefix(name, FOLDER_PREFIX)
                                  ? g_uri_unescape_string(name + strlen(FOLDER_PREFIX), NULL)
                                  : NULL;
        g_autofree char *path = g_build_filename(dir->path, name, NULL);
        if (id)
            sweep_one(path, id, wanted);
    }
}
