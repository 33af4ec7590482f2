#include "loader/source/row_facts.h"

#include "tests/unit/unit.h"

enum {
    KEYS = 3,
    VALUES = 2, /* few, so that rows often come back to an earlier state */
    COLUMNS = 3,
    TRANSACTIONS = 6,
    SEEDS = 3000,
};

typedef struct {
    bool exists[KEYS];
    uint8_t rows[KEYS][COLUMNS];
} State;

static void fill_image(Cell *image, const uint8_t *row)
{
    for (unsigned i = 0; i < COLUMNS; i++)
        image[i] = (Cell){&row[i], 1, CELL_PRESENT};
}

/* Makes one random change, and logs it as binlog_row_image=MINIMAL would if minimal is set. */
static bool change(GRand *random, State *state, bool minimal, unsigned transaction,
                   const Binding *binding, RowFacts *facts)
{
    int key = g_rand_int_range(random, 0, KEYS), to = g_rand_int_range(random, 0, KEYS);
    uint8_t old[COLUMNS], new[COLUMNS];
    Cell before[COLUMNS], after[COLUMNS];
    memcpy(old, state->rows[key], COLUMNS);
    memcpy(new, old, COLUMNS);
    fill_image(before, old);
    fill_image(after, new);
    bool existed = state->exists[key], stays = !existed || g_rand_int_range(random, 0, 4) > 0;
    to = existed && stays && !state->exists[to] && g_rand_boolean(random) ? to : key;
    new[0] = (uint8_t)to;
    for (unsigned i = 0; i < COLUMNS; i++) {
        bool assigns = i == 0 ? to != key : g_rand_boolean(random);
        if (i > 0 && (assigns || !existed))
            new[i] = (uint8_t)g_rand_int_range(random, 0, VALUES);
        if (minimal && existed && !assigns)
            after[i] = (Cell){.state = CELL_ABSENT};
        if (minimal && i > 0)
            before[i] = (Cell){.state = CELL_ABSENT};
    }
    state->exists[key] = false;
    state->exists[to] = stays;
    memcpy(state->rows[to], new, COLUMNS);
    return row_facts_add(facts, transaction, binding, existed ? before : NULL,
                         stays ? after : NULL);
}

/* Answers "SELECT TRUE,`a`=1,FALSE FROM .. `k`=2" as a server with that state would. */
static void answer(const RowFacts *facts, unsigned row, const State *state, bool *possible)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    row_facts_append_query(facts, row, sql);
    int key = sql->str[sql->len - 1] - '0';
    *strstr(sql->str, " FROM ") = '\0';
    g_auto(GStrv) terms = g_strsplit(sql->str + strlen("SELECT "), ",", 0);
    g_autofree bool *holds = g_new(bool, g_strv_length(terms));
    for (unsigned i = 0; terms[i]; i++) {
        const char *term = terms[i];
        holds[i] = term[0] == '`' ? state->rows[key][strcspn("kab", (char[]){term[1], 0})] ==
                                        term[strlen("`a`=")] - '0'
                                  : term[0] == 'T';
    }
    row_facts_rule_out(facts, row, state->exists[key] ? holds : NULL, possible, TRANSACTIONS);
}

static bool states_equal(const State *a, const State *b)
{
    for (unsigned key = 0; key < KEYS; key++)
        if (a->exists[key] != b->exists[key] ||
            (a->exists[key] && memcmp(a->rows[key], b->rows[key], COLUMNS) != 0))
            return false;
    return true;
}

/* Returns how many of the snapshots could be placed. */
static unsigned place_snapshots(guint32 seed, const Binding *binding)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(RowFacts) facts = row_facts_new();
    State states[TRANSACTIONS + 1] = {{{true, true, false}, {{0, 0, 0}, {1, 1, 0}, {2, 0, 1}}}};
    bool clear[TRANSACTIONS];
    for (unsigned t = 0; t < TRANSACTIONS; t++) {
        states[t + 1] = states[t];
        clear[t] = true;
        for (int n = g_rand_int_range(random, 1, 4); n > 0; n--)
            clear[t] &= change(random, &states[t + 1], seed % 2, t, binding, facts);
    }
    unsigned placed = 0;
    for (unsigned truth = 0; truth <= TRANSACTIONS; truth++) {
        bool possible[TRANSACTIONS + 1];
        memset(possible, true, sizeof possible);
        for (unsigned row = 0; row < row_facts_count(facts); row++)
            answer(facts, row, &states[truth], possible);
        assert_true(possible[truth]);
        unsigned first = 0, last = TRANSACTIONS;
        while (!possible[first])
            first++;
        while (!possible[last])
            last--;
        if (memchr(&clear[first], false, last - first))
            continue;
        assert_true(states_equal(&states[last], &states[truth]));
        placed++;
    }
    return placed;
}

UNIT_TEST(the_highest_count_that_is_left_has_the_snapshots_rows)
{
    MapColumn integer = {.type = CELL_INTEGER, .length = 1};
    MapColumn columns[COLUMNS] = {integer, integer, integer};
    TableMap map = {.column_count = COLUMNS, .columns = columns};
    TableDef *def = table_def_parse("CREATE TABLE t (k TINYINT PRIMARY KEY, a TINYINT, b TINYINT)",
                                    false, NULL);
    g_autoptr(TargetTable) table = target_table_new(&(TableName){"d", "t"}, def, 0, (FkGroup){0});
    g_autoptr(Binding) binding = binding_new(&map, def, table, DB_MYSQL, NULL);
    unsigned placed[2] = {0};
    for (guint32 seed = 0; seed < SEEDS; seed++)
        placed[seed % 2] += place_snapshots(seed, binding);
    assert_int_equal(placed[0], SEEDS / 2 * (TRANSACTIONS + 1));
    assert_true(placed[1] > placed[0] * 3 / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_highest_count_that_is_left_has_the_snapshots_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
