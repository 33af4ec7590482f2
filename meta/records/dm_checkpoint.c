#include "meta/records/dm_checkpoint.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "meta/records/kept.h"
#include "meta/schema/meta_internal.h"

enum {
    SERVER_UNKNOWN_TABLE = 1146
};

/* Prechecks come here before the meta tables are made. */
static bool is_disowned(const Meta *meta, Db *db, bool *disowned, GError **error)
{
    g_autofree char *note = NULL;
    g_autoptr(GError) cause = NULL;
    bool read = kept_read_note(meta, db, KEPT(KEPT_DM_DISOWNED), &note, &cause);
    *disowned = note != NULL;
    return read || error_server_code(cause) == SERVER_UNKNOWN_TABLE || error_move(error, &cause);
}

bool dm_checkpoint_read(const Meta *meta, Db *db, const char *task, const char *source_id,
                        BinlogPoint *point, GError **error)
{
    g_autofree char *table = g_strconcat(task, "_syncer_checkpoint", NULL);
    if (g_utf8_strlen(table, -1) > 64)
        return true;
    g_autoptr(GError) cause = NULL;
    g_autoptr(TableDef) def = definition_read(db, &(TableName){meta->schema, table}, &cause);
    if (!def)
        return error_is(cause, ERROR_NOT_FOUND) || error_move(error, &cause);
    bool disowned = false;
    if (!is_disowned(meta, db, &disowned, error) || disowned)
        return disowned;
    g_autoptr(DbResult) row =
        db_query(db, error, "SELECT binlog_name, binlog_pos, %s FROM %t WHERE id=%q AND is_global",
                 table_def_find_column(def, "binlog_gtid") >= 0 ? "binlog_gtid" : "NULL",
                 meta->schema, table, source_id);
    if (!row || !db_result_next(row))
        return row != NULL;
    const char *name = db_result_text(row, 0);
    const char *gtids = db_result_text(row, 2);
    if (gtids && *gtids)
        point->gtids = gtid_set_parse(gtids, &cause);
    /* DM's zero set says that it knows none, not that it stands before the first. */
    if (point->gtids && gtid_set_is_empty(point->gtids))
        g_clear_pointer(&point->gtids, gtid_set_free);
    if (!cause && name && *name && binlog_pos_set_name(&point->pos, name, &cause))
        point->pos.offset = MAX(db_result_number(row, 1), BINLOG_FIRST_OFFSET);
    if (!cause)
        return true;
    g_prefix_error(&cause, "DM's checkpoint in `%s`.`%s`: ", meta->schema, table);
    return error_move(error, &cause);
}
