/* The reader of MySQL, MariaDB and TiDB. */
#include "checker/mysql/select.h"
#include "lib/base/error.h"
#include "lib/catalog/engine.h"
#include "lib/catalog/exact_definition.h"
#include "lib/catalog/listing.h"
#include "lib/db/bulk.h"
#include "lib/db/load.h"
#include "lib/db/quote.h"

enum {
    MAX_CONCAT_BYTES = 32 << 20,
    HASH_WORD_DIGITS = 16,
    SERVER_RESULT_TOO_LARGE = 1301,
};

typedef struct {
    Reader reader;
    const char *zone; /* the session's; NULL for UTC */
} MysqlReader;

static bool enter_zone(Reader *reader, const TablePart *part, GError **error)
{
    MysqlReader *mysql = (MysqlReader *)reader;
    if (g_strcmp0(mysql->zone, part->zone) == 0)
        return true;
    mysql->zone = part->zone;
    return db_exec(reader->db, error, "SET time_zone=%q", part->zone ? part->zone : "+00:00");
}

static bool list_tables(Reader *reader, GArray *tables, GError **error)
{
    g_autoptr(GPtrArray) listed = server_list(reader->db, LIST_TABLES | LIST_DETAILS, NULL, error);
    FOR_EACH (const ServerObject, object, listed) {
        ListedTable table = {.estimated_rows = object->rows,
                             .estimated_row_bytes = object->row_bytes,
                             .is_sequence = object->is_sequence,
                             .hollow = !engine_holds_rows(object->engine)};
        table_name_set(&table.name, object->name.schema, object->name.table);
        g_array_append_val(tables, table);
    }
    return listed != NULL;
}

static bool describe(Reader *reader, TableName *name, TableShape *shape, GError **error)
{
    shape->server = *db_server(reader->db);
    shape->def = exact_definition_read(reader->db, name, LABELS_AS_SHOWN, error);
    g_autoptr(DbResult) rows = shape->def ? db_query(reader->db, error, "SHOW FULL COLUMNS FROM %t",
                                                     name->schema, name->table)
                                          : NULL;
    if (!rows)
        return false;
    shape->types = strings_new();
    for (guint i = 0; i < shape->def->columns->len && db_result_next(rows); i++) {
        ColumnDef *column = shape->def->columns->pdata[i];
        if (!g_str_equal(column->name, db_result_text(rows, 0)))
            break;
        g_ptr_array_add(shape->types, g_utf8_make_valid(db_result_text(rows, 1), -1));
        if (column->charset) {
            const char *collation = db_result_text(rows, 2);
            g_free(column->collation);
            column->collation = g_strdup(collation ? collation : "binary");
        }
    }
    if (shape->types->len == shape->def->columns->len)
        return true;
    error_report(error, ERROR_SCHEMA_MISMATCH, "the server shows only some of its columns");
    return error_set_hint(error, "grant SELECT on the whole table; or, if it was being altered, "
                                 "check again");
}

static bool cut(Reader *reader, const TablePart *part, const KeyRange *range, uint64_t rows,
                char **bound, GError **error)
{
    return enter_zone(reader, part, error) &&
           range_key_find_bound(part->range_key, reader->db, &part->name, range, part->condition,
                                rows, bound, error);
}

static void append_from(GString *sql, const CheckTable *table, const TablePart *part,
                        const Selection *selection)
{
    range_key_append_from(sql, selection->range ? part->range_key : NULL, &part->name,
                          selection->range);
    dialect_append_filter(sql, table, part, selection);
}

static bool digest_range(Reader *reader, const CheckTable *table, const TablePart *part,
                         const KeyRange *range, DigestKind kind, Digest *digest, GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    mysql_select_digest(sql, table, part, kind);
    append_from(sql, table, part, &(Selection){.range = range});
    g_autoptr(DbResult) row =
        enter_zone(reader, part, error) ? db_query(reader->db, error, "%s", sql->str) : NULL;
    if (!row || !db_result_next(row))
        return row && error_set(error, ERROR_DB_REFUSED, "the server gave no digest");
    Slice hash = db_result_bytes(row, 1);
    *digest = (Digest){.rows = db_result_number(row, 0)};
    digest->incomplete = db_warning_count(reader->db) > 0 || (digest->rows > 0 && !hash.data);
    for (size_t i = 0; hash.data && i < hash.size; i++) { /* a sum wraps around */
        uint64_t *word = &digest->hash[kind == DIGEST_ORDERED && i >= HASH_WORD_DIGITS];
        *word = *word * (kind == DIGEST_ORDERED ? 16 : 10) +
                (uint64_t)g_ascii_xdigit_value((char)hash.data[i]);
    }
    return true;
}

/* An expression whose result is too long gives NULL and a warning. */
static bool check_nothing_lost(Reader *reader, GError **error)
{
    g_autoptr(DbResult) rows = db_query(reader->db, error, "SHOW WARNINGS");
    while (rows && db_result_next(rows)) {
        if (db_result_number(rows, 1) == SERVER_RESULT_TOO_LARGE) {
            error_report(error, ERROR_DB_REFUSED, "%s", db_result_text(rows, 2));
            return error_set_hint(error, "raise max_allowed_packet on that server");
        }
    }
    return rows != NULL;
}

static bool stream_rows(Reader *reader, const GString *sql, WireVisit *visit, void *data,
                        GError **error)
{
    g_autoptr(DbStream) stream = db_stream_open(reader->db, slice_of(sql->str, sql->len), error);
    for (const Slice *wire; stream && db_stream_next(stream, &wire, error);)
        if (!wire || !visit(data, wire, error))
            return !wire;
    return false;
}

static bool read_rows(Reader *reader, const CheckTable *table, const TablePart *part,
                      const Selection *selection, WireVisit *visit, void *data, GError **error)
{
    g_autoptr(GString) sql = g_string_new("SELECT ");
    bool converts = false;
    for (unsigned i = 0; i < selection_width(selection, table); i++) {
        Field field = field_of(table, part, i);
        mysql_select_value(g_string_append(sql, i > 0 ? "," : ""), &field);
        converts |= field.from->expression || field.column->typed ||
                    (field.def && field.def->charset && field_is_utf8(&field));
    }
    for (unsigned i = 0; i < table->column_count; i++)
        if (selection_weighs(selection, table, part, i))
            sql_append(sql, ",LENGTH(%n)", part->columns[i].def->name);
    append_from(sql, table, part, selection);
    return enter_zone(reader, part, error) && stream_rows(reader, sql, visit, data, error) &&
           (!converts || check_nothing_lost(reader, error));
}

static bool snapshot(Reader *reader, bool open, GError **error)
{
    return db_exec(reader->db, error,
                   open ? "START TRANSACTION WITH CONSISTENT SNAPSHOT" : "COMMIT");
}

static bool read_load(Reader *reader, unsigned harmless, unsigned *running, GError **error)
{
    return db_load_read(reader->db, harmless, running, error);
}

/* InnoDB notes the second of a table's last commit. It has none for a table that was not written
 * since it was opened. */
static bool read_idle(Reader *reader, const TablePart *part, int64_t *idle_ms, GError **error)
{
    *idle_ms = 0;
    if (!db_can(reader->db, CACHES_TABLE_STATISTICS))
        return true;
    ((MysqlReader *)reader)->zone = NULL; /* where no hour comes twice */
    g_autoptr(DbResult) row =
        db_exec(reader->db, error, "SET information_schema_stats_expiry=0, time_zone='+00:00'")
            ? db_query(
                  reader->db, error,
                  "SELECT GREATEST(TIMESTAMPDIFF(SECOND,GREATEST(create_time,IFNULL(update_time,"
                  "create_time)),NOW())-1,0) FROM information_schema.tables WHERE "
                  "table_schema=%q AND table_name=%q AND engine='InnoDB' AND create_options NOT "
                  "LIKE '%%partitioned%%'",
                  part->name.schema, part->name.table)
            : NULL;
    if (row && db_result_next(row))
        *idle_ms = (int64_t)db_result_number(row, 0) * 1000;
    return row != NULL;
}

static void close_reader(Reader *reader)
{
    db_close(reader->db);
    g_free(reader);
}

static const ReaderOps OPS = {
    list_tables, describe,  cut,       digest_range, read_rows,
    snapshot,    read_load, read_idle, close_reader,
};

Reader *mysql_reader_open(const CheckServer *server, Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = db_connect(server->config, cancel, error);
    /* A throttled stream keeps the server waiting. TiDB refuses READ ONLY. */
    if (!db || !db_exec(db, error,
                        "SET character_set_results=binary, sql_mode='ALLOW_INVALID_DATES', "
                        "sql_quote_show_create=1, group_concat_max_len=%u, net_write_timeout=3600; "
                        "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ%s",
                        (uint64_t)MAX_CONCAT_BYTES,
                        db_can(db, HAS_READ_ONLY_SESSIONS) ? ", READ ONLY" : ""))
        return NULL;
    MysqlReader *mysql = g_new0(MysqlReader, 1);
    mysql->reader.ops = &OPS;
    mysql->reader.folds_names = db_server(db)->lower_case_table_names != 0;
    mysql->reader.db = g_steal_pointer(&db);
    return &mysql->reader;
}
