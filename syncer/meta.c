#include "syncer/meta.h"

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/db/quote.h"
#include "lib/table/row_sql.h"
#include "stream/scope.h"

enum {
    SERVER_NO_SUCH_THREAD = 1094,
    ID_LENGTH = 24,
};

/* A new table goes last, where meta_prepare misses it in an older schema and makes it. */
static const struct {
    const char *name;
    const char *rest;
} TABLES[] = {
    {META_TABLE_PREFIX "progress",
     "lane INT UNSIGNED NOT NULL, format INT UNSIGNED NOT NULL, owner VARBINARY(64) NOT NULL, "
     "run_id VARBINARY(64) NOT NULL, generation BIGINT UNSIGNED NOT NULL, "
     "epoch BIGINT UNSIGNED NOT NULL, "
     "sequence BIGINT UNSIGNED NOT NULL, stamp BIGINT UNSIGNED NOT NULL, server_uuid "
     "VARBINARY(40), "
     "binlog_name VARBINARY(300), binlog_pos BIGINT UNSIGNED, binlog_gtid LONGBLOB, "
     "applied LONGBLOB, PRIMARY KEY (task, source_id, lane)"},
    {META_TABLE_PREFIX "intent",
     "source_transaction VARBINARY(300) NOT NULL, ordinal INT UNSIGNED NOT NULL, "
     "operator_id VARBINARY(64) NOT NULL, step INT UNSIGNED NOT NULL, state VARBINARY(16) NOT "
     "NULL, "
     "binlog_position VARBINARY(330) NOT NULL, statement LONGBLOB NOT NULL, "
     "evidence LONGBLOB NOT NULL, PRIMARY KEY (task, source_id, source_transaction, ordinal)"},
    {META_TABLE_PREFIX "definition",
     "source_schema VARBINARY(200) NOT NULL, source_table VARBINARY(200) NOT NULL, "
     "definition LONGBLOB NOT NULL, unconfirmed BOOL NOT NULL, "
     "PRIMARY KEY (task, source_id, source_schema, source_table)"},
    {META_TABLE_PREFIX "operator",
     "id VARBINARY(64) NOT NULL, run_id VARBINARY(64) NOT NULL, created DATETIME(6) NOT NULL, "
     "request LONGBLOB NOT NULL, matched VARBINARY(330), PRIMARY KEY (task, source_id, id)"},
    {META_TABLE_PREFIX "copy",
     "source_schema VARBINARY(200) NOT NULL, source_table VARBINARY(200) NOT NULL, "
     "state VARBINARY(16) NOT NULL, target_schema VARBINARY(200), target_table VARBINARY(200), "
     "origin VARBINARY(16), fingerprint VARBINARY(64), "
     "PRIMARY KEY (task, source_id, source_schema, source_table), KEY (target_schema, "
     "target_table)"},
    {META_TABLE_PREFIX "chunk",
     "source_schema VARBINARY(200) NOT NULL, source_table VARBINARY(200) NOT NULL, "
     "number BIGINT UNSIGNED NOT NULL, after_key BLOB, through_key BLOB, "
     "row_count BIGINT UNSIGNED NOT NULL, "
     "PRIMARY KEY (task, source_id, source_schema, source_table, number)"},
    {META_TABLE_PREFIX "late_key",
     "target_schema VARBINARY(200) NOT NULL, target_table VARBINARY(200) NOT NULL, "
     "number INT UNSIGNED NOT NULL, name VARBINARY(200) NOT NULL, definition BLOB NOT NULL, "
     "PRIMARY KEY (target_schema, target_table, number)"},
    {META_TABLE_PREFIX "join",
     "format INT UNSIGNED NOT NULL, run_id VARBINARY(64) NOT NULL, "
     "previous_file LONGBLOB NOT NULL, begun_file LONGBLOB, PRIMARY KEY (task, source_id)"},
    {META_TABLE_PREFIX "shard",
     "target_schema VARBINARY(200) NOT NULL, target_table VARBINARY(200) NOT NULL, "
     "kind VARBINARY(16) NOT NULL, name VARBINARY(64) NOT NULL, format INT UNSIGNED NOT NULL, "
     "revision BIGINT UNSIGNED NOT NULL, record LONGBLOB NOT NULL, "
     "PRIMARY KEY (task, target_schema, target_table, source_id, kind, name), "
     "KEY (task, kind, source_id), KEY (task, target_schema, target_table, revision)"},
    {META_TABLE_PREFIX "kept_event",
     "label VARBINARY(420) NOT NULL, number BIGINT UNSIGNED NOT NULL, "
     "server_version INT UNSIGNED NOT NULL, mariadb BOOL NOT NULL, checksums BOOL NOT NULL, "
     "event LONGBLOB NOT NULL, PRIMARY KEY (task, source_id, label, number)"},
};

static char *short_name(const char *schema, const char *key)
{
    g_autofree char *identity = sql_format("%x,%s", schema, key);
    char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    name[ID_LENGTH] = '\0';
    return name;
}

Meta *meta_new(const char *schema, const char *task, const char *source_id)
{
    Meta *meta = g_new0(Meta, 1);
    meta->schema = g_strdup(schema);
    meta->key = sql_format("%x,%x", task, source_id);
    meta->scope = sql_format("task=%x AND source_id=%x", task, source_id);
    meta->task = sql_format("%x", task);
    meta->id = short_name(schema, meta->key);
    meta->task_id = short_name(schema, meta->task);
    char **names[] = {&meta->progress, &meta->intent,    &meta->definition, &meta->operators,
                      &meta->copy,     &meta->chunk,     &meta->late_key,   &meta->join,
                      &meta->shard,    &meta->kept_event};
    G_STATIC_ASSERT(G_N_ELEMENTS(names) == G_N_ELEMENTS(TABLES));
    for (size_t i = 0; i < G_N_ELEMENTS(TABLES); i++)
        *names[i] = sql_format("%t", schema, TABLES[i].name);
    return meta;
}

void meta_free(Meta *meta)
{
    char *owned[] = {meta->schema,   meta->key,    meta->scope,      meta->id,
                     meta->progress, meta->intent, meta->definition, meta->operators,
                     meta->copy,     meta->chunk,  meta->join,       meta->kept_event,
                     meta->shard,    meta->task,   meta->task_id,    meta->late_key};
    for (size_t i = 0; i < G_N_ELEMENTS(owned); i++)
        g_free(owned[i]);
    g_free(meta);
}

Db *meta_connect(const DbConfig *target, Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = db_connect(target, cancel, error);
    if (db && db_exec(db, error,
                      "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; SET sql_mode=%q",
                      ROW_SQL_MODE))
        return g_steal_pointer(&db);
    g_prefix_error(error, "target: ");
    return NULL;
}

bool meta_prepare(const Meta *meta, Db *db, GError **error)
{
    /* Tables are made in order, so the last one vouches for all, at no cost to the binlog. */
    if (db_exec(db, NULL, "SELECT 1 FROM %s LIMIT 0", meta->kept_event))
        return true;
    bool made = db_exec(db, error, "CREATE DATABASE IF NOT EXISTS %n", meta->schema);
    for (size_t i = 0; made && i < G_N_ELEMENTS(TABLES); i++)
        made = db_exec(db, error,
                       "CREATE TABLE IF NOT EXISTS %t (task VARBINARY(255) NOT NULL, "
                       "source_id VARBINARY(128) NOT NULL, %s) ENGINE=InnoDB ROW_FORMAT=DYNAMIC",
                       meta->schema, TABLES[i].name, TABLES[i].rest);
    if (made)
        return true;
    g_prefix_error(error, "create the meta schema `%s` on the target: ", meta->schema);
    return error_set_hint(error, "the target account needs all privileges on that schema");
}

static char *seat_name(const Meta *meta, int seat)
{
    return g_strdup_printf("sluice:%s:%d", meta->id, seat);
}

static bool query_number(Db *db, const char *sql, uint64_t *number, GError **error)
{
    g_autoptr(DbResult) result = db_query(db, error, "%s", sql);
    *number = result && db_result_next(result) ? db_result_number(result, 0) : 0;
    return result != NULL;
}

bool meta_take_seat(const Meta *meta, Db *db, int seat, GError **error)
{
    g_autofree char *name = seat_name(meta, seat);
    g_autofree char *sql = sql_format("SELECT GET_LOCK(%q, 2)", name);
    uint64_t taken = 0;
    return query_number(db, sql, &taken, error) &&
           (taken || error_set(error, ERROR_DB_BUSY,
                               "another connection of this subtask is still open on the target"));
}

bool meta_end_connection(Db *db, uint64_t id, bool patient, GError **error)
{
    g_autofree char *sql = sql_format("SELECT COUNT(*) FROM information_schema.processlist "
                                      "WHERE id=%u AND command='Query'",
                                      id);
    uint64_t working = 0;
    if (patient && !query_number(db, sql, &working, error))
        return false;
    g_autoptr(GError) cause = NULL;
    return working || db_exec(db, &cause, "KILL %u", id) ||
           error_server_code(cause) == SERVER_NO_SUCH_THREAD || error_move(error, &cause);
}

bool meta_vacate_seat(const Meta *meta, Db *db, int seat, bool patient, GError **error)
{
    g_autofree char *name = seat_name(meta, seat);
    g_autofree char *find = sql_format("SELECT IS_USED_LOCK(%q)", name);
    for (unsigned round = 0;; round++) {
        uint64_t holder = 0;
        if (!query_number(db, find, &holder, error))
            return false;
        if (holder == 0)
            return true;
        if (round == 1)
            log_info("waiting for connection %" G_GUINT64_FORMAT " to end on the target", holder);
        /* TiDB says 1 where it cannot tell the holder, whose end can then only be waited for. */
        bool known = holder != 1 || db_server(db)->flavor != DB_TIDB;
        if ((known && !meta_end_connection(db, holder, patient, error)) ||
            !db_exec(db, error, "DO GET_LOCK(%q, 1); DO RELEASE_LOCK(%q)", name, name))
            return false;
    }
}
