#include "relay/fetch/backfill.h"

#include "lib/base/fault.h"
#include "lib/base/log.h"
#include "relay/fetch/audit.h"
#include "relay/source/names.h"
#include "relay/store/catalog.h"
#include "relay/store/disk.h"
#include "relay/store/writer.h"

static char *staging_path(const Relay *relay)
{
    return g_build_filename(relay->directory, "backfill", NULL);
}

bool backfill_discard(const Relay *relay, GError **error)
{
    g_autofree char *staging = staging_path(relay);
    return disk_remove_directory(staging, error);
}

/* Copies the feed's file, leaving the feed at the next. */
static bool copy_file(DumpFeed *feed, const char *staging, GError **error)
{
    RelayMark empty = relay_mark_of_new_file(NULL);
    if (!writer_create_file(staging, feed_file(feed), error))
        return false;
    g_autoptr(RelayWriter) writer = writer_open(staging, feed_file(feed), &empty, error);
    if (!writer)
        return false;
    for (;;) {
        Event event;
        FeedStep step = feed_await(feed, &event, error);
        if (step != FEED_EVENT)
            return step == FEED_NEXT_FILE && writer_finish(writer, error);
        if (!writer_append(writer, &event, error))
            return false;
    }
}

static bool stage_and_move(const RelayClient *client, const RelaySubDir *dir, const char *name,
                           GError **error)
{
    Relay *relay = client->relay;
    const RelayFile *first = catalog_find(relay, dir, NULL);
    g_autofree char *staging = staging_path(relay);
    g_autoptr(DumpFeed) feed = feed_open(relay->source, dir->server_uuid, 0, name,
                                         BINLOG_FIRST_OFFSET, client->cancel, error);
    if (!feed || !disk_fresh_directory(staging, error))
        return false;

    g_autoptr(GPtrArray) names = strings_new();
    while (binlog_name_compare(feed_file(feed), first->name) < 0) {
        g_ptr_array_add(names, g_strdup(feed_file(feed)));
        if (!copy_file(feed, staging, error))
            return false;
    }
    /* The copies belong before first only if the feed now stands at that very file. */
    uint64_t size = BINLOG_FIRST_OFFSET;
    if (!catalog_await_growth(client, first, &size, error) ||
        !audit_description(feed, first, size, error))
        return false;
    for (guint i = names->len; i > 0; i--) {
        fault_point("relay-backfill-move");
        if (!catalog_prepend_file(relay, dir, staging, names->pdata[i - 1], error))
            return false;
    }
    return true;
}

bool backfill_from(const RelayClient *client, const RelaySubDir *dir, const char *name,
                   GError **error)
{
    log_info("relay of %s: fetching older files, from %s", client->relay->source->source_id, name);
    if (stage_and_move(client, dir, name, error))
        return backfill_discard(client->relay, error);
    g_prefix_error(error, "fetch the binlog from %s: ", name);
    backfill_discard(client->relay, NULL);
    return false;
}
