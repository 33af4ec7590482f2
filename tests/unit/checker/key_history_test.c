#include "checker/binlog/key_history.h"

#include "tests/unit/unit.h"

enum {
    KEYS = 4,
    SEEDS = 500,
    STEPS = 12,
};

static const char *const NAMES[KEYS] = {"a", "b", "c", "d"};

/* One source table. With a key, a state is each row's value, or 0; with none, its number of copies.
 */
typedef struct {
    Arena *arena;
    CheckTable *table;
    const TablePart *part;
    KeyIndex *keys;
    unsigned states[STEPS + 1][KEYS];
    RowChange changes[STEPS];
} World;

static const Row *row_of(const World *world, unsigned key, unsigned value)
{
    Row *row = arena_array(world->arena, Row, 1);
    *row =
        (Row){.part = world->part, .key = slice_of_string(NAMES[key]), .hash = key * 1000 + value};
    return row;
}

static Image image_of(const World *world, unsigned key, unsigned state)
{
    bool keyless = check_table_is_keyless(world->table);
    return state ? (Image){row_of(world, key, keyless ? 1 : state), true} : (Image){0};
}

static RowList list_of(const World *world, unsigned key, unsigned state)
{
    RowList list = {0};
    for (unsigned i = 0; i < (check_table_is_keyless(world->table) ? state : state > 0); i++)
        row_list_add(&list, image_of(world, key, state).row, world->arena);
    return list;
}

/* An insert, a delete, or an update that may change the key. */
static RowChange take_step(const World *world, GRand *rand, unsigned *state)
{
    bool keyless = check_table_is_keyless(world->table);
    unsigned from = g_rand_int(rand) % KEYS, to = g_rand_int(rand) % KEYS;
    RowChange change = {.part = world->part, .before = image_of(world, from, state[from])};
    state[from] = keyless && state[from] ? state[from] - 1 : 0;
    if (change.before.row && g_rand_int(rand) % 3 == 0)
        return change;
    to = keyless || !state[to] ? to : from;
    state[to] = keyless ? state[to] + 1 : 1 + g_rand_int(rand) % 3;
    change.after = image_of(world, to, state[to]);
    return change;
}

static void world_init(World *world, bool keyless, guint32 seed)
{
    static const CheckServer SERVER = {.name = "source", .side = SIDE_SOURCE};
    TableName name = {"db", "t"};
    *world =
        (World){.arena = arena_new(), .table = check_table_new(&name), .keys = key_index_new()};
    world->part = check_table_add_part(world->table, &SERVER, &name);
    if (!keyless)
        g_array_set_size(world->table->key, 1);
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    for (unsigned key = 0; key < KEYS; key++) {
        key_index_add(world->keys, slice_of_string(NAMES[key]));
        world->states[0][key] = g_rand_int(rand) % 3;
    }
    for (unsigned i = 0; i < STEPS; i++) {
        memcpy(world->states[i + 1], world->states[i], sizeof world->states[i]);
        world->changes[i] = take_step(world, rand, world->states[i + 1]);
    }
}

static void world_clear(World *world)
{
    key_index_free(world->keys);
    check_table_free(world->table);
    arena_free(world->arena);
}

static KeyHistory *replay(const World *world, const unsigned *read_state, int64_t seen)
{
    RowList *read = arena_array(world->arena, RowList, KEYS);
    for (unsigned key = 0; key < KEYS; key++)
        read[key] = list_of(world, key, read_state[key]);
    KeyHistory *history = key_history_new(world->table, world->keys, read, world->arena);
    for (unsigned i = 0; i < STEPS; i++)
        key_history_add(history, &world->changes[i], i + 1);
    key_history_end_source(history, seen);
    return history;
}

UNIT_TEST(the_past_is_right_or_ambiguous_wherever_the_read_fell)
{
    for (guint32 seed = 0; seed < 2 * SEEDS; seed++) {
        World world;
        bool keyless = seed % 2;
        world_init(&world, keyless, seed);
        unsigned read_at = STEPS - seed / 2 % 4, seen = read_at - seed / 8 % 2;
        const KeyHistory *history = replay(&world, world.states[read_at], seen);
        for (unsigned key = 0; key < KEYS; key++) {
            RowList past;
            PastKind kind = key_history_past(history, key, &past);
            if (kind == PAST_AMBIGUOUS && keyless && seen < STEPS)
                continue;
            bool gone = !keyless && !world.states[read_at][key];
            assert_in_range(kind, PAST_UNTOUCHED, gone ? PAST_LIKELY : PAST_EXACT);
            assert_true(
                rows_mark_equal(past.mark, list_of(&world, key, world.states[0][key]).mark));
        }
        world_clear(&world);
    }
}

UNIT_TEST(a_row_that_changed_unlogged_has_no_exact_past)
{
    World world;
    world_init(&world, false, 1);
    const KeyHistory *history = replay(&world, (unsigned[KEYS]){9, 9, 9, 9}, STEPS);
    for (unsigned key = 0; key < KEYS; key++)
        assert_int_not_equal(key_history_past(history, key, &(RowList){0}), PAST_EXACT);
    world_clear(&world);
}

UNIT_TEST(a_read_from_before_the_changes_proves_nothing)
{
    World world;
    world_init(&world, false, 1);
    const KeyHistory *history = replay(&world, world.states[0], -1);
    for (unsigned key = 0; key < KEYS; key++)
        assert_int_equal(key_history_past(history, key, &(RowList){0}), PAST_AMBIGUOUS);
    world_clear(&world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_past_is_right_or_ambiguous_wherever_the_read_fell),
        cmocka_unit_test(a_row_that_changed_unlogged_has_no_exact_past),
        cmocka_unit_test(a_read_from_before_the_changes_proves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
