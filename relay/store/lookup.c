#include "relay/store/lookup.h"

#include "lib/base/lock.h"
#include "relay/store/catalog.h"
#include "relay/store/cursor.h"

/* Newest first. */
static GPtrArray *list_dirs(Relay *relay)
{
    GPtrArray *dirs = g_ptr_array_new();
    LOCK_SCOPE(&relay->mutex);
    for (guint i = relay->dirs->len; i > 0; i--)
        g_ptr_array_add(dirs, relay->dirs->pdata[i - 1]);
    return dirs;
}

const RelaySubDir *lookup_home(Relay *relay, const BinlogPoint *point)
{
    g_autoptr(GPtrArray) dirs = list_dirs(relay);
    FOR_EACH (const RelaySubDir, dir, dirs)
        if (dir->suffix == point->pos.suffix &&
            (!point->server_uuid[0] || g_str_equal(point->server_uuid, dir->server_uuid)))
            return dir;
    return NULL;
}

bool lookup_was_reset(Relay *relay, const char *server_uuid, uint32_t suffix)
{
    g_autoptr(GPtrArray) dirs = list_dirs(relay);
    FOR_EACH (const RelaySubDir, later, dirs)
        if (later->suffix > suffix && later->link == LINK_RESET &&
            g_str_equal(later->server_uuid, server_uuid))
            return true;
    return false;
}

static bool is_abandoned(Relay *relay, const RelaySubDir *dir)
{
    LOCK_SCOPE(&relay->mutex);
    return dir->abandoned;
}

static const RelayFile *find_holder(Relay *relay, const RelaySubDir *dir, const BinlogPos *pos)
{
    const RelayFile *file = catalog_find(relay, dir, pos->file);
    return file && !is_abandoned(relay, dir) && pos->offset <= catalog_size(relay, file) ? file
                                                                                         : NULL;
}

bool relay_find_server(Relay *relay, const BinlogPos *pos, char server_uuid[SERVER_UUID_SIZE])
{
    g_autoptr(GPtrArray) dirs = list_dirs(relay);
    const RelaySubDir *found = NULL;
    for (guint i = 0; i < dirs->len && !found; i++) {
        const RelaySubDir *dir = dirs->pdata[i];
        if (pos->suffix ? dir->suffix == pos->suffix : find_holder(relay, dir, pos) != NULL)
            found = dir;
    }
    if (!found && !pos->suffix && dirs->len > 0)
        found = dirs->pdata[0];
    if (found)
        g_strlcpy(server_uuid, found->server_uuid, SERVER_UUID_SIZE);
    return found != NULL;
}

bool relay_goes_on_to(Relay *relay, const BinlogPos *pos, const char *server_uuid)
{
    g_autoptr(GPtrArray) dirs = list_dirs(relay);
    FOR_EACH (const RelaySubDir, dir, dirs)
        if (dir->suffix > pos->suffix && g_str_equal(dir->server_uuid, server_uuid))
            return true;
    return false;
}

const RelayFile *lookup_position(Relay *relay, const char *server_uuid, const RelaySubDir *home,
                                 const BinlogPos *pos)
{
    const RelayFile *file = home ? find_holder(relay, home, pos) : NULL;
    if (file || (pos->suffix && lookup_was_reset(relay, server_uuid, pos->suffix)))
        return file;
    g_autoptr(GPtrArray) dirs = list_dirs(relay);
    for (guint i = 0; i < dirs->len && !file; i++) {
        const RelaySubDir *dir = dirs->pdata[i];
        if (g_str_equal(dir->server_uuid, server_uuid) &&
            !lookup_was_reset(relay, server_uuid, dir->suffix))
            file = find_holder(relay, dir, pos);
    }
    return file;
}

/* Leaves *earlier NULL if the file has no events yet. */
static bool read_earlier_gtids(Relay *relay, const RelayFile *file, GtidSet **earlier,
                               GError **error)
{
    uint64_t size = catalog_size(relay, file);
    g_autoptr(RelayCursor) cursor = cursor_open(file->path, error);
    if (!cursor)
        return false;
    while (!*earlier && cursor_offset(cursor) < size) {
        Event event;
        if (!cursor_read_verified(cursor, size, &event, error) ||
            (event_lists_earlier_gtids(&event) &&
             !event_merge_earlier_gtids(&event, earlier, error)))
            return false;
    }
    return true;
}

bool lookup_gtids(Relay *relay, const RelaySubDir *dir, const GtidSet *gtids,
                  const RelayFile **file, GError **error)
{
    g_autoptr(GPtrArray) files = catalog_files(relay);
    *file = NULL;
    for (guint i = files->len; i > 0 && !*file; i--) {
        const RelayFile *candidate = files->pdata[i - 1];
        g_autoptr(GtidSet) earlier = NULL;
        if (candidate->dir == dir && !read_earlier_gtids(relay, candidate, &earlier, error)) {
            *file = candidate;
            return false;
        }
        if (earlier && gtid_set_covers(gtids, earlier))
            *file = candidate;
    }
    return true;
}

bool lookup_gtids_anywhere(Relay *relay, const GtidSet *gtids, const RelayFile **file,
                           GError **error)
{
    g_auto(RelayMark) mark = {0};
    *file = NULL;
    if (!catalog_last(relay, &mark) || !mark.gtids || !gtid_set_covers(mark.gtids, gtids))
        return true;
    g_autoptr(GPtrArray) dirs = list_dirs(relay);
    for (guint i = 0; i < dirs->len && !*file && !is_abandoned(relay, dirs->pdata[i]); i++) {
        const RelaySubDir *dir = dirs->pdata[i];
        if (!lookup_gtids(relay, dir, gtids, file, error))
            return false;
        if (dir->link != LINK_GTID)
            break;
    }
    return true;
}
