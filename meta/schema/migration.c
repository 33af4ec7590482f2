#include "meta/schema/migration.h"

#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/log.h"
#include "lib/catalog/definition.h"
#include "meta/schema/meta_internal.h"

#define VERSION_TABLE META_TABLE_PREFIX "version"
#define SOURCE_ID "source_id VARBINARY(128) NOT NULL, "

enum {
    OLDEST_READER = 1, /* the lowest META_VERSION that can work with what this one makes */
    LOCK_WAIT_SECONDS = 30,
};

/* Each begins with the column `task`. */
static const struct {
    unsigned since; /* the version that brought it */
    const char *name;
    const char *rest;
} TABLES[] = {
    {1, META_TABLE_PROGRESS,
     SOURCE_ID
     "lane INT UNSIGNED NOT NULL, format INT UNSIGNED NOT NULL, owner VARBINARY(64) NOT NULL, "
     "run_id VARBINARY(64) NOT NULL, generation BIGINT UNSIGNED NOT NULL, "
     "epoch BIGINT UNSIGNED NOT NULL, "
     "sequence BIGINT UNSIGNED NOT NULL, stamp BIGINT UNSIGNED NOT NULL, "
     "server_uuid VARBINARY(40), "
     "binlog_name VARBINARY(300), binlog_pos BIGINT UNSIGNED, binlog_gtid LONGBLOB, "
     "applied LONGBLOB, PRIMARY KEY (task, source_id, lane)"},
    {1, META_TABLE_INTENT,
     SOURCE_ID
     "source_transaction VARBINARY(300) NOT NULL, ordinal INT UNSIGNED NOT NULL, "
     "operator_id VARBINARY(64) NOT NULL, step INT UNSIGNED NOT NULL, "
     "state VARBINARY(16) NOT NULL, "
     "binlog_position VARBINARY(330) NOT NULL, statement LONGBLOB NOT NULL, "
     "evidence LONGBLOB NOT NULL, PRIMARY KEY (task, source_id, source_transaction, ordinal)"},
    {1, META_TABLE_PREFIX "definition",
     SOURCE_ID "source_schema VARBINARY(200) NOT NULL, source_table VARBINARY(200) NOT NULL, "
               "definition LONGBLOB NOT NULL, unconfirmed BOOL NOT NULL, "
               "PRIMARY KEY (task, source_id, source_schema, source_table)"},
    {1, META_TABLE_PREFIX "operator",
     SOURCE_ID
     "id VARBINARY(64) NOT NULL, run_id VARBINARY(64) NOT NULL, created DATETIME(6) NOT NULL, "
     "request LONGBLOB NOT NULL, matched VARBINARY(330), PRIMARY KEY (task, source_id, id)"},
    {1, META_TABLE_PREFIX "copy",
     SOURCE_ID
     "source_schema VARBINARY(200) NOT NULL, source_table VARBINARY(200) NOT NULL, "
     "state VARBINARY(16) NOT NULL, target_schema VARBINARY(200), target_table VARBINARY(200), "
     "origin VARBINARY(16), fingerprint VARBINARY(64), "
     "PRIMARY KEY (task, source_id, source_schema, source_table), "
     "KEY (target_schema, target_table)"},
    {1, META_TABLE_PREFIX "chunk",
     SOURCE_ID "source_schema VARBINARY(200) NOT NULL, source_table VARBINARY(200) NOT NULL, "
               "number BIGINT UNSIGNED NOT NULL, after_key BLOB, through_key BLOB, "
               "row_count BIGINT UNSIGNED NOT NULL, "
               "PRIMARY KEY (task, source_id, source_schema, source_table, number)"},
    {1, META_TABLE_PREFIX "late_key",
     SOURCE_ID
     "target_schema VARBINARY(200) NOT NULL, target_table VARBINARY(200) NOT NULL, "
     "number INT UNSIGNED NOT NULL, name VARBINARY(200) NOT NULL, definition BLOB NOT NULL, "
     "PRIMARY KEY (target_schema, target_table, number)"},
    {1, META_TABLE_PREFIX "join",
     SOURCE_ID
     "format INT UNSIGNED NOT NULL, run_id VARBINARY(64) NOT NULL, "
     "previous_file LONGBLOB NOT NULL, begun_file LONGBLOB, PRIMARY KEY (task, source_id)"},
    {1, META_TABLE_PREFIX "shard",
     SOURCE_ID
     "target_schema VARBINARY(200) NOT NULL, target_table VARBINARY(200) NOT NULL, "
     "kind VARBINARY(16) NOT NULL, name VARBINARY(64) NOT NULL, format INT UNSIGNED NOT NULL, "
     "revision BIGINT UNSIGNED NOT NULL, record LONGBLOB NOT NULL, "
     "PRIMARY KEY (task, target_schema, target_table, source_id, kind, name), "
     "KEY (task, kind, source_id), KEY (task, target_schema, target_table, revision)"},
    {1, META_TABLE_KEPT,
     SOURCE_ID
     "label VARBINARY(420) NOT NULL, number BIGINT UNSIGNED NOT NULL, "
     "server_version INT UNSIGNED NOT NULL, mariadb BOOL NOT NULL, checksums BOOL NOT NULL, "
     "event LONGBLOB NOT NULL, PRIMARY KEY (task, source_id, label, number)"},
    {1, META_TABLE_CHECK,
     "id BIGINT UNSIGNED NOT NULL, format INT UNSIGNED NOT NULL, run_id VARBINARY(64) NOT NULL, "
     "owner VARBINARY(64) NOT NULL, state VARBINARY(16) NOT NULL, started DATETIME(3) NOT NULL, "
     "ended DATETIME(3), request BLOB NOT NULL, summary LONGBLOB, reply LONGBLOB, "
     "PRIMARY KEY (task, id)"},
    {1, META_TABLE_CHECK_TABLE,
     "id BIGINT UNSIGNED NOT NULL, target VARBINARY(1100) NOT NULL, "
     "state LONGBLOB NOT NULL, PRIMARY KEY (task, id, target)"},
    {1, META_TABLE_CHECK_FINDING,
     "id BIGINT UNSIGNED NOT NULL, target VARBINARY(1100) NOT NULL, "
     "number BIGINT UNSIGNED NOT NULL AUTO_INCREMENT, finding LONGBLOB NOT NULL, "
     "PRIMARY KEY (number), KEY (task, id, target)"},
    {1, META_TABLE_VALIDATOR,
     SOURCE_ID "format INT UNSIGNED NOT NULL, "
               "record LONGBLOB NOT NULL, PRIMARY KEY (task, source_id)"},
    {1, META_TABLE_VALIDATOR_ERROR,
     SOURCE_ID
     "id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT, "
     "row_hash VARBINARY(64) NOT NULL, status VARBINARY(16) NOT NULL, found DATETIME NOT NULL, "
     "finding LONGBLOB NOT NULL, PRIMARY KEY (id), UNIQUE KEY (task, source_id, row_hash)"},
    {2, META_TABLE_WRITER,
     SOURCE_ID
     "source_schema VARBINARY(200) NOT NULL, source_table VARBINARY(200) NOT NULL, "
     "target_schema VARBINARY(200) NOT NULL, target_table VARBINARY(200) NOT NULL, "
     "routed_schema VARBINARY(200) NOT NULL, routed_table VARBINARY(200) NOT NULL, "
     "origin VARBINARY(16) NOT NULL, upstream MEDIUMBLOB NOT NULL, "
     "PRIMARY KEY (task, source_id, source_schema, source_table, target_schema, target_table), "
     "KEY (target_schema, target_table)"},
    {2, META_TABLE_PREFIX "warning",
     SOURCE_ID "digest VARBINARY(64) NOT NULL, number INT UNSIGNED NOT NULL, "
               "noted DATETIME NOT NULL, text BLOB NOT NULL, "
               "PRIMARY KEY (task, source_id, digest)"},
    {3, META_TABLE_PREFIX "resync",
     SOURCE_ID
     "target_schema VARBINARY(200) NOT NULL, target_table VARBINARY(200) NOT NULL, "
     "source_schema VARBINARY(200), source_table VARBINARY(200), stage VARBINARY(16) NOT NULL, "
     "reason BLOB NOT NULL, was_wrong BOOL NOT NULL, deletes_kept BOOL NOT NULL, "
     "owner VARBINARY(64) NOT NULL DEFAULT '', position LONGBLOB, "
     "misfits BIGINT UNSIGNED NOT NULL DEFAULT 0, moved_keys BIGINT UNSIGNED NOT NULL DEFAULT 0, "
     "clean_passes INT UNSIGNED NOT NULL DEFAULT 0, done_rows BIGINT UNSIGNED NOT NULL DEFAULT 0, "
     "estimated_rows BIGINT UNSIGNED NOT NULL DEFAULT 0, "
     "repaired_rows BIGINT UNSIGNED NOT NULL DEFAULT 0, error MEDIUMBLOB, hint MEDIUMBLOB, "
     "stuck BOOL NOT NULL DEFAULT FALSE, PRIMARY KEY (task, target_schema, target_table)"},
};

/* Version 1 had no table for its number and made its tables as it needed them, so it reads as 0. */
static bool read_version(Db *db, const char *schema, uint64_t *version, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) row =
        db_query(db, &cause, "SELECT version, oldest_reader FROM %t", schema, VERSION_TABLE);
    *version = 0;
    if (!row)
        return definition_is_absent(cause) || error_move(error, &cause);
    if (!db_result_next(row))
        return true;
    *version = db_result_number(row, 0);
    if (db_result_number(row, 1) <= META_VERSION)
        return true;
    error_report(error, ERROR_FORMAT_VERSION,
                 "it has version %s, which a release for version %d cannot use",
                 db_result_text(row, 0), META_VERSION);
    return error_set_hint(error, "run the newer release that migrated it");
}

/* The number is written last, so an interrupted migration is run again. */
static bool migrate(Db *db, const char *schema, GError **error)
{
    uint64_t version = 0;
    if (!read_version(db, schema, &version, error))
        return false;
    if (version >= META_VERSION)
        return true;
    g_autoptr(GString) sql = g_string_new(NULL);
    sql_append(sql, "CREATE DATABASE IF NOT EXISTS %n", schema);
    for (size_t i = 0; i < G_N_ELEMENTS(TABLES); i++)
        if (TABLES[i].since > version)
            sql_append(sql,
                       "; CREATE TABLE IF NOT EXISTS %t (task VARBINARY(255) NOT NULL, %s) "
                       "ENGINE=InnoDB ROW_FORMAT=DYNAMIC",
                       schema, TABLES[i].name, TABLES[i].rest);
    if (!db_exec(db, error, "%s", sql->str))
        return false;
    fault_point("meta-migrated");
    if (!db_exec(db, error,
                 "CREATE TABLE IF NOT EXISTS %t (id INT UNSIGNED PRIMARY KEY, "
                 "version INT UNSIGNED NOT NULL, oldest_reader INT UNSIGNED NOT NULL) "
                 "ENGINE=InnoDB; REPLACE INTO %t VALUES (1,%u,%u)",
                 schema, VERSION_TABLE, schema, VERSION_TABLE, (uint64_t)META_VERSION,
                 (uint64_t)OLDEST_READER))
        return false;
    log_info("the meta schema `%s` is now at version %d", schema, META_VERSION);
    return true;
}

static bool migrate_under_lock(Db *db, const char *schema, GError **error)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA1, schema, -1);
    g_autofree char *lock = g_strconcat("sluice:schema:", digest, NULL);
    g_autoptr(DbResult) row =
        db_query(db, error, "SELECT GET_LOCK(%q, %u)", lock, (uint64_t)LOCK_WAIT_SECONDS);
    if (!row)
        return false;
    if (!db_result_next(row) || !db_result_number(row, 0))
        return error_set(error, ERROR_DB_BUSY, "another program is migrating it");
    bool migrated = migrate(db, schema, error);
    return db_exec(db, migrated ? error : NULL, "DO RELEASE_LOCK(%q)", lock) && migrated;
}

static bool explain(const char *schema, GError **error)
{
    g_prefix_error(error, "the meta schema `%s` on the target: ", schema);
    if (error && error_is(*error, ERROR_DB_REFUSED))
        error_set_hint(error, "the target account needs all privileges on that schema");
    return false;
}

bool meta_schema_prepare(Db *db, const char *schema, GError **error)
{
    uint64_t version = 0;
    return (read_version(db, schema, &version, error) &&
            (version >= META_VERSION || migrate_under_lock(db, schema, error))) ||
           explain(schema, error);
}

bool meta_schema_open(Db *db, const char *schema, bool *exists, GError **error)
{
    uint64_t version = 0;
    if (!read_version(db, schema, &version, error))
        return explain(schema, error);
    *exists = version >= META_VERSION;
    if (*exists)
        return true;
    g_autoptr(DbResult) row = db_query(db, error,
                                       "SELECT 1 FROM information_schema.tables "
                                       "WHERE table_schema=%q AND table_name IN (%q,%q) LIMIT 1",
                                       schema, META_TABLE_PROGRESS, META_TABLE_CHECK);
    *exists = row && db_result_next(row);
    return (row && (!*exists || migrate_under_lock(db, schema, error))) || explain(schema, error);
}
