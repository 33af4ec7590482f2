#include "relay/store/catalog.h"

#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/catalog/binlog_status.h"
#include "relay/source/names.h"
#include "relay/store/disk.h"
#include "relay/store/recover.h"
#include "relay/store/sizes.h"
#include "relay/store/writer.h"

#define INDEX_NAME "server-uuid.index"

static void dir_free(RelaySubDir *dir)
{
    g_free(dir->path);
    g_free(dir);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RelaySubDir, dir_free)

static RelaySubDir *dir_new(const char *directory, const char *server_uuid, uint32_t suffix)
{
    RelaySubDir *dir = g_new0(RelaySubDir, 1);
    dir->path = g_strdup_printf("%s/%s.%06u", directory, server_uuid, suffix);
    dir->suffix = suffix;
    g_strlcpy(dir->server_uuid, server_uuid, sizeof dir->server_uuid);
    return dir;
}

static RelayFile *file_new(const RelaySubDir *dir, const char *name, uint64_t size)
{
    RelayFile *file = g_new0(RelayFile, 1);
    *file = (RelayFile){.dir = dir, .path = g_build_filename(dir->path, name, NULL), .size = size};
    g_strlcpy(file->name, name, sizeof file->name);
    return file;
}

static void file_free(RelayFile *file)
{
    g_free(file->path);
    g_free(file);
}

/* A whole file that is on disk, or NULL. */
static RelayFile *file_from_disk(const RelaySubDir *dir, const char *name)
{
    RelayFile *file = file_new(dir, name, 0);
    struct stat status;
    if (stat(file->path, &status) != 0) {
        file_free(file);
        return NULL;
    }
    file->size = (uint64_t)status.st_size;
    return file;
}

static RelayFile *last_file(const Relay *relay)
{
    return relay->files->len > 0 ? relay->files->pdata[relay->files->len - 1] : NULL;
}

/* Files before a missing one are left out, so that no reader passes over a hole. */
static void load_files(Relay *relay, const RelaySubDir *dir, const RelayMeta *meta)
{
    guint place = relay->files->len;
    g_autoptr(GHashTable) sizes = sizes_load(dir->path);
    for (RelayFile *file = file_new(dir, meta->file, meta->mark.end); file;) {
        g_ptr_array_insert(relay->files, (gint)place, file);
        g_autofree char *previous = binlog_name_before(file->name);
        file = previous ? file_from_disk(dir, previous) : NULL;
        if (file && g_hash_table_contains(sizes, previous))
            file->size = GPOINTER_TO_SIZE(g_hash_table_lookup(sizes, previous));
    }
}

/* NULL if that is no sub-directory's name. */
static RelaySubDir *dir_of_name(const char *directory, const char *name)
{
    const char *dot = strrchr(name, '.');
    g_autofree char *server_uuid = g_strndup(name, dot ? (size_t)(dot - name) : 0);
    guint64 suffix = 0;
    if (!server_uuid_is_valid(server_uuid) ||
        !g_ascii_string_to_unsigned(dot + 1, 10, 1, UINT32_MAX, &suffix, NULL))
        return NULL;
    return dir_new(directory, server_uuid, (uint32_t)suffix);
}

static bool load_dir(Relay *relay, const char *name, bool newest, GError **error)
{
    g_autoptr(RelaySubDir) dir = dir_of_name(relay->directory, name);
    if (!dir)
        return error_set(error, ERROR_RELAY_CORRUPT, "%s/" INDEX_NAME " is damaged",
                         relay->directory);
    /* A purge leaves the name in the index, and may have been interrupted. */
    if (!newest && !relay_meta_exists(dir->path))
        return true;
    g_auto(RelayMeta) meta = {0};
    if (!relay_meta_read(dir->path, &meta, error) ||
        (newest && !recover_file(dir->path, &meta, error)))
        return false;
    dir->link = meta.link;
    load_files(relay, dir, &meta);
    relay_mark_copy(&relay->mark, &meta.mark);
    g_ptr_array_add(relay->dirs, g_steal_pointer(&dir));
    return true;
}

char **catalog_read_index(const Relay *relay, GError **error)
{
    g_autofree char *path = g_build_filename(relay->directory, INDEX_NAME, NULL);
    g_autofree char *text = NULL;
    g_autoptr(GError) unreadable = NULL;
    if (g_file_get_contents(path, &text, NULL, &unreadable))
        return g_strsplit(g_strstrip(text), "\n", -1);
    if (g_error_matches(unreadable, G_FILE_ERROR, G_FILE_ERROR_NOENT))
        return g_new0(char *, 1);
    error_report(error, ERROR_IO, "%s", unreadable->message);
    return NULL;
}

bool catalog_load(Relay *relay, GError **error)
{
    relay->dirs = POINTERS_FREED_BY(dir_free);
    relay->files = POINTERS_FREED_BY(file_free);
    relay->purged_dirs = POINTERS_FREED_BY(dir_free);
    relay->purged_files = POINTERS_FREED_BY(file_free);
    g_auto(GStrv) names = catalog_read_index(relay, error);
    if (!names)
        return false;
    for (char **name = names; *name; name++)
        if (!load_dir(relay, *name, !name[1], error))
            return false;
    return true;
}

bool catalog_set_aside(Relay *relay, const GError *damage, GError **error)
{
    g_autofree char *aside = g_build_filename(relay->directory, "damaged-XXXXXX", NULL);
    g_autoptr(GPtrArray) names = disk_list(relay->directory, error);
    if (!names || !(g_mkdtemp(aside) || error_set_errno(error, "create %s", aside)))
        return false;
    for (guint i = 0; i < names->len; i++) {
        g_autoptr(RelaySubDir) dir = dir_of_name(relay->directory, names->pdata[i]);
        if (dir && !disk_move(relay->directory, names->pdata[i], aside, error))
            return false;
    }
    if (!disk_move(relay->directory, INDEX_NAME, aside, error))
        return false;
    log_warn("relay of %s: %s; the binlog is fetched again, and %s can then be deleted",
             relay->source->source_id, damage->message, aside);
    catalog_clear(relay);
    return catalog_load(relay, error);
}

bool catalog_delete(const char *directory, GError **error)
{
    /* The index goes first: without it, what a crash leaves is never read. */
    g_autoptr(GPtrArray) names = disk_list(directory, error);
    if (!names || !disk_replace(directory, INDEX_NAME, slice_of_string(""), error))
        return false;
    for (guint i = 0; i < names->len; i++) {
        g_autoptr(RelaySubDir) dir = dir_of_name(directory, names->pdata[i]);
        if (dir && !disk_remove_directory(dir->path, error))
            return false;
    }
    return true;
}

void catalog_clear(Relay *relay)
{
    g_clear_pointer(&relay->purged_files, g_ptr_array_unref);
    g_clear_pointer(&relay->purged_dirs, g_ptr_array_unref);
    g_clear_pointer(&relay->files, g_ptr_array_unref);
    g_clear_pointer(&relay->dirs, g_ptr_array_unref);
    relay_mark_clear(&relay->mark);
}

static bool write_index(Relay *relay, const RelaySubDir *added, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    {
        LOCK_SCOPE(&relay->mutex);
        for (guint i = 0; i < relay->dirs->len; i++)
            g_string_append_printf(text, "%s\n", relay_dir_name(relay->dirs->pdata[i]));
    }
    g_string_append_printf(text, "%s\n", relay_dir_name(added));
    return disk_replace(relay->directory, INDEX_NAME, slice_of(text->str, text->len), error);
}

static bool create_file(const RelaySubDir *dir, const char *name, const RelayMark *mark,
                        GError **error)
{
    if (!writer_create_file(dir->path, name, error))
        return false;
    fault_point("relay-file-created");
    return relay_meta_write(dir->path, dir->link, name, mark, error);
}

static void append_file(Relay *relay, const RelaySubDir *dir, const char *name,
                        const RelayMark *mark)
{
    g_ptr_array_add(relay->files, file_new(dir, name, mark->end));
    relay_mark_copy(&relay->mark, mark);
    pthread_cond_broadcast(&relay->changed);
}

bool catalog_add_dir(Relay *relay, const char *server_uuid, uint32_t suffix, RelayLink link,
                     const char *file, GtidSet *gtids, GError **error)
{
    const RelayFile *last = catalog_last(relay, NULL);
    g_autoptr(RelaySubDir) dir =
        dir_new(relay->directory, server_uuid, MAX(suffix, (last ? last->dir->suffix : 0) + 1));
    dir->link = link;
    RelayMark mark = relay_mark_of_new_file(gtids);
    if (!disk_fresh_directory(dir->path, error) || !create_file(dir, file, &mark, error))
        return false;
    fault_point("relay-dir-created");
    if (!write_index(relay, dir, error))
        return false;

    LOCK_SCOPE(&relay->mutex);
    append_file(relay, dir, file, &mark);
    g_ptr_array_add(relay->dirs, g_steal_pointer(&dir));
    return true;
}

bool catalog_add_file(Relay *relay, const char *name, GError **error)
{
    g_auto(RelayMark) reached = {0};
    const RelayFile *last = catalog_last(relay, &reached);
    const RelaySubDir *dir = last->dir;
    RelayMark mark = relay_mark_of_new_file(reached.gtids);
    if (!sizes_record(dir->path, last->name, reached.end, error) ||
        !create_file(dir, name, &mark, error))
        return false;
    LOCK_SCOPE(&relay->mutex);
    append_file(relay, dir, name, &mark);
    return true;
}

bool catalog_prepend_file(Relay *relay, const RelaySubDir *dir, const char *from_directory,
                          const char *name, GError **error)
{
    if (!disk_move(from_directory, name, dir->path, error))
        return false;
    RelayFile *file = file_from_disk(dir, name);
    if (!file)
        return error_set(error, ERROR_IO, "%s/%s has vanished", dir->path, name);
    if (!sizes_record(dir->path, name, file->size, error)) {
        file_free(file);
        return false;
    }
    const RelayFile *first = catalog_find(relay, dir, NULL);
    LOCK_SCOPE(&relay->mutex);
    guint place = 0;
    g_ptr_array_find(relay->files, first, &place);
    g_ptr_array_insert(relay->files, (gint)place, file);
    return true;
}

static void note_contact(Relay *relay, bool quiet)
{
    BinlogPos end = relay_file_pos(last_file(relay), relay->mark.end);
    timeline_note(&relay->timeline, &end, quiet, clock_now_ms());
    if (relay->phase == PHASE_STREAMING)
        g_clear_error(&relay->error);
}

void catalog_publish(Relay *relay, const RelayMark *mark)
{
    {
        LOCK_SCOPE(&relay->mutex);
        last_file(relay)->size = mark->end;
        relay_mark_copy(&relay->mark, mark);
        note_contact(relay, false);
    }
    pthread_cond_broadcast(&relay->changed);
}

void catalog_note_quiet(Relay *relay)
{
    LOCK_SCOPE(&relay->mutex);
    note_contact(relay, true);
}

bool catalog_replace_file(Relay *relay, const RelayFile *file, const char *from_directory,
                          GError **error)
{
    bool moved = disk_move(from_directory, file->name, file->dir->path, error);
    LOCK_SCOPE(&relay->mutex);
    ((RelayFile *)file)->edition += moved;
    ((RelaySubDir *)file->dir)->abandoned &= !moved;
    return moved;
}

void catalog_abandon_dir(Relay *relay, const RelaySubDir *dir)
{
    LOCK_SCOPE(&relay->mutex);
    ((RelaySubDir *)dir)->abandoned = true;
}

void catalog_withdraw_locked(Relay *relay, guint count)
{
    for (guint i = 0; i < count; i++) {
        g_ptr_array_add(relay->purged_files, g_ptr_array_steal_index(relay->files, 0));
        if (((const RelayFile *)relay->files->pdata[0])->dir != relay->dirs->pdata[0])
            g_ptr_array_add(relay->purged_dirs, g_ptr_array_steal_index(relay->dirs, 0));
    }
}

const RelayFile *catalog_last(Relay *relay, RelayMark *mark)
{
    LOCK_SCOPE(&relay->mutex);
    if (mark)
        relay_mark_copy(mark, &relay->mark);
    return last_file(relay);
}

const char *catalog_last_server(Relay *relay)
{
    const RelayFile *last = catalog_last(relay, NULL);
    return last ? last->dir->server_uuid : NULL;
}

GPtrArray *catalog_files(Relay *relay)
{
    GPtrArray *files = g_ptr_array_new();
    LOCK_SCOPE(&relay->mutex);
    g_ptr_array_extend(files, relay->files, NULL, NULL);
    return files;
}

const RelayFile *catalog_find(Relay *relay, const RelaySubDir *dir, const char *name)
{
    LOCK_SCOPE(&relay->mutex);
    FOR_EACH (const RelayFile, file, relay->files)
        if (file->dir == dir && (!name || g_str_equal(file->name, name)))
            return file;
    return NULL;
}

const RelayFile *catalog_next_locked(const Relay *relay, const RelayFile *file)
{
    guint place = 0;
    if (file == last_file(relay) || !g_ptr_array_find(relay->files, file, &place))
        return NULL;
    return relay->files->pdata[place + 1];
}

uint64_t catalog_size(Relay *relay, const RelayFile *file)
{
    LOCK_SCOPE(&relay->mutex);
    return file->size;
}

unsigned catalog_edition(Relay *relay, const RelayFile *file)
{
    LOCK_SCOPE(&relay->mutex);
    return file->edition;
}

bool catalog_await_growth(const RelayClient *client, const RelayFile *file, uint64_t *size,
                          GError **error)
{
    Relay *relay = client->relay;
    LOCK_SCOPE(&relay->mutex);
    while (file->size <= *size && file == last_file(relay))
        if (!relay_check_fetching(relay, error) || !relay_client_wait(client, error))
            return false;
    *size = file->size;
    return true;
}

const char *relay_dir_name(const RelaySubDir *dir)
{
    return strrchr(dir->path, '/') + 1;
}

BinlogPos relay_file_pos(const RelayFile *file, uint64_t offset)
{
    BinlogPos pos = {.suffix = file->dir->suffix, .offset = offset};
    g_strlcpy(pos.file, file->name, sizeof pos.file);
    return pos;
}
