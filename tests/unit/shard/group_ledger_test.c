#include "shard/model/group_ledger.h"

#include "lib/base/error.h"
#include "lib/rpc/message.h"
#include "tests/unit/unit.h"

static const TableName TARGET = {"shop", "part"};

/* Hands the writer's changes to the reader, and returns how many there were. */
static unsigned relay(Group *writer, Group *reader)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GArray) changes = group_ledger_take_changes(writer, arena);
    for (guint i = 0; i < changes->len; i++) {
        const RecordChange *change = &g_array_index(changes, RecordChange, i);
        if (change->gone)
            group_ledger_remove(reader, &change->key);
        else
            assert_true(group_ledger_put(reader, &change->key, change->bytes, NULL));
    }
    g_autoptr(GArray) echo = group_ledger_take_changes(reader, arena);
    assert_int_equal(echo->len, 0);
    assert_int_equal(group_ledger_count(reader), group_ledger_count(writer));
    return changes->len;
}

UNIT_TEST(only_what_has_changed_is_handed_on)
{
    g_autoptr(Group) writer = group_new(&TARGET);
    g_autoptr(Group) reader = group_new(&TARGET);
    Pb__Shard *first = group_list(writer, "a", &(TableName){"s", "t1"});
    Pb__Shard *second = group_list(writer, "b", &(TableName){"s", "t1"});
    assert_int_equal(relay(writer, reader), 2);
    assert_int_equal(relay(writer, reader), 0);

    first->table = message_string(writer->arena, "t1");
    assert_int_equal(relay(writer, reader), 0);
    second->version = 3;
    assert_int_equal(relay(writer, reader), 1);
    assert_int_equal(group_find_shard(reader, "b", &(TableName){"s", "t1"})->version, 3);

    g_ptr_array_remove(writer->shards, first);
    assert_int_equal(relay(writer, reader), 1);
    assert_int_equal(reader->shards->len, 1);
    assert_null(group_find_shard(reader, "a", &(TableName){"s", "t1"}));
}

static Pb__ShardRound *add_round(Group *group, char *meaning)
{
    Pb__ShardRound *round = message_new(group->arena, &pb__shard_round__descriptor);
    round->change = message_new(group->arena, &pb__shard_change__descriptor);
    round->change->meaning = meaning;
    g_ptr_array_add(group->rounds, round);
    return round;
}

UNIT_TEST(a_records_change_is_part_of_it)
{
    g_autoptr(Group) writer = group_new(&TARGET);
    g_autoptr(Group) reader = group_new(&TARGET);
    Pb__ShardRound *round = add_round(writer, "add");
    assert_int_equal(relay(writer, reader), 1);
    round->change->operator_id = "skip";
    assert_int_equal(relay(writer, reader), 1);
    assert_string_equal(group_lock(reader)->change->operator_id, "skip");

    g_ptr_array_set_size(writer->rounds, 0);
    add_round(writer, "drop");
    assert_int_equal(relay(writer, reader), 1);
    assert_int_equal(reader->rounds->len, 1);
    assert_string_equal(group_lock(reader)->change->meaning, "drop");
}

UNIT_TEST(a_damaged_or_unknown_record_is_refused)
{
    const RecordKey keys[] = {{"a", "shard", 1}, {"", "head", 0}, {"", "", 0}};
    g_autoptr(Group) group = group_new(&TARGET);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autoptr(GError) error = NULL;
        assert_false(group_ledger_put(group, &keys[i], slice_of_string("\xff"), &error));
        assert_true(error_is(error, ERROR_META_CORRUPT));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_has_changed_is_handed_on),
        cmocka_unit_test(a_records_change_is_part_of_it),
        cmocka_unit_test(a_damaged_or_unknown_record_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
