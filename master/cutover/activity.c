/* What each source shows of being written. */
#include "lib/base/error.h"
#include "lib/db/replica_status.h"
#include "lib/rpc/message.h"
#include "master/cutover/cutover.h"
#include "relay/source/source.h"

/* A task that only copies needs no binlog, nor the privilege to look at it. */
static bool read_binlog_end(Arena *arena, Db *db, Pb__SourceActivity *activity, GError **error)
{
    g_auto(BinlogPoint) end = {0};
    g_autoptr(GError) cause = NULL;
    if (!source_read_end(db, &end, &cause))
        return error_is(cause, ERROR_PRECHECK) || error_is(cause, ERROR_DB_REFUSED) ||
               error_move(error, &cause);
    g_autofree char *text = binlog_pos_format(&end.pos);
    activity->binlog = message_string(arena, text);
    activity->serveruuid = message_string(arena, end.server_uuid);
    return true;
}

static bool read_transactions(Arena *arena, Db *db, Pb__SourceActivity *activity, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) rows =
        db_query(db, &cause,
                 "SELECT trx_id, trx_mysql_thread_id FROM "
                 "information_schema.innodb_trx WHERE trx_rows_modified > 0");
    activity->hidestransactions = error_is(cause, ERROR_DB_REFUSED);
    if (!rows)
        return activity->hidestransactions || error_move(error, &cause);
    while (db_result_next(rows)) {
        const char *id = db_result_text(rows, 0);
        MESSAGE_APPEND(arena, activity, opentransactions,
                       db_result_number(rows, 1)
                           ? message_printf(arena, "transaction %s of connection %s", id,
                                            db_result_text(rows, 1))
                           : message_printf(arena, "prepared XA transaction %s", id));
    }
    return true;
}

static bool read_net_timeout(Db *db, Pb__SourceActivity *activity, GError **error)
{
    g_autoptr(DbResult) row = db_query(db, error,
                                       "SHOW GLOBAL VARIABLES WHERE Variable_name IN "
                                       "('replica_net_timeout', 'slave_net_timeout')");
    activity->nettimeout = row && db_result_next(row) ? (uint32_t)db_result_number(row, 1) : 0;
    return row != NULL;
}

/* A stopped channel is wait-synced's to judge, and a group notices a silent member itself. */
static bool read_channels(Arena *arena, const CutoverSource *source, Pb__SourceActivity *activity,
                          GError **error)
{
    g_autoptr(ReplicaStatus) status = replica_status_read(source->db, error);
    if (!status)
        return false;
    replica_status_drop_channels(status, source->config->ignored_channels);
    g_autoptr(GError) cause = NULL;
    if (!replica_status_count_heartbeats(status, source->db, &cause) &&
        !(error_is(cause, ERROR_DB_REFUSED) ? read_net_timeout(source->db, activity, error)
                                            : error_move(error, &cause)))
        return false;
    for (guint i = 0; i < status->channels->len; i++) {
        const ReplicaChannel *channel = replica_status_channel(status, i);
        if (channel->primary && channel->receiver == THREAD_RUNNING)
            MESSAGE_APPEND(arena, activity, channelmarks,
                           message_printf(arena, "%s %s %" G_GUINT64_FORMAT, channel->name,
                                          channel->received, channel->heartbeats));
    }
    return true;
}

static bool read_source(const Cutover *cutover, const CutoverSource *source,
                        G_GNUC_UNUSED void *data, GError **error)
{
    Arena *arena = cutover->arena;
    Pb__SourceActivity *activity = message_new(arena, &pb__source_activity__descriptor);
    activity->source = message_string(arena, source->instance->source_id);
    MESSAGE_APPEND(arena, cutover->reply, sources, activity);
    g_autoptr(DbResult) row =
        db_query(source->db, error, "SELECT CONCAT(@@global.read_only) NOT IN ('0', 'OFF')");
    activity->readonly = row && db_result_next(row) && db_result_number(row, 0);
    /* In this order, a transaction that commits in between shows in one of the two. */
    return row && read_channels(arena, source, activity, error) &&
           read_transactions(arena, source->db, activity, error) &&
           read_binlog_end(arena, source->db, activity, error);
}

bool cutover_read_activity(const Cutover *cutover, GError **error)
{
    return cutover_visit_sources(cutover, read_source, NULL, error);
}
