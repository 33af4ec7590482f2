#include "loader/sink.h"

#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/db/bulk.h"
#include "lib/db/quote.h"
#include "lib/table/row_sql.h"

enum {
    DEFAULT_PACKET_BYTES = 1024 * 1024,
    INSERT_BYTES = 64 * 1024, /* the server works through a longer one outside its caches */
    LENIENT_WARNINGS = 500,   /* a statement's must all fit in the server's list */
    SERVER_DUPLICATE = 1062,
    SERVER_DEPRECATED = 1287,
    SERVER_DEPRECATED_TOO = 1681,
};

typedef enum {
    WAY_LOAD,
    WAY_INSERT,
    WAY_LENIENT, /* for ENUM's error value, each of which raises one warning */
    WAY_COUNT,
} Way;

struct Sink {
    Db *db;
    Fence fence;
    bool loads_data;
    size_t packet_bytes;
    const RowFormat *format;
    GString *pending[WAY_COUNT];
    size_t insert_start; /* of the last statement in pending[WAY_INSERT] */
    GString *row;
    unsigned enum_errors;
    unsigned remarks[WAY_COUNT]; /* the most that what is pending can raise */
    unsigned warning_room;       /* past this many, the server neither lists nor counts them */
};

/* Before 7.6, TiDB's LOAD DATA commits the transaction that it is in. */
static bool probe_load_data(Sink *sink, GError **error)
{
    if (db_server(sink->db)->flavor == DB_TIDB)
        return true;
    g_autofree char *sql =
        sql_format("LOAD DATA LOCAL INFILE 'nothing' INTO TABLE %s", sink->fence.meta->chunk);
    g_autoptr(GError) cause = NULL;
    sink->loads_data = db_load(sink->db, slice_of_string(sql), slice_of_string(""), &cause);
    return sink->loads_data || error_is(cause, ERROR_DB_REFUSED) || error_move(error, &cause);
}

/* MySQL 8 wants a privilege for this, and an account without it keeps the shorter list. */
static bool widen_warning_list(Sink *sink, GError **error)
{
    db_exec(sink->db, NULL, "SET max_error_count=65535");
    g_autoptr(DbResult) row = db_query(sink->db, error, "SELECT @@max_error_count");
    if (row && db_result_next(row))
        sink->warning_room = (unsigned)db_result_number(row, 0);
    return row != NULL;
}

Sink *sink_open(const TaskConfig *task, Fence fence, uint64_t packet_bytes, Cancel *cancel,
                GError **error)
{
    g_autoptr(Sink) sink = g_new0(Sink, 1);
    *sink = (Sink){.fence = fence, .row = g_string_new(NULL)};
    for (Way way = 0; way < WAY_COUNT; way++)
        sink->pending[way] = g_string_new(NULL);
    DbConfig config = task->target;
    config.loads_data = true;
    sink->db = fence_connect(&fence, meta_connect, &config, cancel, error);
    if (!sink->db || !meta_take_seat(fence.meta, sink->db, (int)fence.lane, error) ||
        !db_exec(sink->db, error, "SET foreign_key_checks=0") || !widen_warning_list(sink, error) ||
        !probe_load_data(sink, error) ||
        !db_exec(sink->db, error, "%s", db_reading_sql(sink->db, DB_READS_BYTES)))
        return NULL;
    sink->packet_bytes = MIN(packet_bytes ? packet_bytes : DEFAULT_PACKET_BYTES,
                             db_server(sink->db)->max_allowed_packet / 2);
    return g_steal_pointer(&sink);
}

void sink_free(Sink *sink)
{
    db_close(sink->db);
    for (Way way = 0; way < WAY_COUNT; way++)
        g_string_free(sink->pending[way], true);
    g_string_free(sink->row, true);
    g_free(sink);
}

bool sink_loads_data(const Sink *sink)
{
    return sink->loads_data;
}

bool sink_begin(Sink *sink, GError **error)
{
    g_auto(Script) script;
    script_init(&script, sink->db);
    return fence_begin(&sink->fence, &script, PROGRESS_UNCHANGED, error) &&
           script_flush(&script, error);
}

/* A warning is a row that was passed over or a value that was changed, but for the remarks on the
 * names of old character sets. */
static bool judge_warnings(const Sink *sink, DbResult *rows, unsigned expected, GError **error)
{
    unsigned listed = 0;
    unsigned count = 0;
    unsigned code = 0;
    const char *text = "fewer warnings than values of ENUM's error member";
    for (; count <= expected && db_result_next(rows); listed++) {
        unsigned number = (unsigned)db_result_number(rows, 1);
        if (number == SERVER_DEPRECATED || number == SERVER_DEPRECATED_TOO)
            continue;
        count++;
        code = number;
        text = db_result_text(rows, 2);
    }
    if (count <= expected && listed >= sink->warning_room) {
        error_report(error, ERROR_COPY,
                     "the target's list of warnings is full, so a changed row could go unseen");
        return error_set_hint(
            error,
            "raise max_error_count on the target, or grant SESSION_VARIABLES_ADMIN to its account");
    }
    if (count == expected)
        return true;
    error_report(error, ERROR_COPY, "the target does not store a row as it is: Warning %u: %s",
                 code, text);
    error_set_server_code(error, code);
    return false;
}

/* Of the last statement. */
static bool check_warnings(Sink *sink, unsigned expected, GError **error)
{
    if (db_warning_count(sink->db) == expected && expected < sink->warning_room)
        return true;
    g_autoptr(DbResult) rows = db_query(sink->db, error, "SHOW WARNINGS");
    return rows && judge_warnings(sink, rows, expected, error);
}

/* The next statement of the packet would wipe this one's warnings. */
static void end_insert(const Sink *sink, GString *sql)
{
    sql_append(sql, "%s;SHOW WARNINGS", row_format_statements(sink->format)->insert_tail);
}

static bool send_inserts(Sink *sink, GString *sql, GError **error)
{
    end_insert(sink, sql);
    g_autoptr(GPtrArray) lists = db_run_queries(sink->db, slice_of(sql->str, sql->len), error);
    for (guint i = 0; lists && i < lists->len; i++)
        if (!judge_warnings(sink, g_ptr_array_index(lists, i), 0, error))
            return false;
    return lists != NULL;
}

static bool send_rows(Sink *sink, Way way, GError **error)
{
    const RowStatements *statements = row_format_statements(sink->format);
    GString *text = sink->pending[way];
    if (way == WAY_LOAD)
        return db_load(sink->db, slice_of_string(statements->load), slice_of(text->str, text->len),
                       error) &&
               check_warnings(sink, 0, error);
    if (way == WAY_INSERT)
        return send_inserts(sink, text, error);
    g_string_append(text, statements->insert_tail);
    unsigned expected = sink->enum_errors;
    sink->enum_errors = 0;
    return db_exec(sink->db, error, "SET sql_mode=%q", ROW_SQL_MODE_LENIENT) &&
           db_run(sink->db, slice_of(text->str, text->len), NULL, error) &&
           check_warnings(sink, expected, error) &&
           db_exec(sink->db, error, "SET sql_mode=%q", ROW_SQL_MODE);
}

/* One huge row must not keep its memory for the rest of the copy. */
static void reset(const Sink *sink, GString **text)
{
    if ((*text)->allocated_len > 4 * MAX(sink->packet_bytes, DEFAULT_PACKET_BYTES)) {
        g_string_free(*text, true);
        *text = g_string_new(NULL);
    }
    g_string_truncate(*text, 0);
}

static bool flush_way(Sink *sink, Way way, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (sink->pending[way]->len == 0 || send_rows(sink, way, &cause)) {
        reset(sink, &sink->pending[way]);
        sink->remarks[way] = 0;
        return true;
    }
    if (error_server_code(cause) == SERVER_DUPLICATE)
        error_set_hint(&cause,
                       "the target has that key already: remove its row, or set the loader's "
                       "on-duplicate-logical to replace or ignore");
    else if (!error_is_passing(cause) && !*error_hint(cause))
        error_set_hint(&cause, "make the target's table fit the row, then resume-task");
    g_prefix_error(&cause, "target: ");
    return error_move(error, &cause);
}

static bool add_values(Sink *sink, Way way, const Slice *row, GError **error)
{
    if (!row_format_append_values(sink->format, row, sink->row, error))
        return false;
    /* A large row goes alone, as it may need the whole packet. Remarks must leave room for real
     * warnings. */
    unsigned remarks = row_format_remarks(sink->format);
    bool fits = sink->pending[way]->len + sink->row->len <= sink->packet_bytes &&
                sink->remarks[way] + remarks <= sink->warning_room / 2;
    if (!fits && !flush_way(sink, way, error))
        return false;
    sink->remarks[way] += remarks;
    GString *sql = sink->pending[way];
    bool opens =
        sql->len == 0 || (way == WAY_INSERT && sql->len - sink->insert_start >= INSERT_BYTES);
    if (opens && sql->len > 0) {
        end_insert(sink, sql);
        g_string_append_c(sql, ';');
    }
    if (opens && way == WAY_INSERT)
        sink->insert_start = sql->len;
    g_string_append(sql, opens ? row_format_statements(sink->format)->insert_head : ",");
    g_string_append_len(sql, sink->row->str, (gssize)sink->row->len);
    reset(sink, &sink->row);
    return true;
}

bool sink_add(Sink *sink, const RowFormat *format, const Slice *row, GError **error)
{
    sink->format = format;
    unsigned enum_errors = row_format_enum_errors(format, row);
    if (enum_errors > 0) {
        if (!add_values(sink, WAY_LENIENT, row, error))
            return false;
        sink->enum_errors += enum_errors;
        return sink->enum_errors < LENIENT_WARNINGS || flush_way(sink, WAY_LENIENT, error);
    }
    if (!sink->loads_data || !row_format_statements(format)->load ||
        !row_format_fits_line(format, row))
        return add_values(sink, WAY_INSERT, row, error);
    return row_format_append_line(format, row, sink->pending[WAY_LOAD], error) &&
           (sink->pending[WAY_LOAD]->len < sink->packet_bytes || flush_way(sink, WAY_LOAD, error));
}

bool sink_flush(Sink *sink, GError **error)
{
    for (Way way = 0; way < WAY_COUNT; way++)
        if (!flush_way(sink, way, error))
            return false;
    return true;
}

bool sink_commit(Sink *sink, const char *sql, GError **error)
{
    if (!sink_flush(sink, error) || (sql && !db_exec(sink->db, error, "%s", sql)))
        return false;
    fault_point("copy-before-commit");
    if (!fence_commit(&sink->fence, sink->db, error))
        return false;
    fault_point("copy-after-commit");
    return true;
}
