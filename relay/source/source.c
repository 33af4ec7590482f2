#include "relay/source/source.h"

#include "lib/base/error.h"
#include "lib/catalog/binlog_status.h"
#include "lib/db/affinity.h"
#include "lib/db/identity.h"
#include "relay/source/names.h"

enum {

    STATUS_GTID_COLUMN = 4,
};

/* Runs a SHOW statement and moves to its first row, which names a binlog file. */
static DbResult *show_binlog(Db *db, const char *sql, GError **error)
{
    g_autoptr(DbResult) result = db_query(db, error, "%s", sql);
    if (!result) {
        if (error && error_is(*error, ERROR_DB_REFUSED))
            error_set_hint(error, RELAY_HINT_PRIVILEGES);
        return NULL;
    }
    if (!db_result_next(result)) {
        error_report(error, ERROR_PRECHECK, "the source keeps no binlog");
        error_set_hint(error, "restart it with --log-bin and --binlog-format=ROW");
        return NULL;
    }
    return g_steal_pointer(&result);
}

/* Sets *gtids, if not NULL, to the text of MySQL's set. */
static bool read_status(Db *db, BinlogPos *pos, char **gtids, GError **error)
{
    g_autoptr(DbResult) status = show_binlog(db, source_status_statement(db), error);
    if (!status)
        return false;
    pos->offset = db_result_number(status, 1);
    const char *text = db_result_text(status, STATUS_GTID_COLUMN);
    if (gtids)
        *gtids = g_strdup(text ? text : "");
    return binlog_name_read(db_result_bytes(status, 0), pos->file, error);
}

/* MariaDB's status lacks the GTIDs. Asking for those of a position scans the file, so that is left
 * for when a transaction commits in between. */
static bool read_mariadb_status(Db *db, BinlogPos *pos, char **gtids, GError **error)
{
    static const char CURRENT[] = "SELECT @@global.gtid_binlog_pos";
    g_autofree char *before = db_query_text(db, CURRENT, error);
    if (!before || !read_status(db, pos, NULL, error))
        return false;
    g_autofree char *after = db_query_text(db, CURRENT, error);
    if (!after)
        return false;
    if (g_str_equal(before, after)) {
        *gtids = g_steal_pointer(&after);
        return true;
    }
    g_autoptr(DbResult) exact =
        db_query(db, error, "SELECT BINLOG_GTID_POS(%q, %u)", pos->file, pos->offset);
    if (!exact)
        return false;
    /* NULL past 4 GiB. The earlier set then claims too little, never too much. */
    const char *text = db_result_next(exact) ? db_result_text(exact, 0) : NULL;
    *gtids = g_strdup(text ? text : before);
    return true;
}

bool source_read_end(Db *db, BinlogPoint *end, GError **error)
{
    g_autofree char *gtids = NULL;
    if (!source_read_uuid(db, end->server_uuid, error) ||
        !(db_is_mariadb(db) ? read_mariadb_status : read_status)(db, &end->pos, &gtids, error))
        return false;
    end->gtids = gtid_set_parse(gtids, error);
    return end->gtids != NULL;
}

bool relay_source_end(const SourceConfig *source, Cancel *cancel, BinlogPoint *end, GError **error)
{
    g_autoptr(Db) db = db_connect(&source->from, cancel, error);
    return db && source_read_end(db, end, error);
}

GArray *source_list_files(Db *db, GError **error)
{
    g_autoptr(DbResult) list = show_binlog(db, "SHOW BINARY LOGS", error);
    if (!list)
        return NULL;
    g_autoptr(GArray) ends = ARRAY_OF(BinlogPos);
    do {
        BinlogPos end = {.offset = db_result_number(list, 1)};
        if (!binlog_name_read(db_result_bytes(list, 0), end.file, error))
            return NULL;
        g_array_append_val(ends, end);
    } while (db_result_next(list));
    return g_steal_pointer(&ends);
}

static bool list_files(Db *db, BinlogInfo *binlog, GError **error)
{
    g_autoptr(GArray) ends = source_list_files(db, error);
    if (!ends)
        return false;
    binlog->files = strings_new();
    FOR_EACH_ELEMENT (BinlogPos, end, ends)
        g_ptr_array_add(binlog->files, g_strdup(end->file));
    return true;
}

static bool has_uuid(Db *db, const void *server_uuid, bool *wanted, GError **error)
{
    char answering[SERVER_UUID_SIZE];
    if (!source_read_uuid(db, answering, error))
        return false;
    *wanted = g_str_equal(answering, server_uuid);
    return true;
}

bool source_seek(const DbConfig *config, const char *server_uuid, bool *found, Cancel *cancel,
                 GError **error)
{
    g_autoptr(Db) db = db_connect_seeking(config, has_uuid, server_uuid, found, cancel, error);
    return db && (!*found || db_affinity_adopt(config, db, error));
}

static Db *connect_preferring(const DbConfig *config, const char *server_uuid, Cancel *cancel,
                              GError **error)
{
    bool found = !server_uuid || !*server_uuid;
    g_autoptr(Db) db = db_connect(config, cancel, error);
    if (!db || (!found && !has_uuid(db, server_uuid, &found, error)))
        return NULL;
    if (found)
        return g_steal_pointer(&db);
    if (!source_seek(config, server_uuid, &found, cancel, error))
        return NULL;
    return found ? db_connect(config, cancel, error) : g_steal_pointer(&db);
}

static bool read_local_gtids(Db *db, BinlogInfo *binlog, GError **error)
{
    /* Builds without Galera lack these variables. */
    g_autoptr(DbResult) rows = db_query(db, error,
                                        "SHOW GLOBAL VARIABLES WHERE (Variable_name, Value) IN "
                                        "(('wsrep_on', 'ON'), ('wsrep_gtid_mode', 'OFF'))");
    binlog->local_gtids = rows && db_result_next(rows) && db_result_next(rows);
    return rows != NULL;
}

bool source_read_binlog_info(const SourceConfig *source, const char *preferred_uuid, Cancel *cancel,
                             BinlogInfo *binlog, GError **error)
{
    g_autoptr(Db) db = connect_preferring(&source->from, preferred_uuid, cancel, error);
    if (!db || !source_read_end(db, &binlog->end, error) || !list_files(db, binlog, error))
        return false;
    binlog->mariadb = db_is_mariadb(db);
    if (binlog->mariadb && !read_local_gtids(db, binlog, error))
        return false;
    g_autofree char *mode =
        binlog->mariadb ? g_strdup("ON") : db_query_text(db, "SELECT @@global.gtid_mode", error);
    if (!mode)
        return false;
    binlog->logs_gtids = g_str_equal(mode, "ON");
    if (binlog->logs_gtids || !source->enable_gtid)
        return true;
    error_report(error, ERROR_PRECHECK, "enable-gtid is set, but the source has gtid_mode=%s",
                 mode);
    return error_set_hint(error, "set gtid_mode=ON on the source, or enable-gtid to false");
}

void binlog_info_clear(BinlogInfo *binlog)
{
    binlog_point_clear(&binlog->end);
    g_clear_pointer(&binlog->files, g_ptr_array_unref);
}

bool source_has_file(const BinlogInfo *binlog, const char *name)
{
    return g_ptr_array_find_with_equal_func(binlog->files, name, g_str_equal, NULL);
}

bool source_check_file(const BinlogInfo *binlog, const char *name, GError **error)
{
    if (source_has_file(binlog, name))
        return true;
    const char *oldest = binlog->files->pdata[0];
    if (binlog_name_compare(name, oldest) >= 0) {
        error_report(error, ERROR_RELAY_POSITION, "the source has no binlog %s, only %s to %s",
                     name, oldest, binlog->end.pos.file);
        return error_set_hint(error, "take the name from SHOW BINARY LOGS on the source");
    }
    error_report(error, ERROR_RELAY_POSITION, "the source has purged %s; its oldest binlog is %s",
                 name, oldest);
    return error_set_hint(error, RELAY_HINT_START_OVER "; keep binlogs for longer on the source");
}

bool source_check_gtid_form(bool mariadb, const GtidSet *gtids, GError **error)
{
    g_autofree char *text = gtid_set_format(gtids);
    bool of_mariadb = !strchr(text, ':');
    return gtid_set_is_empty(gtids) || of_mariadb == mariadb ||
           error_set(error, ERROR_RELAY_POSITION, "the GTID set %s is not of a %s server", text,
                     mariadb ? "MariaDB" : "MySQL");
}

GtidSet *source_own_gtids(const GtidSet *gtids, const char *server_uuid, GError **error)
{
    g_autofree char *text = gtid_set_format(gtids);
    g_auto(GStrv) parts = g_strsplit(text, ",", -1);
    g_autoptr(GString) own = g_string_new(NULL);
    for (char **part = parts; *part; part++)
        if (g_str_has_prefix(*part, server_uuid) && !g_ascii_isalnum((*part)[strlen(server_uuid)]))
            g_string_append_printf(own, "%s%s", own->len ? "," : "", *part);
    return gtid_set_parse(own->str, error);
}

Db *source_connect(const SourceConfig *source, const char *server_uuid, Cancel *cancel,
                   GError **error)
{
    g_autoptr(Db) db = db_connect(&source->from, cancel, error);
    char answering[SERVER_UUID_SIZE];
    if (!db || !source_read_uuid(db, answering, error))
        return NULL;
    if (!g_str_equal(answering, server_uuid)) {
        error_report(error, ERROR_DB_CONNECTION, "the source has just changed from server %s to %s",
                     server_uuid, answering);
        return NULL;
    }
    return g_steal_pointer(&db);
}
