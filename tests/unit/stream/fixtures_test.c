/* The stream on the binlogs that real servers wrote, with no server. What is expected is what those
 * servers said about the files. */
#include "tests/unit/binlog/support.h"
#include "tests/unit/relay/support.h"

#include "lib/base/log.h"
#include "stream/events/history.h"
#include "stream/events/query.h"
#include "stream/events/table_maps.h"
#include "stream/events/transaction_reader.h"
#include "stream/schema/schema_tracker.h"

#define FILE_NAME "bin.000001"

/* A relay that holds one fixture, and a reader at its start. */
typedef struct {
    Fixture *fixture;
    Site *site;
    GArray *boundaries; /* uint64_t */
    BinlogPoint start;
    RelayReader *relay;
    TransactionReader *reader;
    TableMaps *maps;
} Stream;

static void stream_clear(Stream *stream)
{
    table_maps_free(stream->maps);
    transaction_reader_free(stream->reader);
    relay_reader_close(stream->relay);
    binlog_point_clear(&stream->start);
    g_array_unref(stream->boundaries);
    site_free(stream->site);
    fixture_free(stream->fixture);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stream, stream_clear)

static uint64_t boundary_from_end(const Stream *stream, unsigned back)
{
    return g_array_index(stream->boundaries, uint64_t, stream->boundaries->len - 1 - back);
}

static Stream stream_open(const char *name)
{
    Stream stream = {.fixture = fixture_load(name),
                     .site = site_new(),
                     .boundaries = g_array_new(false, false, sizeof(uint64_t)),
                     .maps = table_maps_new(NULL)};
    for (char **line = stream.fixture->expected; *line; line++) {
        if (!g_str_has_prefix(*line, "boundary "))
            continue;
        uint64_t offset = g_ascii_strtoull(strchr(*line, ' '), NULL, 10);
        g_array_append_val(stream.boundaries, offset);
    }
    g_autofree char *gtids = g_strchomp(fixture_expected(stream.fixture, "gtids"));
    g_autofree char *meta =
        g_strdup_printf("binlog-name = \"" FILE_NAME "\"\nbinlog-pos = %" G_GUINT64_FORMAT "\n"
                        "binlog-gtid = \"%s\"\nanchor-pos = %" G_GUINT64_FORMAT "\n"
                        "link = \"gap\"\nformat-version = 1\n",
                        boundary_from_end(&stream, 0), gtids, boundary_from_end(&stream, 1));
    site_add_dir(stream.site, SERVER_A ".000001");
    site_write(stream.site, FILE_NAME, stream.fixture->bytes, boundary_from_end(&stream, 0));
    site_write(stream.site, "relay.meta", meta, strlen(meta));
    site_open(stream.site);

    g_autoptr(GError) error = NULL;
    g_auto(BinlogPoint) first = {
        .pos = {.file = FILE_NAME, .suffix = 1, .offset = BINLOG_FIRST_OFFSET},
        .server_uuid = SERVER_A,
        .gtids = gtid_set_parse("", NULL)};
    stream.relay = relay_reader_open(stream.site->relay, &first, NULL, &error);
    if (!stream.relay)
        fail_msg("%s: %s", name, error->message);
    binlog_point_copy(&stream.start, relay_reader_start(stream.relay));
    stream.reader = transaction_reader_new(stream.relay);
    return stream;
}

static const Transaction *next_transaction(const Stream *stream)
{
    const Transaction *transaction = NULL;
    assert_true(transaction_reader_begin(stream->reader, &transaction, NULL));
    table_maps_begin_transaction(stream->maps);
    return transaction;
}

static const Event *next_event(const Stream *stream)
{
    const PlacedEvent *placed = NULL;
    assert_true(transaction_reader_next(stream->reader, &placed, NULL));
    return placed ? &placed->event : NULL;
}

static void transactions_end_where_the_server_said(G_GNUC_UNUSED void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FIXTURE_NAMES); i++) {
        g_auto(Stream) stream = stream_open(FIXTURE_NAMES[i]);
        g_auto(BinlogPoint) point = {0};
        binlog_point_copy(&point, &stream.start);
        guint count = 0;
        for (const Transaction *transaction; (transaction = next_transaction(&stream));) {
            transaction_reader_advance(stream.reader, &point);
            if (transaction->is_marker)
                continue;
            assert_true(count < stream.boundaries->len);
            assert_int_equal(point.pos.offset, g_array_index(stream.boundaries, uint64_t, count++));
        }
        assert_int_equal(count, stream.boundaries->len);
        g_autofree char *text = g_strchomp(fixture_expected(stream.fixture, "gtids"));
        g_autoptr(GtidSet) gtids = gtid_set_parse(text, NULL);
        assert_true(gtid_set_covers(point.gtids, gtids) && gtid_set_covers(gtids, point.gtids));
    }
}

/* Appends "TABLE +", "TABLE -" or "TABLE -+" for each row of the transaction. */
static void append_changes(const Stream *stream, GString *changes)
{
    static const char *const SIGNS[] = {
        [ROW_INSERT] = "+", [ROW_UPDATE] = "-+", [ROW_DELETE] = "-"};
    for (const Event *event; (event = next_event(stream));) {
        if (event->type == EVENT_TABLE_MAP)
            assert_non_null(table_maps_read(stream->maps, event, NULL));
        if (!event_is_rows(event))
            continue;
        RowsEvent rows;
        const MappedTable *table = table_maps_open_rows(stream->maps, event, &rows, NULL);
        assert_non_null(table);
        g_autofree Cell *before = g_new0(Cell, table->map->column_count);
        g_autofree Cell *after = g_new0(Cell, table->map->column_count);
        while (rows_remain(&rows) && rows_next(&rows, table->map, before, after, NULL))
            g_string_append_printf(changes, "%s %s\n", table->name.table, SIGNS[rows.kind]);
    }
}

static char *expected_changes(const Fixture *fixture)
{
    GString *changes = g_string_new(NULL);
    for (char **line = fixture->expected; *line; line++) {
        g_auto(GStrv) words = g_strsplit(*line, " ", 3);
        if (g_strcmp0(words[0], "row") != 0 || g_str_equal(words[2], "refused"))
            continue;
        const char *images = words[2] + strspn(words[2], "unchecked ");
        g_string_append_printf(changes, "%s %c%s\n", words[1], images[0],
                               images[0] == '-' && strstr(images, " +") ? "+" : "");
    }
    return g_string_free(changes, false);
}

/* Compressed transactions and events too. */
static void every_row_comes_once_and_again_after_a_rewind(G_GNUC_UNUSED void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FIXTURE_NAMES); i++) {
        g_auto(Stream) stream = stream_open(FIXTURE_NAMES[i]);
        g_autoptr(GString) first = g_string_new(NULL), second = g_string_new(NULL);
        while (next_transaction(&stream)) {
            append_changes(&stream, first);
            transaction_reader_rewind(stream.reader);
            append_changes(&stream, second);
        }
        g_autofree char *expected = expected_changes(stream.fixture);
        assert_string_equal(first->str, expected);
        assert_string_equal(second->str, expected);
    }
}

static void only_the_two_phase_xa_is_left_prepared(G_GNUC_UNUSED void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FIXTURE_NAMES); i++) {
        g_auto(Stream) stream = stream_open(FIXTURE_NAMES[i]);
        g_autoptr(GString) prepared = g_string_new(NULL);
        for (const Transaction *transaction; (transaction = next_transaction(&stream));)
            g_string_append(prepared, transaction->prepared_xid);
        assert_string_equal(prepared->str, "X'61',X'62',7");
    }
}

static void history_tells_how_each_table_was_touched(G_GNUC_UNUSED void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FIXTURE_NAMES); i++) {
        g_auto(Stream) stream = stream_open(FIXTURE_NAMES[i]);
        g_auto(BinlogPoint) end = {0};
        binlog_point_copy(&end, &stream.start);
        while (next_transaction(&stream))
            transaction_reader_advance(stream.reader, &end);
        g_autoptr(History) history =
            history_read(stream.site->relay, &stream.start, &end, false, NULL, NULL);
        assert_non_null(history);
        Touch inserted = history_of(history, &(TableName){"f", "numbers"});
        assert_true(inserted.changed && !inserted.updated && !inserted.deleted &&
                    !inserted.partial && !touch_has_ddl(inserted));
        Touch changed = history_of(history, &(TableName){"f", "t"});
        assert_true(changed.updated && changed.deleted && changed.partial);
        Touch altered = history_of(history, &(TableName){"f", "settings"});
        assert_true(touch_has_ddl(altered) && !altered.changed);
        assert_false(history_of(history, &(TableName){"f", "absent"}).changed);
        assert_true(history->opaque); /* an INSERT is logged as a statement */
    }
}

/* `m` and `s` are created in the binlog, the second by CREATE .. SELECT. Returns whether it is one
 * of their maps. */
static bool check_map(SchemaTracker *tracker, const MappedTable *table)
{
    if (!g_str_equal(table->name.table, "m") && !g_str_equal(table->name.table, "s"))
        return false;
    g_autoptr(TableDef) def = schema_tracker_for_rows(tracker, &table->name, table->map, NULL);
    assert_non_null(def);
    assert_string_equal(table_def_column(def, 0)->name, "k");
    return true;
}

static void definitions_follow_the_logged_ddl(G_GNUC_UNUSED void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FIXTURE_NAMES); i++) {
        g_auto(Stream) stream = stream_open(FIXTURE_NAMES[i]);
        SchemaTracker *tracker = schema_tracker_new(NULL);
        schema_tracker_restore(tracker, &(TrackedRecord){{.schema = "f"}, .text = "utf8mb4"});
        unsigned checked = 0;
        for (const Transaction *transaction; (transaction = next_transaction(&stream));) {
            for (const Event *event; (event = next_event(&stream));) {
                g_auto(Query) query = {0};
                if (event->type == EVENT_TABLE_MAP)
                    checked += check_map(tracker, table_maps_read(stream.maps, event, NULL));
                else if (event->type == EVENT_QUERY)
                    assert_true(
                        query_decode(event, false, transaction->event_count > 1, &query, NULL));
                if (query.statement && statement_kind(query.statement) == STATEMENT_CREATE_TABLE)
                    assert_true(schema_tracker_follow(tracker, query.statement, NULL, NULL));
            }
        }
        assert_true(checked >= 4);
        const TableDef *def = NULL;
        assert_true(schema_tracker_get(tracker, &(TableName){"f", "m"}, &def, NULL));
        assert_string_equal(def->engine, "myisam");
        schema_tracker_free(tracker);
    }
}

int main(void)
{
    db_library_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transactions_end_where_the_server_said),
        cmocka_unit_test(every_row_comes_once_and_again_after_a_rewind),
        cmocka_unit_test(only_the_two_phase_xa_is_left_prepared),
        cmocka_unit_test(history_tells_how_each_table_was_touched),
        cmocka_unit_test(definitions_follow_the_logged_ddl),
    };
    return log_open("error", NULL, NULL) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
