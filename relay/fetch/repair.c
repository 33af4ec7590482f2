#include "relay/fetch/repair.h"

#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/log.h"
#include "relay/fetch/audit.h"
#include "relay/store/catalog.h"
#include "relay/store/disk.h"
#include "relay/store/lookup.h"
#include "relay/store/writer.h"

static char *staging_path(const Relay *relay)
{
    return g_build_filename(relay->directory, "repair", NULL);
}

bool repair_discard(const Relay *relay, GError **error)
{
    g_autofree char *staging = staging_path(relay);
    return disk_remove_directory(staging, error);
}

bool repair_applies_to(const GError *error)
{
    return error_is(error, ERROR_RELAY_CORRUPT) || error_is(error, ERROR_IO);
}

/* A description that is itself damaged proves nothing; the size and the GTIDs then have to do. */
static bool check_description(const Relay *relay, const RelayFile *file, uint64_t size,
                              Cancel *cancel, GError **error)
{
    g_autoptr(DumpFeed) feed = feed_open(relay->source, file->dir->server_uuid, 0, file->name,
                                         BINLOG_FIRST_OFFSET, cancel, error);
    g_autoptr(GError) failure = NULL;
    return feed && (audit_description(feed, file, size, &failure) || repair_applies_to(failure) ||
                    error_move(error, &failure));
}

static bool copy_up_to(DumpFeed *feed, RelayWriter *writer, const RelayFile *file, uint64_t size,
                       GError **error)
{
    while (writer_mark(writer)->end < size) {
        Event event;
        FeedStep step = feed_await(feed, &event, error);
        if (step == FEED_NEXT_FILE)
            return audit_report(file, "is shorter than the relay's copy", error);
        if (step != FEED_EVENT || !writer_append(writer, &event, error))
            return false;
    }
    return writer_finish(writer, error);
}

static bool check_same_end(Relay *relay, const RelayFile *file, uint64_t size,
                           const RelayMark *copied, GError **error)
{
    g_auto(RelayMark) held = {0};
    bool comparable = catalog_last(relay, &held) == file && held.gtids && copied->gtids;
    return (copied->end == size && (!comparable || gtid_set_covers(held.gtids, copied->gtids))) ||
           audit_report(file, "holds other events than the relay's copy", error);
}

static bool stage(Relay *relay, const RelayFile *file, const char *staging, Cancel *cancel,
                  GError **error)
{
    uint64_t size = catalog_size(relay, file);
    if (!disk_make_directories(file->dir->path, error) || !disk_fresh_directory(staging, error) ||
        !writer_create_file(staging, file->name, error))
        return false;
    if (size == BINLOG_FIRST_OFFSET)
        return true;
    if (!check_description(relay, file, size, cancel, error))
        return false;
    g_autoptr(DumpFeed) feed = feed_open(relay->source, file->dir->server_uuid, 0, file->name,
                                         BINLOG_FIRST_OFFSET, cancel, error);
    RelayMark empty = relay_mark_of_new_file(NULL);
    g_autoptr(RelayWriter) writer = feed ? writer_open(staging, file->name, &empty, error) : NULL;
    return writer && copy_up_to(feed, writer, file, size, error) &&
           check_same_end(relay, file, size, writer_mark(writer), error);
}

static bool check_source_has(Relay *relay, const RelayFile *file, Cancel *cancel, GError **error)
{
    g_auto(BinlogInfo) binlog = {0};
    if (!source_read_binlog_info(relay->source, catalog_last_server(relay), cancel, &binlog, error))
        return false;
    if (g_str_equal(binlog.end.server_uuid, file->dir->server_uuid))
        return lookup_was_reset(relay, file->dir->server_uuid, file->dir->suffix)
                   ? audit_report(file, "is another file of that name", error)
                   : source_check_file(&binlog, file->name, error);
    if (!relay->source->enable_gtid)
        return error_set(error, ERROR_RELAY_SOURCE_CHANGED, "the source is another server now");
    catalog_abandon_dir(relay, file->dir);
    return error_set(error, ERROR_NOT_READY,
                     "the source is another server now, whose binlog is read in its place");
}

static bool report_failure(const GError *damage, GError **cause, GError **error)
{
    if (error_is_transient(*cause) || error_is(*cause, ERROR_CANCELLED)) {
        g_prefix_error(cause, "%s; fetching it again: ", damage->message);
        return error_move(error, cause);
    }
    error_report(error, ERROR_RELAY_CORRUPT, "%s, and it cannot be fetched again: %s",
                 damage->message, (*cause)->message);
    return error_set_hint(error, "put a sound copy of the file there and run resume-task, or "
                                 "else " RELAY_HINT_START_OVER);
}

bool repair_file(Relay *relay, const RelayFile *file, const GError *damage, Cancel *cancel,
                 GError **error)
{
    g_autofree char *staging = staging_path(relay);
    g_autoptr(GError) cause = NULL;
    if (check_source_has(relay, file, cancel, &cause) &&
        stage(relay, file, staging, cancel, &cause)) {
        fault_point("relay-repair-staged");
        if (catalog_replace_file(relay, file, staging, &cause))
            log_warn("relay of %s: %s; it has been fetched again", relay->source->source_id,
                     damage->message);
    }
    repair_discard(relay, NULL);
    return !cause || report_failure(damage, &cause, error);
}

bool repair_for_reader(const RelayClient *client, const RelayFile *file, unsigned edition,
                       const GError *damage, GError **error)
{
    Relay *relay = client->relay;
    if (!relay_client_take_turn(client, error))
        return false;
    bool sound = catalog_edition(relay, file) != edition ||
                 (relay_client_park_fetcher(client, error) &&
                  (catalog_edition(relay, file) != edition ||
                   repair_file(relay, file, damage, client->cancel, error)));
    relay_client_end_turn(client);
    return sound;
}
