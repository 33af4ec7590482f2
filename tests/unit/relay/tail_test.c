#include "tests/unit/relay/support.h"

#include "lib/catalog/binlog_status.h"
#include "relay/source/names.h"
#include "relay/store/tail.h"

/* The tail looks only at these events' types and sizes. */
static void advance(Tail *tail, uint8_t type, size_t size)
{
    static const uint8_t GTID_BODY[25] = {[17] = 1};
    Event event = {.type = type, .raw.size = size, .body = {GTID_BODY, sizeof GTID_BODY}};
    assert_true(tail_advance(tail, &event, NULL));
}

UNIT_TEST(the_anchor_stays_near_the_end_and_below_4_gib)
{
    const size_t half_gib = 1 << 29;
    RelayMark empty = relay_mark_of_new_file(NULL);
    g_auto(Tail) tail = {0};
    tail_start(&tail, &empty);
    advance(&tail, EVENT_GTID, 96);
    advance(&tail, EVENT_WRITE_ROWS, half_gib);
    assert_int_equal(tail.mark.end, 4);
    advance(&tail, EVENT_XID, 30);
    assert_int_equal(tail.mark.anchor, 100 + half_gib);

    advance(&tail, EVENT_GTID, 70);
    for (int i = 0; i < 9; i++)
        advance(&tail, EVENT_WRITE_ROWS, half_gib);
    advance(&tail, EVENT_XID, 30);
    assert_int_equal(tail.mark.end, 230 + 10 * half_gib);
    assert_int_equal(tail.mark.anchor, 200 + 7 * half_gib);
}

UNIT_TEST(an_event_is_in_place_if_its_end_matches_modulo_4_gib)
{
    Event event = {.raw.size = 30, .log_pos = 20};
    assert_true(event_check_offset(&event, (UINT64_C(1) << 32) - 10, NULL));
    assert_false(event_check_offset(&event, 100, NULL));
}

UNIT_TEST(only_plain_numbered_names_become_paths)
{
    static const char *const REFUSED[] = {
        "", "../bin.000001", "bin", ".000001", "a\"b.000001", "a\nb.000001", "bin.", "relay.meta"};
    char name[BINLOG_NAME_SIZE];
    for (size_t i = 0; i < G_N_ELEMENTS(REFUSED); i++)
        assert_false(binlog_name_read(slice_of_string(REFUSED[i]), name, NULL));
    assert_true(binlog_name_read(slice_of_string("db-1.example.000012"), name, NULL));
    assert_string_equal(name, "db-1.example.000012");
    assert_true(server_uuid_is_valid("0-17"));
    assert_false(server_uuid_is_valid("../0-17"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_anchor_stays_near_the_end_and_below_4_gib),
        cmocka_unit_test(an_event_is_in_place_if_its_end_matches_modulo_4_gib),
        cmocka_unit_test(only_plain_numbered_names_become_paths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
