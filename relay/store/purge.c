#include "relay/store/purge.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "relay/source/names.h"
#include "relay/store/catalog.h"
#include "relay/store/disk.h"
#include "relay/store/lookup.h"

/* The first count of the relay's files are to go. */
typedef struct {
    GPtrArray *files;
    guint count;
    const char *reason; /* why not more of those in scope; NULL if all of them go */
} PurgeRange;

static void need_clear(RelayNeed *need)
{
    binlog_point_clear(&need->point);
    g_free(need->reason);
}

GArray *relay_needs_new(void)
{
    GArray *needs = g_array_new(false, true, sizeof(RelayNeed));
    g_array_set_clear_func(needs, (GDestroyNotify)need_clear);
    return needs;
}

void purge_outcome_clear(PurgeOutcome *outcome)
{
    g_clear_pointer(&outcome->kept, g_free);
}

static bool dir_is_named(const RelaySubDir *dir, const char *name)
{
    guint64 number = 0;
    return g_str_equal(relay_dir_name(dir), name) ||
           (g_ascii_string_to_unsigned(name, 10, 1, UINT32_MAX, &number, NULL) &&
            number == dir->suffix);
}

static bool find_named(const PurgeScope *scope, PurgeRange *cut, GError **error)
{
    const GPtrArray *files = cut->files;
    const RelaySubDir *newest =
        files->len ? ((const RelayFile *)files->pdata[files->len - 1])->dir : NULL;
    for (cut->count = 0; cut->count < files->len; cut->count++) {
        const RelayFile *file = files->pdata[cut->count];
        if ((scope->sub_dir ? dir_is_named(file->dir, scope->sub_dir) : file->dir == newest) &&
            g_str_equal(file->name, scope->before_file))
            return true;
    }
    error_report(error, ERROR_NOT_FOUND, "the relay has no file %s in %s%s", scope->before_file,
                 scope->sub_dir ? "sub-directory " : "its newest sub-directory",
                 scope->sub_dir ? scope->sub_dir : "");
    return error_set_hint(error, "query-status shows relaySubDir and relayBinlog");
}

static bool was_written_before(const RelayFile *file, int64_t time)
{
    struct stat status;
    return stat(file->path, &status) != 0 || status.st_mtime < time;
}

static bool cut_by_scope(const PurgeScope *scope, PurgeRange *cut, GError **error)
{
    cut->count = cut->files->len ? cut->files->len - 1 : 0;
    if (scope->before_file && !find_named(scope, cut, error))
        return false;
    for (guint i = 0; scope->written_before && i < cut->count; i++)
        if (!was_written_before(cut->files->pdata[i], scope->written_before))
            cut->count = i;
    return true;
}

/* With a NULL file, keeps all. */
static void keep_from(PurgeRange *cut, const RelayFile *file, const char *reason)
{
    guint place = 0;
    if (file && !g_ptr_array_find(cut->files, file, &place))
        return; /* it is newer than all that were listed */
    if (place < cut->count) {
        cut->count = place;
        cut->reason = reason;
    }
}

static void keep_needed(Relay *relay, const GArray *needs, PurgeRange *cut)
{
    FOR_EACH_ELEMENT (const RelayNeed, need, needs) {
        const BinlogPoint *point = &need->point;
        keep_from(
            cut, lookup_position(relay, point->server_uuid, lookup_home(relay, point), &point->pos),
            need->reason);
    }
}

static bool renew_needed(Relay *relay, const GArray *needs, GPtrArray *files, GError **error)
{
    PurgeRange cut = {.files = files, .count = files->len};
    keep_needed(relay, needs, &cut);
    const RelayFile *oldest = cut.count < files->len ? files->pdata[cut.count] : NULL;
    return !oldest || utimensat(AT_FDCWD, oldest->path, NULL, 0) == 0 || errno == ENOENT ||
           error_set_errno(error, "set the time of %s", oldest->path);
}

/* In one step, so that no reader opens in between. */
static void withdraw(Relay *relay, PurgeRange *cut)
{
    LOCK_SCOPE(&relay->mutex);
    FOR_EACH (const RelayClient, reader, relay->readers)
        keep_from(cut, reader->reading, "a task is reading it");
    catalog_withdraw_locked(relay, cut->count);
}

/* Also takes files that the catalog has left out, as they lie before a missing one. */
static bool delete_before(const RelayFile *first, GError **error)
{
    g_autoptr(GPtrArray) names = disk_list(first->dir->path, error);
    for (guint i = 0; names && i < names->len; i++) {
        char name[BINLOG_NAME_SIZE];
        if (!binlog_name_read(slice_of_string(names->pdata[i]), name, NULL) ||
            binlog_name_compare(name, first->name) >= 0)
            continue;
        g_autofree char *path = g_build_filename(first->dir->path, name, NULL);
        if (unlink(path) != 0 && errno != ENOENT)
            return error_set_errno(error, "remove %s", path);
        fault_point("relay-purged-file");
    }
    return names != NULL;
}

static bool delete_files(const PurgeRange *cut, PurgeOutcome *outcome, GError **error)
{
    for (guint i = 0; i < cut->count; i++) {
        const RelayFile *file = cut->files->pdata[i];
        const RelayFile *next = cut->files->pdata[i + 1];
        outcome->files++;
        outcome->bytes += file->size;
        if (next->dir != file->dir &&
            !(delete_before(file, error) && disk_remove_directory(file->dir->path, error)))
            return false;
    }
    return cut->files->len == 0 || delete_before(cut->files->pdata[cut->count], error);
}

static bool purge(Relay *relay, const PurgeScope *scope, const GArray *needs, PurgeOutcome *outcome,
                  GError **error)
{
    g_autoptr(GPtrArray) files = catalog_files(relay);
    PurgeRange cut = {.files = files};
    if ((scope->renews_needed && !renew_needed(relay, needs, files, error)) ||
        !cut_by_scope(scope, &cut, error))
        return false;
    keep_needed(relay, needs, &cut);
    withdraw(relay, &cut);
    if (!delete_files(&cut, outcome, error))
        return false;
    if (!cut.reason && cut.count == 0)
        return true;
    BinlogPos first = relay_file_pos(files->pdata[cut.count], 0);
    g_autofree char *name = binlog_pos_name(&first);
    if (cut.reason)
        outcome->kept = g_strdup_printf("%s and later files are kept: %s", name, cut.reason);
    if (cut.count > 0)
        log_info("relay of %s: purged %u files before %s", relay->source->source_id, cut.count,
                 name);
    return true;
}

bool relay_purge(Relay *relay, const PurgeScope *scope, const GArray *needs, Cancel *cancel,
                 PurgeOutcome *outcome, GError **error)
{
    g_auto(RelayClient) client = {0};
    relay_client_join(&client, relay, cancel);
    if (!relay_client_take_turn(&client, error))
        return false;
    bool purged = purge(relay, scope, needs, outcome, error);
    relay_client_end_turn(&client);
    return purged;
}

bool relay_free_bytes(const Relay *relay, uint64_t *bytes, GError **error)
{
    struct statvfs status;
    if (statvfs(relay->directory, &status) != 0)
        return error_set_errno(error, "measure the free space in %s", relay->directory);
    *bytes = (uint64_t)status.f_bavail * status.f_frsize;
    return true;
}
