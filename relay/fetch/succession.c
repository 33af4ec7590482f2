#include "relay/fetch/succession.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "relay/fetch/feed.h"
#include "relay/store/catalog.h"

enum {
    /* A replica with a stray transaction of its own may still be catching up. */
    DIVERGENCE_GRACE_MS = 10000,
};

/* A replica that keeps what it replicates out of its binlog would look like an idle source. */
static bool check_logs_all(const SourceConfig *source, Db *db, GError **error)
{
    g_autoptr(ReplicaStatus) status = replica_status_read(db, error);
    if (!status)
        return false;
    replica_status_drop_channels(status, source->ignored_channels);
    if (status->logs_updates || !replica_status_is_applying(status))
        return true;
    error_report(error, ERROR_NOT_READY,
                 "the new server is a replica without log_slave_updates, so its binlog "
                 "lacks what it replicates");
    return error_set_hint(error, "promote it, or restart it with --log-slave-updates");
}

bool succession_check_gtids_shared(const BinlogInfo *binlog, GError **error)
{
    if (!binlog->local_gtids)
        return true;
    error_report(error, ERROR_RELAY_SOURCE_CHANGED,
                 "the new server is a Galera node with wsrep_gtid_mode=OFF, so it numbers "
                 "transactions for itself, and another server's GTIDs mean nothing on it");
    return error_set_hint(error, "lead the source's address back to the node that it had, and run "
                                 "resume-task. If that node is gone, " RELAY_HINT_START_OVER);
}

static bool has_diverged_for_long(Relay *relay, bool diverged)
{
    LOCK_SCOPE(&relay->mutex);
    if (!diverged)
        relay->diverged_since_ms = 0;
    else if (!relay->diverged_since_ms)
        relay->diverged_since_ms = clock_now_ms();
    return diverged && clock_now_ms() - relay->diverged_since_ms >= DIVERGENCE_GRACE_MS;
}

bool succession_check(Relay *relay, const BinlogInfo *binlog, const GtidSet *gtids, Cancel *cancel,
                      GError **error)
{
    g_autoptr(Db) db = source_connect(relay->source, binlog->end.server_uuid, cancel, error);
    if (!db || !source_check_gtid_form(binlog->mariadb, gtids, error) ||
        !succession_check_gtids_shared(binlog, error) || !check_logs_all(relay->source, db, error))
        return false;
    const GtidSet *present = binlog->end.gtids;
    bool lacks = !gtid_set_covers(present, gtids);
    bool lost = has_diverged_for_long(relay, lacks && !gtid_set_covers(gtids, present));
    if (!lacks)
        return true;
    g_autofree char *has = gtid_set_format(present);
    g_autofree char *needed = gtid_set_format(gtids);
    error_report(error, lost ? ERROR_RELAY_SOURCE_CHANGED : ERROR_NOT_READY,
                 "the new server lacks transactions that were read from the old one: it has GTIDs "
                 "\"%s\", and \"%s\" were read",
                 has, needed);
    return error_set_hint(
        error,
        "let it catch up%s. If they are lost for good, the target may hold "
        "changes that the source lacks: compare them, then " RELAY_HINT_START_OVER,
        lost ? ", and run resume-task" : "");
}

bool succession_follow(Relay *relay, const BinlogInfo *binlog, Cancel *cancel, GError **error)
{
    g_auto(RelayMark) mark = {0};
    const char *old_uuid = catalog_last(relay, &mark)->dir->server_uuid;
    const char *new_uuid = binlog->end.server_uuid;
    if (!relay->source->enable_gtid || !mark.gtids) {
        error_report(error, ERROR_RELAY_SOURCE_CHANGED,
                     "the source has changed from server %s to %s, and without GTIDs positions of "
                     "one mean nothing on the other",
                     old_uuid, new_uuid);
        return error_set_hint(error, RELAY_HINT_NEW_SERVER);
    }
    char file[BINLOG_NAME_SIZE];
    if (!succession_check(relay, binlog, mark.gtids, cancel, error) ||
        !feed_locate(relay->source, binlog, mark.gtids, cancel, file, error)) {
        g_prefix_error(error, "the source has changed from server %s to %s: ", old_uuid, new_uuid);
        return false;
    }
    log_warn("relay of %s: the source has changed from server %s to %s", relay->source->source_id,
             old_uuid, new_uuid);
    return catalog_add_dir(relay, new_uuid, 0, LINK_GTID, file, mark.gtids, error);
}

/* A sub-directory is named "<server_uuid>.<number>", or for MariaDB "<domain>-<server
 * ID>.<number>". */
static const char *find_primary(char **names, const ReplicaChannel *channel)
{
    g_autofree char *ending =
        g_strdup_printf("-%" G_GUINT64_FORMAT ".", channel->primary_server_id);
    const char *found = NULL;
    for (char **name = names; *name; name++)
        if (*channel->primary_uuid ? g_str_has_prefix(*name, channel->primary_uuid)
                                   : strstr(*name, ending) != NULL)
            found = *name;
    return found;
}

bool succession_is_promoted(Relay *relay, const BinlogPoint *end, const ReplicaStatus *status,
                            const ReplicaChannel *channel, bool *promoted, GError **error)
{
    *promoted = false;
    if (status->read_only || channel->receiver != THREAD_STOPPED ||
        channel->applier != THREAD_STOPPED)
        return true;
    g_auto(GStrv) names = catalog_read_index(relay, error);
    g_autoptr(GtidSet) own = names ? source_own_gtids(end->gtids, end->server_uuid, error) : NULL;
    const char *primary = own ? find_primary(names, channel) : NULL;
    if (!primary)
        return own != NULL;
    /* What it wrote in an earlier time as the primary does not count, unless that is purged. */
    g_autofree char *path = g_build_filename(relay->directory, primary, NULL);
    g_auto(RelayMeta) left = {0};
    bool known = relay_meta_read(path, &left, NULL) && left.mark.gtids;
    *promoted = known ? !gtid_set_covers(left.mark.gtids, own) : !gtid_set_is_empty(own);
    return true;
}
