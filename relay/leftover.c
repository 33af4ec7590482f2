#include "relay/leftover.h"

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "relay/fetch/audit.h"
#include "relay/source/names.h"
#include "relay/store/catalog.h"

/* True also for an empty relay. */
static bool is_continued(Relay *relay, GError **error)
{
    g_auto(RelayMark) mark = {0};
    const RelayFile *file = catalog_last(relay, &mark);
    if (!file)
        return true;
    g_auto(BinlogInfo) binlog = {0};
    if (!source_read_binlog_info(relay->source, file->dir->server_uuid, NULL, &binlog, error))
        return false;
    if (!g_str_equal(binlog.end.server_uuid, file->dir->server_uuid))
        return error_set(error, ERROR_RELAY_SOURCE_CHANGED, "the source is now server %s",
                         binlog.end.server_uuid);
    /* No file of the source's has the name of one of these, and they may be all that is left. */
    if (binlog_name_compare(file->name, binlog.files->pdata[0]) < 0)
        return true;
    if (mark.end == BINLOG_FIRST_OFFSET)
        return error_set(error, ERROR_RELAY_POSITION, "%s has no event to compare", file->name);
    if (!source_check_file(&binlog, file->name, error))
        return false;
    g_autoptr(DumpFeed) feed =
        feed_open(relay->source, file->dir->server_uuid, 0, file->name, mark.anchor, NULL, error);
    return feed && audit_tail(feed, file, &mark, error);
}

bool leftover_verify(const SourceConfig *source, const char *directory, GError **error)
{
    Relay *relay = relay_open(source, directory, DUTY_STOPPED, error);
    if (!relay)
        return false;
    g_autoptr(GError) cause = NULL;
    bool continued = is_continued(relay, &cause);
    relay_close(relay);
    if (continued)
        return true;
    if (!error_is(cause, ERROR_RELAY_SOURCE_CHANGED) && !error_is(cause, ERROR_RELAY_POSITION) &&
        !error_is(cause, ERROR_RELAY_CORRUPT) && !error_is(cause, ERROR_BINLOG_CORRUPT)) {
        g_prefix_error(&cause, "verify the relay that is left from an earlier time: ");
        return error_move(error, &cause);
    }
    log_info("relay of %s: emptying what is left from an earlier time: %s", source->source_id,
             cause->message);
    return catalog_delete(directory, error);
}

bool leftover_delete(const char *directory, GError **error)
{
    return catalog_delete(directory, error);
}
