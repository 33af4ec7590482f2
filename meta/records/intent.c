#include "meta/records/intent.h"

#include "lib/base/error.h"
#include "meta/schema/meta_internal.h"

enum {
    STATEMENT_BYTES = 64 * 1024
}; /* it is stored for people to read */

static const char *const STATE_NAMES[] = {
    [INTENT_WAITING] = "waiting", [INTENT_STARTED] = "started", [INTENT_DONE] = "done"};

bool intent_read(const Meta *meta, Db *db, const IntentKey *key, Intent *intent, GError **error)
{
    g_autoptr(DbResult) row =
        db_query(db, error,
                 "SELECT state, step, operator_id, evidence FROM %s WHERE %s AND "
                 "source_transaction=%x AND ordinal=%u",
                 meta->intent, meta->scope, key->transaction, (uint64_t)key->ordinal);
    if (!row || !db_result_next(row))
        return row != NULL;
    for (IntentState state = INTENT_WAITING; state <= INTENT_DONE; state++)
        if (strcmp(db_result_text(row, 0), STATE_NAMES[state]) == 0)
            intent->state = state;
    intent->step = (unsigned)db_result_number(row, 1);
    intent->operator_id = g_strdup(db_result_text(row, 2));
    intent->evidence = g_strdup(db_result_text(row, 3));
    return intent->state != INTENT_NONE ||
           error_set(error, ERROR_META_CORRUPT, "the intent for %s has an unknown state",
                     key->position);
}

void intent_clear(Intent *intent)
{
    g_free(intent->operator_id);
    g_free(intent->evidence);
}

void intent_write(const Meta *meta, const IntentKey *key, const Intent *intent, Slice statement,
                  MetaWrites *writes)
{
    GString *sql = g_string_new(NULL);
    sql_append(
        sql,
        "REPLACE INTO %s (task, source_id, source_transaction, ordinal, operator_id, step, state, "
        "binlog_position, evidence, statement) VALUES (%s,%x,%u,%x,%u,%x,%x,%x,",
        meta->intent, meta->key, key->transaction, (uint64_t)key->ordinal,
        intent->operator_id ? intent->operator_id : "", (uint64_t)intent->step,
        STATE_NAMES[intent->state], key->position, intent->evidence ? intent->evidence : "");
    quote_hex(sql, slice_of(statement.data, MIN(statement.size, STATEMENT_BYTES)));
    meta_writes_take(writes, g_string_append_c(sql, ')'));
}

void intent_sweep(const Meta *meta, const IntentKey *key, MetaWrites *writes)
{
    meta_writes_add(writes, "DELETE FROM %s WHERE %s AND source_transaction<>%x", meta->intent,
                    meta->scope, key->transaction);
}

void intent_announce_sql(const Meta *meta, unsigned lane, const char *sql, MetaWrites *writes)
{
    g_autofree char *name = g_strdup_printf("lane %u", lane);
    intent_write(meta, &(IntentKey){name, 0, ""}, &(Intent){.state = INTENT_STARTED},
                 slice_of_string(sql), writes);
    meta_writes_add(writes, "DELETE FROM %s WHERE %s AND source_transaction=%x", meta->intent,
                    meta->scope, name);
}

void intent_announce_rows(const Meta *meta, unsigned lane, const TableName *table,
                          MetaWrites *writes)
{
    g_autofree char *sql = sql_format("INSERT INTO %t ...", table->schema, table->table);
    intent_announce_sql(meta, lane, sql, writes);
}

bool intent_find_evidence(const Meta *meta, Db *db, const char *evidence, bool *found,
                          GError **error)
{
    return meta_found(db_query(db, error, "SELECT 1 FROM %s WHERE %s AND evidence=%x", meta->intent,
                               meta->scope, evidence),
                      found);
}
