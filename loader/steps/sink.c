#include "loader/steps/sink.h"

#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/db/bulk.h"
#include "lib/db/quote.h"
#include "meta/records/intent.h"
#include "meta/schema/connection_lock.h"
#include "target/ddl/table_sql.h"
#include "target/load/digest_check.h"
#include "target/load/target_format.h"
#include "target/row/duplicate_key.h"
#include "target/row/literal.h"
#include "target/row/row_sql.h"

enum {
    DEFAULT_PACKET_BYTES = 1024 * 1024,
    INSERT_BYTES = 64 * 1024, /* the server works through a longer one outside its caches */
    LENIENT_WARNINGS = 500,   /* a statement's must all fit in the server's list */
};

typedef enum {
    WAY_LOAD,
    WAY_INSERT,
    WAY_LENIENT, /* for what a lax session stored: ENUM's error value, and generated values */
    WAY_COUNT,
} Way;

struct Sink {
    Db *db;
    Fence fence;
    bool loads_data;
    size_t packet_bytes;
    TargetFormat *target;
    const RowFormat *given;  /* to sink_add in this transaction; NULL before its first row */
    const RowFormat *format; /* given, for the table as it is now */
    GString *pending[WAY_COUNT];
    size_t insert_start; /* of the last statement in pending[WAY_INSERT] */
    GString *row;
    GeneratedCheck *generated; /* the rows of format that are yet to be compared */
    const TableName *counted;  /* from sink_count_ahead, as is the next */
    CopyChunk sent;
    uint64_t pending_rows[WAY_COUNT];
    unsigned enum_errors;
    unsigned remarks[WAY_COUNT]; /* the most that what is pending can raise */
    unsigned warning_room;       /* past this many, the server does not list them */
};

static bool probe_load_data(Sink *sink, GError **error)
{
    if (!db_can(sink->db, LOADS_DATA_IN_TRANSACTION))
        return true;
    TableName probed = {(char *)meta_schema_name(sink->fence.meta), META_PROBE_TABLE};
    g_autofree char *sql = target_sql_load_nothing(&probed);
    g_autoptr(GError) cause = NULL;
    sink->loads_data = db_load(sink->db, slice_of_string(sql), slice_of_string(""), &cause);
    return sink->loads_data || error_is(cause, ERROR_DB_REFUSED) || error_move(error, &cause);
}

Sink *sink_open(const SyncerOptions *subtask, Fence fence, Cancel *cancel, GError **error)
{
    g_autoptr(Sink) sink = g_new0(Sink, 1);
    *sink = (Sink){.fence = fence, .row = g_string_new(NULL), .generated = generated_check_new()};
    for (Way way = 0; way < WAY_COUNT; way++)
        sink->pending[way] = g_string_new(NULL);
    DbConfig config = *subtask->target;
    config.loads_data = true;
    sink->db = fence_connect(&fence, meta_connect, &config, cancel, error);
    if (!sink->db || !connection_lock_take(fence.meta, sink->db, (int)fence.lane, error) ||
        !db_exec(sink->db, error, "SET foreign_key_checks=0") ||
        !write_warnings_prepare(sink->db, &sink->warning_room, error) ||
        !probe_load_data(sink, error) ||
        !db_exec(sink->db, error, "%s", db_reading_sql(sink->db, DB_READS_BYTES)))
        return NULL;
    sink->target = target_format_new(sink->db, subtask->task->timezone);
    uint64_t packet_bytes = subtask->instance->copy.statement_bytes;
    sink->packet_bytes = MIN(packet_bytes ? packet_bytes : DEFAULT_PACKET_BYTES,
                             db_server(sink->db)->max_allowed_packet / 2);
    return g_steal_pointer(&sink);
}

void sink_free(Sink *sink)
{
    target_format_free(sink->target);
    db_close(sink->db);
    for (Way way = 0; way < WAY_COUNT; way++)
        g_string_free(sink->pending[way], true);
    g_string_free(sink->row, true);
    generated_check_free(sink->generated);
    g_free(sink);
}

bool sink_loads_data(const Sink *sink)
{
    return sink->loads_data;
}

void sink_count_ahead(Sink *sink, const TableName *name, const CopyChunk *chunk)
{
    sink->counted = name;
    sink->sent = chunk ? *chunk : (CopyChunk){0};
}

bool sink_begin(Sink *sink, GError **error)
{
    g_auto(Script) script;
    script_init(&script, sink->db);
    return fence_begin(&sink->fence, &script, PROGRESS_UNCHANGED, error) &&
           script_flush(&script, error);
}

/* lists has the replies of writes, each followed by its list of warnings. */
static bool judge_warnings(const Sink *sink, const GArray *lists, unsigned enum_errors,
                           GError **error)
{
    const Binding *binding = row_format_binding(sink->format);
    Write write = {.def = binding->target->def, .binding = binding, .enum_errors = enum_errors};
    for (guint i = 0; i + 1 < lists->len; i += 2) {
        const DbReply *reply = &g_array_index(lists, DbReply, i);
        if (!write_warnings_judge(&write, reply, reply + 1, error))
            return false;
    }
    return true;
}

static void end_insert(const Sink *sink, GString *sql)
{
    sql_append(sql, "%s;" WARNINGS_SQL, row_format_statements(sink->format)->insert_tail);
}

static bool send_inserts(Sink *sink, GString *sql, unsigned enum_errors, GError **error)
{
    end_insert(sink, sql);
    g_autoptr(GArray) replies = db_replies_new();
    return db_run_for_replies(sink->db, slice_of(sql->str, sql->len), replies, error) &&
           judge_warnings(sink, replies, enum_errors, error);
}

static bool send_lines(Sink *sink, const GString *lines, GError **error)
{
    if (!db_load(sink->db, slice_of_string(row_format_statements(sink->format)->load),
                 slice_of(lines->str, lines->len), error))
        return false;
    DbReply reply = {.warnings = db_warning_count(sink->db)};
    g_autoptr(GArray) replies = db_replies_new();
    g_array_append_val(replies, reply);
    return reply.warnings == 0 ||
           (db_run_for_replies(sink->db, slice_of_string(WARNINGS_SQL), replies, error) &&
            judge_warnings(sink, replies, 0, error));
}

/* Even a lenient session refuses a NULL that is generated for a NOT NULL column by a lone row of
 * VALUES. */
static void respell_as_select(const Sink *sink, GString *sql)
{
    size_t start = strlen(row_format_statements(sink->format)->insert_head) - strlen("VALUES ");
    g_string_overwrite(sql, start, "SELECT  "); /* in place of "VALUES (" */
    g_string_append(g_string_truncate(sql, sql->len - 1), " FROM DUAL");
}

static bool send_rows(Sink *sink, Way way, GError **error)
{
    GString *text = sink->pending[way];
    if (way == WAY_LOAD)
        return send_lines(sink, text, error);
    if (way == WAY_INSERT)
        return send_inserts(sink, text, 0, error);
    if (sink->pending_rows[way] == 1 && row_format_binding(sink->format)->generates_not_null &&
        !g_str_has_suffix(text->str, "()"))
        respell_as_select(sink, text);
    unsigned expected = sink->enum_errors;
    sink->enum_errors = 0;
    return db_exec(sink->db, error, "SET sql_mode=%q", ROW_SQL_MODE_LENIENT) &&
           send_inserts(sink, text, expected, error) &&
           db_exec(sink->db, error, "SET sql_mode=%q", ROW_SQL_MODE);
}

/* Enters the binding's time zone, or leaves it. */
static bool set_zone(const Sink *sink, bool enters, GError **error)
{
    int offset = row_format_binding(sink->format)->utc_offset;
    g_autofree char *sql = offset ? literal_zone_sql(enters ? offset : 0) : NULL;
    return !sql || db_exec(sink->db, error, "%s", sql);
}

static bool send_in_zone(Sink *sink, Way way, GError **error)
{
    return set_zone(sink, true, error) && send_rows(sink, way, error) &&
           set_zone(sink, false, error);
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

static bool commit(Sink *sink, GError **error)
{
    fault_point("copy-before-commit");
    if (!fence_commit(&sink->fence, sink->db, error))
        return false;
    fault_point("copy-after-commit");
    return true;
}

static bool count_ahead(Sink *sink, uint64_t rows, GError **error)
{
    if (!sink->counted)
        return true;
    g_autoptr(MetaWrites) writes = meta_writes_new();
    ledger_write_cut_short(sink->fence.meta, sink->counted, &sink->sent, rows, writes);
    intent_announce_rows(sink->fence.meta, sink->fence.lane,
                         &row_format_binding(sink->format)->target->stored_name, writes);
    sink->sent.rows += rows;
    return sink_begin(sink, error) && meta_writes_run(writes, sink->db, error) &&
           commit(sink, error);
}

static bool flush_way(Sink *sink, Way way, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (sink->pending[way]->len == 0 ||
        (count_ahead(sink, sink->pending_rows[way], &cause) && send_in_zone(sink, way, &cause))) {
        reset(sink, &sink->pending[way]);
        sink->remarks[way] = 0;
        sink->pending_rows[way] = 0;
        return true;
    }
    if (error_is(cause, ERROR_VALUE_LOSS))
        cause->code = ERROR_COPY;
    g_autofree char *collation =
        duplicate_key_advise_on_collation(row_format_binding(sink->format), cause);
    if (collation)
        error_set_hint(&cause, "%s. If the target had that very row before the copy, remove it",
                       collation);
    else if (duplicate_key_is_cause(cause))
        error_set_hint(
            &cause,
            "the target has that key already: remove its row, or give one of the two another key. "
            "The loader's on-duplicate-logical (replace or ignore) keeps only one of them, so set "
            "it only if they are the same row");
    else if (!error_is_transient(cause) && !*error_hint(cause))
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
    sink->pending_rows[way]++;
    GString *sql = sink->pending[way];
    bool opens = sql->len == 0 || (way == WAY_INSERT && !sink->counted &&
                                   sql->len - sink->insert_start >= INSERT_BYTES);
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

static bool send_pending(Sink *sink, GError **error)
{
    for (Way way = 0; way < WAY_COUNT; way++)
        if (!flush_way(sink, way, error))
            return false;
    return true;
}

bool sink_flush(Sink *sink, GError **error)
{
    if (!send_pending(sink, error))
        return false;
    g_autoptr(GError) cause = NULL;
    if (generated_check_is_empty(sink->generated) ||
        (set_zone(sink, true, &cause) &&
         generated_check_run(sink->generated, sink->format, sink->db, &cause) &&
         set_zone(sink, false, &cause)))
        return true;
    if (error_is(cause, ERROR_VALUE_LOSS)) {
        cause->code = ERROR_COPY;
        g_autofree char *advice = g_strdup(error_hint(cause));
        error_set_hint(&cause, "%s\nThen resume-task.", advice);
    }
    return error_move(error, &cause);
}

bool sink_open_table(Sink *sink, const RowFormat *given, GError **error)
{
    if (sink->given != given)
        sink->format = target_format_update(sink->target, given, error);
    sink->given = given;
    return sink->format != NULL;
}

static bool add_line(Sink *sink, const Slice *row, GError **error)
{
    const RowFormat *format = sink->format;
    unsigned remarks = row_format_binding(format)->generates ? row_format_remarks(format) : 0;
    sink->remarks[WAY_LOAD] += remarks;
    if (!row_format_append_line(format, row, sink->pending[WAY_LOAD], error))
        return false;
    return (sink->pending[WAY_LOAD]->len < sink->packet_bytes &&
            sink->remarks[WAY_LOAD] + remarks <= sink->warning_room / 2) ||
           flush_way(sink, WAY_LOAD, error);
}

static bool add_row(Sink *sink, const Slice *row, GError **error)
{
    const RowFormat *format = sink->format;
    unsigned enum_errors = row_format_enum_errors(format, row);
    if (enum_errors == 0 && sink->loads_data && !sink->counted &&
        row_format_statements(format)->load && row_format_fits_line(format, row))
        return add_line(sink, row, error);
    if (enum_errors == 0 && !row_format_binding(format)->generates)
        return add_values(sink, WAY_INSERT, row, error);
    if (!add_values(sink, WAY_LENIENT, row, error))
        return false;
    sink->enum_errors += enum_errors;
    return sink->enum_errors < LENIENT_WARNINGS || flush_way(sink, WAY_LENIENT, error);
}

bool sink_add(Sink *sink, const RowFormat *given, const Slice *row, GError **error)
{
    if (!sink_open_table(sink, given, error) || !add_row(sink, row, error))
        return false;
    return !row_format_binding(sink->format)->compares ||
           (generated_check_add(sink->generated, sink->format, row, error) &&
            (!generated_check_is_full(sink->generated) || sink_flush(sink, error)));
}

bool sink_commit_piece(Sink *sink, const MetaWrites *writes, GError **error)
{
    if (!send_pending(sink, error) ||
        (sink->given && !target_format_confirm(sink->target, error)) ||
        !meta_writes_run(writes, sink->db, error))
        return false;
    sink->given = NULL;
    return commit(sink, error);
}

bool sink_commit(Sink *sink, const MetaWrites *writes, GError **error)
{
    return sink_flush(sink, error) && sink_commit_piece(sink, writes, error);
}
