#include "master/switchover/fence.h"

#include "lib/base/error.h"
#include "lib/catalog/grant_list.h"
#include "lib/catalog/grants.h"
#include "lib/catalog/listing.h"
#include "lib/config/task_tables.h"
#include "lib/db/quote.h"
#include "lib/db/replica_status.h"
#include "lib/rules/system_schema.h"
#include "lib/sql/lex/cursor.h"
#include "meta/schema/connection_lock.h"

/* InnoDB lists its transactions anew only if nobody has asked for a tenth of a second. */
enum {
    TRANSACTIONS_CACHE_MS = 105,
    STATEMENTS_POLL_MS = 2,
};

bool fence_read_state(Db *db, ReadOnlyState *state, GError **error)
{
    *state = (ReadOnlyState){0};
    g_autoptr(DbResult) rows = db_query(
        db, error, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('read_only', 'super_read_only')");
    while (rows && db_result_next(rows)) {
        bool is_seal = g_str_equal(db_result_text(rows, 0), "super_read_only");
        state->has_seal |= is_seal;
        *(is_seal ? &state->is_sealed : &state->is_read_only) =
            !g_str_equal(db_result_text(rows, 1), "OFF");
    }
    return rows != NULL;
}

const char *fence_undo_sql(const ReadOnlyState *before)
{
    if (!before->is_read_only)
        return OPEN_SQL;
    return before->has_seal && !before->is_sealed ? UNSEAL_SQL : NULL;
}

static bool refuse_for_grant(const Grants *grants, const char *privileges, const char *purpose,
                             GError **error)
{
    g_autofree char *grant = grants_format(grants, privileges, NULL);
    error_report(error, ERROR_PRECHECK, "the account lacks %s, to %s", privileges, purpose);
    return error_set_hint(error, "run there:\n%s", grant);
}

bool fence_check_privileges(Db *db, GError **error)
{
    g_autoptr(Grants) grants = grants_read(db, error);
    if (!grants)
        return false;
    bool by_words = db_can(db, SPLITS_SUPER_BY_WORDS);
    const char *needed = by_words ? "READ_ONLY ADMIN, CONNECTION ADMIN"
                         : db_can(db, HAS_SESSION_VARIABLES_ADMIN)
                             ? "SYSTEM_VARIABLES_ADMIN, CONNECTION_ADMIN"
                             : "SUPER";
    g_autofree char *missing = grants_find_missing(grants, needed, NULL);
    return !*missing || (!by_words && grants_allow(grants, "SUPER", NULL)) ||
           refuse_for_grant(grants, missing, "set read_only and write in spite of it", error);
}

bool fence_check_sight(Db *db, GError **error)
{
    g_autoptr(Grants) grants = grants_read(db, error);
    return grants && (grants_allow(grants, "PROCESS", NULL) ||
                      refuse_for_grant(grants, "PROCESS", "see the writes that are open", error));
}

bool fence_check_primary(Db *db, const GPtrArray *ignored_channels, GError **error)
{
    g_autoptr(ReplicaStatus) status = replica_status_read(db, error);
    if (!status)
        return false;
    replica_status_drop_channels(status, ignored_channels);
    if (!status->galera && !replica_status_is_applying(status))
        return true;
    error_report(error, ERROR_UNSUPPORTED,
                 "it applies the changes of other servers, which a fence here does not stop");
    return error_set_hint(error, "name the one primary in the source's file and run operate-source "
                                 "update; or stop the applications and use `cutover`");
}

/* Moves the schemas in which the task takes a table out of outside, and counts the others' tables.
 */
static bool sort_tables(const GPtrArray *objects, const TaskConfig *task, const Rules *rules,
                        GHashTable *outside, unsigned *left_out, GError **error)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const ServerObject, object, objects) {
        const TableName *name = &object->name;
        g_auto(TableName) routed = {0};
        if (!name->table || schema_is_system(name->schema) || name_is_meta(task->meta_schema, name))
            continue;
        if (!task_route(rules, task->meta_schema, name, &routed, error))
            return false;
        *left_out += !routed.schema;
        g_hash_table_add(routed.schema ? taken : outside, name->schema);
    }
    FOR_EACH_KEY (const char, schema, taken)
        g_hash_table_remove(outside, schema);
    return true;
}

bool fence_check_scope(Db *db, const TaskConfig *task, const InstanceConfig *instance,
                       unsigned *left_out, GError **error)
{
    g_autoptr(Grants) grants = grants_read(db, error);
    if (!grants)
        return false;
    if (!grants_allow(grants, "SHOW DATABASES", NULL) && !grants_allow(grants, "SELECT", NULL))
        return refuse_for_grant(grants, "SHOW DATABASES", "see what read_only would stop", error);
    g_autoptr(GPtrArray) objects = server_list(db, LIST_SCHEMAS | LIST_TABLES, NULL, error);
    g_autoptr(GHashTable) outside = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const ServerObject, object, objects) {
        const TableName *name = &object->name;
        bool included = true;
        if (!name->table && !rules_include(instance->rules, name, &included, error))
            return false;
        /* It may have tables that the account cannot see. */
        if (!included && !schema_is_system(name->schema) &&
            !name_is_meta(task->meta_schema, name) && !grants_allow(grants, "SELECT", name))
            g_hash_table_add(outside, name->schema);
    }
    if (!objects || !sort_tables(objects, task, instance->rules, outside, left_out, error))
        return false;
    if (g_hash_table_size(outside) == 0)
        return true;
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(outside), (GCompareFunc)strcmp);
    g_autofree char *first = sql_format("%n", names->data);
    error_report(error, ERROR_PRECHECK,
                 "--fence read-only would also stop the database %s%s, which the task leaves out",
                 first, names->next ? " and others" : "");
    return error_set_hint(error, "stop only the task's writers, with --fence-command");
}

/* From the ID of each transaction that has changed rows to its connection's, which is 0 for a
 * prepared XA transaction. Leaves *writers NULL if the server shows a list from before this call,
 * which this statement's own transaction tells. */
static bool list_writers(Db *db, GHashTable **writers, GError **error)
{
    g_autofree char *mark = g_uuid_string_random();
    g_autoptr(GPtrArray) results = db_query_all(
        db, error,
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; "
        "START TRANSACTION WITH CONSISTENT SNAPSHOT; "
        "SELECT %q, trx_id, trx_mysql_thread_id, trx_mysql_thread_id = CONNECTION_ID(), trx_query "
        "FROM information_schema.innodb_trx "
        "WHERE trx_rows_modified > 0 OR trx_mysql_thread_id = CONNECTION_ID(); COMMIT",
        mark);
    g_autoptr(GHashTable) found = string_map_new(NULL);
    bool is_fresh = false;
    for (DbResult *row = results ? results->pdata[0] : NULL; row && db_result_next(row);) {
        if (db_result_number(row, 3))
            is_fresh |= db_result_text(row, 4) && strstr(db_result_text(row, 4), mark);
        else
            g_hash_table_insert(found, g_strdup(db_result_text(row, 1)),
                                GSIZE_TO_POINTER(db_result_number(row, 2)));
    }
    *writers = is_fresh ? g_steal_pointer(&found) : NULL;
    return results != NULL;
}

static gboolean has_ended(void *transaction, G_GNUC_UNUSED void *connection, void *open)
{
    return !g_hash_table_contains(open, transaction);
}

static bool is_write(Slice sql)
{
    g_autoptr(TokenList) tokens = token_list_new(sql, &(SqlContext){0});
    Cursor cursor = cursor_of(tokens);
    return cursor_sees(&cursor, "INSERT|REPLACE|UPDATE|DELETE|LOAD|CALL|COMMIT|CREATE|ALTER|DROP|"
                                "RENAME|TRUNCATE") ||
           (cursor_sees(&cursor, "WITH") && cursor_has(cursor, "UPDATE|DELETE"));
}

/* From a name for each running statement that writes to its connection's ID. */
static GHashTable *list_running_writes(Db *db, GError **error)
{
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "SELECT CONCAT(id, ' ', CRC32(info)), id, LEFT(info, 4096) "
                 "FROM information_schema.processlist WHERE info IS NOT NULL");
    GHashTable *running = rows ? string_map_new(NULL) : NULL;
    while (rows && db_result_next(rows))
        if (is_write(db_result_bytes(rows, 2)))
            g_hash_table_insert(running, g_strdup(db_result_text(rows, 0)),
                                GSIZE_TO_POINTER(db_result_number(rows, 1)));
    return running;
}

/* Such a statement has passed the check of its privileges, and may have changed no row yet. */
static bool await_running_writes(Db *db, char **holder, Cancel *cancel, GError **error)
{
    g_autoptr(GHashTable) awaited = list_running_writes(db, error);
    while (awaited && g_hash_table_size(awaited) > 0) {
        FOR_EACH_ENTRY (statement, id, awaited) {
            g_free(*holder);
            *holder =
                g_strdup_printf("the running statement of connection %zu", GPOINTER_TO_SIZE(id));
        }
        g_autoptr(GHashTable) running =
            cancel_sleep(cancel, STATEMENTS_POLL_MS, error) ? list_running_writes(db, error) : NULL;
        if (!running)
            return false;
        g_hash_table_foreach_remove(awaited, has_ended, running);
    }
    return awaited != NULL;
}

bool fence_drain(Db *db, bool kills, char **holder, Cancel *cancel, GError **error)
{
    if (!kills && !await_running_writes(db, holder, cancel, error))
        return false;
    g_autoptr(GHashTable) awaited = NULL;
    do {
        g_autoptr(GHashTable) open = NULL;
        if (!list_writers(db, &open, error))
            return false;
        g_clear_pointer(holder, g_free);
        if (!open) {
            *holder = g_strdup("a fresh list in innodb_trx, which another client keeps reading");
            continue;
        }
        awaited = awaited ? awaited : g_hash_table_ref(open);
        g_hash_table_foreach_remove(awaited, has_ended, open);
        if (g_hash_table_size(awaited) == 0)
            return true;
        FOR_EACH_KEY (const char, transaction, awaited) {
            uint64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(open, transaction));
            g_free(*holder);
            *holder =
                id ? g_strdup_printf("the open transaction of connection %" G_GUINT64_FORMAT, id)
                   : g_strdup("a prepared XA transaction, which XA RECOVER lists");
            /* Some accounts' connections may not be ended, and may yet end by themselves. */
            if (kills && id)
                meta_end_connection(db, id, false, NULL);
        }
    } while (cancel_sleep(cancel, TRANSACTIONS_CACHE_MS, error));
    return false;
}

bool fence_end_lock_waits(Db *db, Cancel *over, GError **error)
{
    while (cancel_sleep(over, TRANSACTIONS_CACHE_MS, NULL)) {
        g_autoptr(DbResult) rows =
            db_query(db, error,
                     "SELECT trx_mysql_thread_id FROM "
                     "information_schema.innodb_trx WHERE trx_state = 'LOCK WAIT'");
        if (!rows)
            return false;
        while (db_result_next(rows) && !cancel_fired(over))
            meta_end_connection(db, db_result_number(rows, 0), false, NULL);
    }
    return true;
}
