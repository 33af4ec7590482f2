#include "meta/records/shard_records.h"

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/catalog/listing.h"
#include "meta/schema/connection_lock.h"
#include "meta/schema/holder_row.h"
#include "meta/schema/meta_internal.h"

enum {
    SHARD_FORMAT = 1,
    LOCK_WAIT_SECONDS = 10, /* nobody needs it for so long, unless frozen */
};

static char *lock_name(const Meta *meta)
{
    return g_strdup_printf("sluice:%s:shards", meta->task_id);
}

bool shard_records_lock(const Meta *meta, Db *db, GError **error)
{
    g_autofree char *name = lock_name(meta);
    if (!db_can(db, HAS_LOCAL_NAMED_LOCKS)) {
        g_autoptr(Meta) task = meta_new(meta->schema, meta->task_name, "");
        return holder_row_take_named_lock(task, db, name, LOCK_WAIT_SECONDS, error);
    }
    for (uint64_t suspect = 0;;) {
        g_autoptr(DbResult) row = db_query(db, error, "SELECT GET_LOCK(%q, %u), IS_USED_LOCK(%q)",
                                           name, (uint64_t)LOCK_WAIT_SECONDS, name);
        if (!row || !db_result_next(row))
            return false;
        if (db_result_number(row, 0) == 1)
            return true;
        uint64_t holder = db_result_number(row, 1);
        if (holder && holder == suspect) {
            log_warn("connection %" G_GUINT64_FORMAT " keeps the task's shards locked", holder);
            if (!meta_end_connection(db, holder, true, error))
                return false;
        }
        suspect = holder;
    }
}

bool shard_records_unlock(const Meta *meta, Db *db, GError **error)
{
    g_autofree char *name = lock_name(meta);
    return db_exec(db, error, "DO RELEASE_LOCK(%q)", name);
}

static bool check_format(const DbResult *row, GError **error)
{
    if (db_result_number(row, 0) <= SHARD_FORMAT)
        return true;
    error_report(error, ERROR_FORMAT_VERSION,
                 "the shards' records have format %s; this release reads %d",
                 db_result_text(row, 0), SHARD_FORMAT);
    return error_set_hint(error, "run the newer release that wrote them");
}

static char *format_condition(const Meta *meta, const ShardRecord *pattern)
{
    GString *sql = g_string_new(NULL);
    const TableName *target = pattern->target;
    sql_append(sql, "task=%s", meta->task);
    if (target)
        sql_append(sql, " AND target_schema=%x AND target_table=%x", target->schema,
                   target->table ? target->table : "");
    const char *columns[] = {"source_id", "kind", "name"};
    const char *values[] = {pattern->source, pattern->kind, pattern->name};
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        if (values[i])
            sql_append(sql, " AND %s=%x", columns[i], values[i]);
    if (pattern->revision)
        sql_append(sql, " AND revision>%u AND revision<=%u", pattern->revision,
                   pattern->revision | UINT32_MAX);
    if (pattern->bytes.size) {
        sql_append(sql, " AND LEFT(record,%u)=", (uint64_t)pattern->bytes.size);
        quote_hex(sql, pattern->bytes);
    }
    return g_string_free(sql, false);
}

void shard_records_put(const Meta *meta, const ShardRecord *record, MetaWrites *writes)
{
    const TableName *target = record->target;
    GString *sql = g_string_new(NULL);
    sql_append(sql,
               "REPLACE INTO %s (task, target_schema, target_table, source_id, kind, name, format, "
               "revision, record) VALUES (%s,%x,%x,%x,%x,%x,%u,%u,",
               meta->shard, meta->task, target->schema, target->table ? target->table : "",
               record->source, record->kind, record->name, (uint64_t)SHARD_FORMAT,
               record->revision);
    quote_hex(sql, record->bytes);
    meta_writes_take(writes, g_string_append_c(sql, ')'));
}

void shard_records_begin_era(const Meta *meta, MetaWrites *writes)
{
    meta_writes_add(writes, "UPDATE %s SET revision=revision+%u WHERE task=%s AND kind=%q",
                    meta->shard, (uint64_t)1 << SHARD_ERA_SHIFT, meta->task, SHARD_KIND_HEAD);
}

void shard_records_delete(const Meta *meta, const ShardRecord *pattern, MetaWrites *writes)
{
    g_autofree char *condition = format_condition(meta, pattern);
    meta_writes_add(writes, "DELETE FROM %s WHERE %s", meta->shard, condition);
}

bool shard_records_read(const Meta *meta, Db *db, const ShardRecord *pattern, unsigned latest,
                        ShardRecordVisitor visit, void *data, GError **error)
{
    g_autofree char *condition = format_condition(meta, pattern);
    g_autofree char *order = latest
                                 ? sql_format(" ORDER BY revision DESC LIMIT %u", (uint64_t)latest)
                                 : g_strdup(pattern->revision ? " ORDER BY revision" : "");
    g_autoptr(DbResult) rows = db_query(
        db, error, "SELECT format, source_id, kind, name, revision, record FROM %s WHERE %s%s",
        meta->shard, condition, order);
    while (rows && db_result_next(rows)) {
        ShardRecord record = {pattern->target,           db_result_text(rows, 1),
                              db_result_text(rows, 2),   db_result_text(rows, 3),
                              db_result_number(rows, 4), db_result_bytes(rows, 5)};
        if (!check_format(rows, error) || !visit(data, &record, error))
            return false;
    }
    return rows != NULL;
}

GPtrArray *shard_records_list_targets(const Meta *meta, Db *db, const ShardRecord *pattern,
                                      GError **error)
{
    g_autofree char *condition = format_condition(meta, pattern);
    return names_query(db, error,
                       "SELECT DISTINCT target_schema, target_table FROM %s WHERE %s ORDER BY 1, 2",
                       meta->shard, condition);
}

bool shard_records_find_others(const Meta *meta, Db *db, const ShardRecord *pattern,
                               const char *target_schema, bool *found, GError **error)
{
    g_autofree char *own = format_condition(meta, pattern);
    return meta_found(
        db_query(db, error,
                 "SELECT 1 FROM %s WHERE task=%s AND target_schema=%x AND target_table<>'' AND "
                 "kind IN ('shard','stretch','loss') AND NOT (%s) LIMIT 1",
                 meta->shard, meta->task, target_schema, own),
        found);
}
