#include "lib/db/replica_status.h"

#include "lib/base/error.h"
#include "lib/db/connection.h"

#define GROUP_CHANNEL "group_replication_applier"

enum {
    FIRST_WITH_REPLICA_STATUS = 80022,
};

const char *const REPLICATE_FILTER_NAMES[] = {
    [REPLICATE_DO_DB] = "Replicate_Do_DB",
    [REPLICATE_IGNORE_DB] = "Replicate_Ignore_DB",
    [REPLICATE_DO_TABLE] = "Replicate_Do_Table",
    [REPLICATE_IGNORE_TABLE] = "Replicate_Ignore_Table",
    [REPLICATE_WILD_DO_TABLE] = "Replicate_Wild_Do_Table",
    [REPLICATE_WILD_IGNORE_TABLE] = "Replicate_Wild_Ignore_Table",
    [REPLICATE_IGNORE_SERVER_IDS] = "Replicate_Ignore_Server_Ids",
    [REPLICATE_DO_DOMAIN_IDS] = "Replicate_Do_Domain_Ids",
    [REPLICATE_IGNORE_DOMAIN_IDS] = "Replicate_Ignore_Domain_Ids",
};

/* Names and values, of variables or of one row's columns. Servers differ in which they have. */
typedef GHashTable Fields;

/* Names are kept in lower case, and in the words that MySQL has used since 8.0.22. */
static void put_field(ReplicaStatus *status, Fields *fields, const char *name, const char *value)
{
    GString *key = g_string_ascii_down(g_string_new(name));
    g_string_replace(key, "master", "source", 0);
    g_string_replace(key, "slave", "replica", 0);
    g_hash_table_insert(fields, g_string_free(key, false),
                        g_string_chunk_insert(status->strings, value ? value : ""));
}

static const char *text_of(Fields *fields, const char *name)
{
    const char *value = g_hash_table_lookup(fields, name);
    return value ? value : "";
}

static uint64_t number_of(Fields *fields, const char *name)
{
    return g_ascii_strtoull(text_of(fields, name), NULL, 10);
}

static int64_t microseconds_of(const char *seconds)
{
    return seconds ? (int64_t)(g_ascii_strtod(seconds, NULL) * G_USEC_PER_SEC) : 0;
}

static bool has_value(Fields *fields, const char *name, const char *value)
{
    return g_str_equal(text_of(fields, name), value);
}

static bool read_variables(ReplicaStatus *status, Db *db, const char *kind, const char *names,
                           Fields *fields, GError **error)
{
    g_autoptr(DbResult) rows =
        db_query(db, error, "SHOW GLOBAL %s WHERE Variable_name IN (%s)", kind, names);
    while (rows && db_result_next(rows))
        put_field(status, fields, db_result_text(rows, 0), db_result_text(rows, 1));
    return rows != NULL;
}

static const char *join(ReplicaStatus *status, Fields *row, const char *first, const char *second)
{
    g_autofree char *text = g_strconcat(text_of(row, first), ":", text_of(row, second), NULL);
    return g_string_chunk_insert(status->strings, text);
}

static ThreadState thread_state(Fields *row, const char *name)
{
    if (has_value(row, name, "No"))
        return THREAD_STOPPED;
    return has_value(row, name, "Yes") ? THREAD_RUNNING : THREAD_CONNECTING;
}

static void add_channel(ReplicaStatus *status, Fields *row)
{
    const char *name = text_of(row, g_hash_table_contains(row, "channel_name") ? "channel_name"
                                                                               : "connection_name");
    if (g_str_has_prefix(name, "group_replication_"))
        return;
    uint64_t applier_error = number_of(row, "last_sql_errno");
    ReplicaChannel channel = {
        .name = *name ? name : REPLICA_DEFAULT_CHANNEL,
        .primary = join(status, row, "source_host", "source_port"),
        .primary_uuid = text_of(row, "source_uuid"),
        .primary_server_id = number_of(row, "source_server_id"),
        .receiver = thread_state(row, "replica_io_running"),
        .applier = thread_state(row, "replica_sql_running"),
        .error_number = applier_error ? applier_error : number_of(row, "last_io_errno"),
        .listening = *text_of(row, "source_log_file") &&
                     g_str_has_suffix(text_of(row, "replica_io_state"), "to send event"),
        .received = join(status, row, "source_log_file", "read_source_log_pos"),
        .applied = join(status, row, "relay_source_log_file", "exec_source_log_pos"),
        .seconds_behind = number_of(row, "seconds_behind_source"),
        .heartbeats = number_of(row, "replica_received_heartbeats"),
        .heartbeat_us = microseconds_of(text_of(row, "replica_heartbeat_period")),
        .received_gtids = text_of(
            row, g_hash_table_contains(row, "gtid_io_pos") ? "gtid_io_pos" : "retrieved_gtid_set"),
    };
    for (int i = 0; i < REPLICATE_FILTER_COUNT; i++) {
        g_autofree char *key = g_ascii_strdown(REPLICATE_FILTER_NAMES[i], -1);
        channel.filters[i] = text_of(row, key);
    }
    g_array_append_val(status->channels, channel);
}

/* The privileges that suffice for a MariaDB primary do not show channels. But a replica leaves
 * traces that anybody may read, so a server without them is none. */
static bool look_for_traces(ReplicaStatus *status, Db *db, Fields *fields, GError **error)
{
    if (!read_variables(status, db, "STATUS", "'Slaves_running', 'Slave_heartbeat_period'", fields,
                        error))
        return false;
    if (*status->replicated_gtids || number_of(fields, "replicas_running") > 0 ||
        g_ascii_strtod(text_of(fields, "replica_heartbeat_period"), NULL) > 0)
        status->unseen = "SLAVE MONITOR ON *.*";
    return true;
}

static bool read_channels(ReplicaStatus *status, Db *db, Fields *variables, GError **error)
{
    const DbServer *server = db_server(db);
    bool mariadb = server->flavor == DB_MARIADB;
    const char *word = server->version >= FIRST_WITH_REPLICA_STATUS ? "REPLICA" : "SLAVE";
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) rows =
        db_query(db, &cause, "SHOW %s STATUS", mariadb ? "ALL SLAVES" : word);
    if (!rows && !error_is(cause, ERROR_DB_REFUSED))
        return error_move(error, &cause);
    if (!rows && mariadb)
        return look_for_traces(status, db, variables, error);
    if (!rows)
        status->unseen = "REPLICATION CLIENT ON *.*";
    while (rows && db_result_next(rows)) {
        g_autoptr(GHashTable) row = string_map_new(NULL);
        for (unsigned i = 0; i < db_result_columns(rows); i++)
            put_field(status, row, db_result_column_name(rows, i), db_result_text(rows, i));
        add_channel(status, row);
    }
    return true;
}

static const char *keep_text(ReplicaStatus *status, const DbResult *row, unsigned column)
{
    const char *text = db_result_text(row, column);
    return g_string_chunk_insert(status->strings, text ? text : "");
}

/* SHOW REPLICA STATUS leaves a group's channel out. A member hears of all that the group commits
 * while it is online and reaches a majority, and counts it as received once it is certified. */
static bool read_group(ReplicaStatus *status, Db *db, Fields *variables, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) row = db_query(
        db, &cause,
        "SELECT SUM(member_id = @@server_uuid AND member_state = 'ONLINE'), "
        "SUM(member_state = 'UNREACHABLE') * 2 < COUNT(*), "
        "(SELECT count_transactions_in_queue FROM performance_schema.replication_group_member_stats"
        " WHERE member_id = @@server_uuid), "
        "(SELECT received_transaction_set FROM performance_schema.replication_connection_status"
        " WHERE channel_name = '" GROUP_CHANNEL "'), @@global.gtid_executed "
        "FROM performance_schema.replication_group_members");
    if (!row && !error_is(cause, ERROR_DB_REFUSED))
        return error_move(error, &cause);
    if (!row || !db_result_next(row)) {
        /* All of a group's changes are made on its single primary. */
        if (status->read_only ||
            !has_value(variables, "group_replication_single_primary_mode", "ON"))
            status->unseen = "SELECT ON performance_schema.*";
        return true;
    }
    bool online = db_result_number(row, 0) && db_result_number(row, 1);
    ReplicaChannel channel = {
        .name = GROUP_CHANNEL,
        .primary_uuid = "",
        .receiver = online ? THREAD_RUNNING : THREAD_CONNECTING,
        .applier = THREAD_RUNNING,
        .listening = db_result_number(row, 2) == 0,
        .received = keep_text(status, row, 3),
        .applied = keep_text(status, row, 4),
        .received_gtids = keep_text(status, row, 3),
    };
    for (int i = 0; i < REPLICATE_FILTER_COUNT; i++)
        channel.filters[i] = "";
    g_array_append_val(status->channels, channel);
    return true;
}

static bool read_galera(ReplicaStatus *status, Db *db, Fields *fields, GError **error)
{
    if (!read_variables(status, db, "STATUS",
                        "'wsrep_ready', 'wsrep_cluster_status', 'wsrep_cluster_size'", fields,
                        error))
        return false;
    status->galera = true;
    status->galera_nodes = number_of(fields, "wsrep_cluster_size");
    status->galera_connected = has_value(fields, "wsrep_ready", "ON") &&
                               has_value(fields, "wsrep_cluster_status", "Primary");
    return true;
}

ReplicaStatus *replica_status_read(Db *db, GError **error)
{
    g_autoptr(ReplicaStatus) status = g_new0(ReplicaStatus, 1);
    status->channels = ARRAY_OF(ReplicaChannel);
    status->strings = g_string_chunk_new(256);
    status->replicated_gtids = "";
    status->dropped_origins = string_map_new(NULL);
    if (db_server(db)->flavor == DB_TIDB)
        return g_steal_pointer(&status);
    g_autoptr(GHashTable) variables = string_map_new(NULL);
    if (!read_variables(status, db, "VARIABLES",
                        "'log_slave_updates', 'log_replica_updates', 'read_only', "
                        "'gtid_slave_pos', 'wsrep_on', 'wsrep_provider', "
                        "'group_replication_group_name', 'group_replication_single_primary_mode'",
                        variables, error))
        return NULL;
    status->logs_updates = has_value(variables, "log_replica_updates", "ON");
    status->read_only = !has_value(variables, "read_only", "OFF");
    status->replicated_gtids = text_of(variables, "gtid_replica_pos");
    bool in_group = *text_of(variables, "group_replication_group_name");
    bool in_galera = *text_of(variables, "wsrep_provider") &&
                     !has_value(variables, "wsrep_provider", "none") &&
                     !has_value(variables, "wsrep_on", "OFF");
    if (!read_channels(status, db, variables, error) ||
        (in_group && !read_group(status, db, variables, error)) ||
        (in_galera && !read_galera(status, db, variables, error)))
        return NULL;
    return g_steal_pointer(&status);
}

void replica_status_free(ReplicaStatus *status)
{
    if (!status)
        return;
    g_array_unref(status->channels);
    g_hash_table_unref(status->dropped_origins);
    g_string_chunk_free(status->strings);
    g_free(status);
}

bool replica_status_count_heartbeats(ReplicaStatus *status, Db *db, GError **error)
{
    for (guint i = 0; db_server(db)->flavor != DB_MARIADB && i < status->channels->len; i++) {
        ReplicaChannel *channel = &g_array_index(status->channels, ReplicaChannel, i);
        g_autoptr(DbResult) row =
            db_query(db, error,
                     "SELECT count_received_heartbeats, heartbeat_interval FROM performance_schema."
                     "replication_connection_status JOIN performance_schema."
                     "replication_connection_configuration USING (channel_name) "
                     "WHERE channel_name=%q",
                     g_str_equal(channel->name, REPLICA_DEFAULT_CHANNEL) ? "" : channel->name);
        if (!row)
            return false;
        if (!db_result_next(row))
            return error_set(error, ERROR_DB_REFUSED, "performance_schema is off");
        channel->heartbeats = db_result_number(row, 0);
        channel->heartbeat_us = microseconds_of(db_result_text(row, 1));
    }
    return true;
}

/* Of "uuid:1-5" or "domain-server-number". */
static char *origin_of(const char *entry)
{
    const char *colon = strchr(entry, ':'), *dash = strchr(entry, '-');
    if (colon || !dash)
        return g_strndup(entry, strcspn(entry, ":"));
    return g_strndup(dash + 1, strcspn(dash + 1, "-"));
}

char **replica_gtids_select(const char *gtids, GHashTable *origins, bool of_origins)
{
    g_autoptr(GStrvBuilder) selected = g_strv_builder_new();
    g_auto(GStrv) entries = g_strsplit(gtids, ",", -1);
    for (char **entry = entries; *entry; entry++) {
        g_autofree char *origin = origin_of(g_strstrip(*entry));
        if ((g_hash_table_contains(origins, origin) || g_hash_table_contains(origins, "*")) ==
            of_origins)
            g_strv_builder_add(selected, *entry);
    }
    return g_strv_builder_end(selected);
}

static void drop_channel(ReplicaStatus *status, guint index)
{
    const ReplicaChannel *channel = replica_status_channel(status, index);
    g_hash_table_add(status->dropped_origins,
                     *channel->primary_uuid
                         ? g_strdup(channel->primary_uuid)
                         : g_strdup_printf("%" G_GUINT64_FORMAT, channel->primary_server_id));
    g_auto(GStrv) entries = g_strsplit(channel->received_gtids, ",", -1);
    for (char **entry = entries; *entry; entry++)
        g_hash_table_add(status->dropped_origins, origin_of(g_strstrip(*entry)));
    g_array_remove_index(status->channels, index);
}

void replica_status_drop_channels(ReplicaStatus *status, const GPtrArray *names)
{
    for (guint i = 0; names && i < names->len; i++) {
        bool all = g_str_equal(names->pdata[i], "*");
        /* All of MariaDB's gtid_slave_pos has come by some channel. */
        if (all && (status->unseen || *status->replicated_gtids))
            g_hash_table_add(status->dropped_origins, g_strdup("*"));
        if (all)
            status->unseen = NULL;
        for (guint k = status->channels->len; k > 0; k--)
            if (all ||
                !g_ascii_strcasecmp(names->pdata[i], replica_status_channel(status, k - 1)->name))
                drop_channel(status, k - 1);
    }
}

bool replica_status_is_applying(const ReplicaStatus *status)
{
    for (guint i = 0; i < status->channels->len; i++)
        if (replica_status_channel(status, i)->applier != THREAD_STOPPED)
            return true;
    return status->galera_nodes > 1;
}

bool replica_status_await_galera(Db *db, GError **error)
{
    return db_exec(db, error, "SET wsrep_sync_wait = 1; SELECT 1; SET wsrep_sync_wait = 0");
}
