#include "meta/records/writer_locks.h"

#include "lib/base/error.h"
#include "meta/records/writers.h"
#include "meta/schema/connection_lock.h"
#include "meta/schema/meta_internal.h"

enum {
    /* A named lock has one holder, so a table has several. Once all are taken, it is plain to each
     * of its writers that it is shared. */
    LOCKS_PER_TABLE = 4,
    PACKET_BYTES = 64 * 1024,
};

/* Appends format, in which %q is a lock's name, for each of the table's locks. */
static void append_each(GString *sql, const TableName *target, const char *format,
                        const char *joint)
{
    g_autofree char *id = writers_table_id("", target);
    for (unsigned i = 0; i < LOCKS_PER_TABLE; i++) {
        g_autofree char *name = g_strdup_printf("sluice:table:%s:%u", id, i);
        sql_append(g_string_append(sql, i ? joint : ""), format, name);
    }
}

static void append_take(GString *sql, const TableName *target)
{
    sql_append(sql, "%sCASE WHEN CONNECTION_ID() IN (", sql->len ? "," : "DO ");
    append_each(sql, target, "IS_USED_LOCK(%q)", ",");
    g_string_append(sql, ") THEN 1");
    append_each(sql, target, " WHEN GET_LOCK(%q,0) THEN 1", "");
    g_string_append(sql, " END");
}

bool writer_locks_take_recorded(const Meta *meta, Db *db, GError **error)
{
    if (!db_can(db, HAS_LOCAL_NAMED_LOCKS))
        return true;
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "SELECT DISTINCT target_schema, target_table FROM %s WHERE %s AND "
                 "source_table NOT IN ('','" WRITER_ANY_NAME "')",
                 meta->writer, meta->scope);
    g_autoptr(GString) sql = g_string_new(NULL);
    while (rows && db_result_next(rows)) {
        append_take(sql,
                    &(TableName){(char *)db_result_text(rows, 0), (char *)db_result_text(rows, 1)});
        if (sql->len < PACKET_BYTES)
            continue;
        if (!db_exec(db, error, "%s", sql->str))
            return false;
        g_string_truncate(sql, 0);
    }
    return rows && (sql->len == 0 || db_exec(db, error, "%s", sql->str));
}

bool writer_locks_take(Db *db, const TableName *target, GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    append_take(sql, target);
    return !db_can(db, HAS_LOCAL_NAMED_LOCKS) || db_exec(db, error, "%s", sql->str);
}

bool writer_locks_release(Db *db, const TableName *target, GError **error)
{
    g_autoptr(GString) sql = g_string_new("DO ");
    append_each(sql, target, "RELEASE_LOCK(%q)", ",");
    return !db_can(db, HAS_LOCAL_NAMED_LOCKS) || db_exec(db, error, "%s", sql->str);
}

/* The other connections that hold the table's locks; 0 where there is none. */
typedef struct {
    uint64_t ids[LOCKS_PER_TABLE];
} Holders;

static bool has_any(const Holders *holders)
{
    return memcmp(holders, &(Holders){0}, sizeof *holders) != 0;
}

static bool read_holders(Db *db, const TableName *target, Holders *holders, GError **error)
{
    g_autoptr(GString) sql = g_string_new("SELECT ");
    append_each(sql, target, "IFNULL(NULLIF(IS_USED_LOCK(%q), CONNECTION_ID()), 0)", ",");
    g_autoptr(DbResult) row = db_query(db, error, "%s", sql->str);
    bool has_row = row && db_result_next(row);
    for (unsigned i = 0; i < LOCKS_PER_TABLE; i++)
        holders->ids[i] = has_row ? db_result_number(row, i) : 0;
    return row != NULL;
}

static bool remove_subtasks_of(Db *db, const char *schema, Holders *holders, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) rows = db_query(db, &cause, "SELECT task, source_id FROM %t WHERE lane=0",
                                        schema, META_TABLE_PROGRESS);
    while (rows && has_any(holders) && db_result_next(rows)) {
        g_autoptr(Meta) meta = meta_new(schema, db_result_text(rows, 0), db_result_text(rows, 1));
        uint64_t control = 0;
        if (!connection_lock_holder(meta, db, CONNECTION_CONTROL, &control, error))
            return false;
        for (unsigned i = 0; i < LOCKS_PER_TABLE; i++)
            holders->ids[i] = holders->ids[i] == control ? 0 : holders->ids[i];
    }
    return rows || error_is(cause, ERROR_DB_REFUSED) || error_move(error, &cause);
}

bool writer_locks_find_unreadable(Db *db, const TableName *target, bool *found, GError **error)
{
    *found = false;
    Holders unknown = {0};
    if (db_can(db, HAS_LOCAL_NAMED_LOCKS) && !read_holders(db, target, &unknown, error))
        return false;
    if (!has_any(&unknown))
        return true;
    g_autoptr(DbResult) schemas = db_query(
        db, error, "SELECT table_schema FROM information_schema.tables WHERE table_name=%q",
        META_TABLE_PROGRESS);
    while (schemas && db_result_next(schemas))
        if (!remove_subtasks_of(db, db_result_text(schemas, 0), &unknown, error))
            return false;
    /* A subtask that has gone meanwhile has freed these locks too. */
    Holders now = {0};
    if (!schemas || (has_any(&unknown) && !read_holders(db, target, &now, error)))
        return false;
    for (unsigned i = 0; i < LOCKS_PER_TABLE; i++)
        *found |= unknown.ids[i] && unknown.ids[i] == now.ids[i];
    return true;
}
