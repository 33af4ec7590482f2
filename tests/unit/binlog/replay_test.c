/* Decodes whole binlogs of real servers, and compares with what those servers say is in them. */
#include "tests/unit/binlog/support.h"

#include "lib/binlog/boundary.h"
#include "lib/binlog/inflate.h"
#include "lib/binlog/json/json.h"
#include "lib/binlog/value.h"

static void assert_same_lines(const char *name, const char *actual, const char *expected)
{
    g_auto(GStrv) left = g_strsplit(actual, "\n", -1);
    g_auto(GStrv) right = g_strsplit(expected, "\n", -1);
    for (size_t i = 0; left[i] || right[i]; i++)
        if (g_strcmp0(left[i], right[i]) != 0)
            fail_msg("%s:\n     got %s\nexpected %s", name, left[i], right[i]);
}

static void show_bytes(GString *text, Slice bytes)
{
    if (bytes.size > 32) {
        g_autofree char *sum = g_compute_checksum_for_data(G_CHECKSUM_MD5, bytes.data, bytes.size);
        g_string_append(text, sum);
        return;
    }
    for (size_t i = 0; i < bytes.size; i++)
        g_string_append_printf(text, "%02x", bytes.data[i]);
}

static void show_cell(GString *text, const MapColumn *column, bool is_unsigned, const Cell *cell)
{
    Slice value = cell_bytes(cell);
    if (cell->state == CELL_NULL || cell->state == CELL_ABSENT) {
        g_string_append(text, cell->state == CELL_NULL ? "NULL" : "?");
    } else if (cell->state == CELL_JSON_DIFF) {
        assert_true(json_diff_append_sql(text, "c", value, false, NULL));
    } else if (column->type == CELL_JSON) {
        assert_true(json_append_text(text, value, NULL));
    } else if (column->compressed) {
        g_autoptr(GString) plain = g_string_new(NULL);
        assert_true(value_append_inflated(plain, value, NULL));
        show_bytes(text, slice_of(plain->str, plain->len));
    } else if (column->type <= CELL_TIMESTAMP || column->type == CELL_ENUM ||
               column->type == CELL_SET) {
        assert_true(value_append_text(text, column, is_unsigned, value, NULL));
    } else {
        show_bytes(text, value);
    }
}

static void show_image(GString *text, const char *mark, const TableMap *map, const Cell *cells)
{
    bool is_unsigned = strcmp(map->table, "naturals") == 0;
    for (unsigned i = 0; i < map->column_count; i++) {
        const MapColumn *column = &map->columns[i];
        if (i > 0 && column->has_signedness && column->type == CELL_INTEGER && !column->name)
            assert_int_equal(column->is_unsigned, is_unsigned);
        g_string_append(text, i == 0 ? mark : "|");
        show_cell(text, column, is_unsigned, &cells[i]);
    }
}

static void show_rows(GString *text, const Event *event, const TableMap *map)
{
    RowsEvent rows;
    g_autofree Cell *before = g_new0(Cell, map->column_count);
    g_autofree Cell *after = g_new0(Cell, map->column_count);
    assert_true(rows_open(event, &rows, NULL));
    while (rows_remain(&rows)) {
        g_string_append_printf(text, "%s%s%s", text->len ? "\n" : "", map->table,
                               rows.foreign_key_checks ? "" : " unchecked");
        GError *error = NULL;
        if (!rows_next(&rows, map, before, after, &error)) {
            expect_error(false, &error, ERROR_UNSUPPORTED, "MariaDB 5.3's format");
            g_string_append(text, " refused");
            return;
        }
        if (rows.kind != ROW_INSERT)
            show_image(text, " -", map, before);
        if (rows.kind != ROW_DELETE)
            show_image(text, " +", map, after);
    }
}

static void show_event(GString *text, const Event *event, TableMap **map)
{
    if (event->type == EVENT_TABLE_MAP) {
        table_map_free(*map);
        *map = table_map_decode(event, NULL);
        assert_non_null(*map);
    } else if (event_is_rows(event) && *map) {
        show_rows(text, event, *map);
    } else if (event->type == EVENT_QUERY) {
        QueryEvent query;
        assert_true(event_decode_query(event, &query, NULL));
    }
}

UNIT_TEST(rows_are_what_select_returns)
{
    g_autoptr(Inflater) inflater = inflater_new();
    for (size_t f = 0; f < G_N_ELEMENTS(FIXTURE_NAMES); f++) {
        g_autoptr(Fixture) fixture = fixture_load(FIXTURE_NAMES[f]);
        g_autoptr(GString) text = g_string_new(NULL);
        g_autoptr(TableMap) map = NULL;
        for (unsigned i = 0; i < fixture->events->len; i++) {
            Event event = *fixture_event(fixture, i);
            bool found = event_is_compressed(&event);
            assert_true(!found || inflater_start(inflater, &event, NULL));
            while (found) {
                assert_true(inflater_next(inflater, &event, &found, NULL));
                if (found)
                    show_event(text, &event, &map);
            }
            show_event(text, fixture_event(fixture, i), &map);
        }
        g_autofree char *expected = fixture_expected(fixture, "row");
        assert_same_lines(FIXTURE_NAMES[f], text->str, expected);
    }
}

UNIT_TEST(boundaries_are_where_the_server_stood_after_each_transaction)
{
    for (size_t f = 0; f < G_N_ELEMENTS(FIXTURE_NAMES); f++) {
        g_autoptr(Fixture) fixture = fixture_load(FIXTURE_NAMES[f]);
        g_autoptr(GString) ends = g_string_new(NULL);
        Boundary boundary = {0};
        for (unsigned i = 0; i < fixture->events->len; i++) {
            const Event *event = fixture_event(fixture, i);
            bool inside = !boundary_reached(&boundary);
            assert_true(boundary_advance(&boundary, event, NULL));
            if (inside && boundary_reached(&boundary))
                g_string_append_printf(ends, "%s%u", ends->len ? "\n" : "", event->log_pos);
        }
        g_autofree char *expected = fixture_expected(fixture, "boundary");
        assert_same_lines(FIXTURE_NAMES[f], ends->str, expected);
    }
}

UNIT_TEST(events_have_the_names_that_the_server_shows)
{
    for (size_t f = 0; f < G_N_ELEMENTS(FIXTURE_NAMES); f++) {
        g_autoptr(Fixture) fixture = fixture_load(FIXTURE_NAMES[f]);
        g_autoptr(GString) names = g_string_new(NULL);
        for (unsigned i = 0; i == 0 || fixture_event(fixture, i - 1)->type != EVENT_ROTATE; i++)
            g_string_append_printf(names, "%s%s", i ? "\n" : "",
                                   event_type_name(fixture_event(fixture, i)->type));
        g_autofree char *expected = fixture_expected(fixture, "events");
        assert_same_lines(FIXTURE_NAMES[f], names->str, g_strdelimit(expected, ",", '\n'));
    }
}

UNIT_TEST(gtids_add_up_to_the_set_that_the_server_executed)
{
    for (size_t f = 0; f < G_N_ELEMENTS(FIXTURE_NAMES); f++) {
        g_autoptr(Fixture) fixture = fixture_load(FIXTURE_NAMES[f]);
        g_autoptr(GtidSet) added = gtid_set_new();
        const Event *head = fixture_event(fixture, 1);
        for (unsigned i = 0; i < fixture->events->len; i++) {
            const Event *event = fixture_event(fixture, i);
            Gtid gtid = {0};
            assert_true(!event_is_gtid(event) || event_decode_gtid(event, &gtid, NULL));
            gtid_set_add(added, &gtid);
            if (event->type == EVENT_PREVIOUS_GTIDS || event->type == EVENT_MARIADB_GTID_LIST)
                head = event;
        }
        g_autofree char *expected = fixture_expected(fixture, "gtids");
        g_autoptr(GtidSet) logged = event_decode_gtid_set(head, NULL);
        g_autoptr(GtidSet) parsed = gtid_set_parse(expected, NULL);
        const GtidSet *sets[] = {added, logged, parsed};
        for (size_t i = 0; i < G_N_ELEMENTS(sets); i++) {
            g_autofree char *text = gtid_set_format(sets[i]);
            assert_string_equal(text, expected);
        }
        if (!head->format.mariadb) {
            g_autoptr(GBytes) encoded = gtid_set_encode(added);
            assert_int_equal(g_bytes_get_size(encoded), head->body.size);
            assert_memory_equal(g_bytes_get_data(encoded, NULL), head->body.data, head->body.size);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_are_what_select_returns),
        cmocka_unit_test(boundaries_are_where_the_server_stood_after_each_transaction),
        cmocka_unit_test(events_have_the_names_that_the_server_shows),
        cmocka_unit_test(gtids_add_up_to_the_set_that_the_server_executed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
