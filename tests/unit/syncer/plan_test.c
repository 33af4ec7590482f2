/* Planned batches against a model of the target, which knows nothing of the planner. */
#include "syncer/plan/plan.h"
#include "tests/unit/unit.h"

enum {
    COLUMNS = 3,
    MAX_ROWS = 64,
    NONE = -1,
    ODD_SPELLING = 3,
    SEEDS = 10000
};

/* In a table that folds case, the values 2n and 2n+1 are spellings of one key. */
typedef struct {
    const char *source;
    const char *target; /* NULL if the same */
    bool keyed;
    bool folds;
    FkGroup fk_group;
} Design;

static const Design DESIGNS[] = {
    {"CREATE TABLE d.t (id INT PRIMARY KEY, u INT UNIQUE, v INT)", NULL, true, false, {0}},
    {"CREATE TABLE d.t (id VARCHAR(4) PRIMARY KEY, u VARCHAR(4) UNIQUE, v INT) CHARSET latin1",
     NULL,
     true,
     true,
     {0}},
    {"CREATE TABLE d.t (id INT, u INT, v INT)", NULL, false, false, {0}},
    {"CREATE TABLE d.t (id INT PRIMARY KEY, u INT UNIQUE, v INT)",
     "CREATE TABLE d.t (own INT, v INT, u INT UNIQUE, id INT PRIMARY KEY)",
     true,
     false,
     {0}},
    {"CREATE TABLE d.t (id INT PRIMARY KEY, u INT UNIQUE, v INT)", NULL, true, false, {7, 0}},
    {"CREATE TABLE d.t (id INT PRIMARY KEY, u INT UNIQUE, v INT)", NULL, true, false, {7, 0}},
    {"CREATE TABLE d.t (id INT PRIMARY KEY, u INT UNIQUE, v INT)", NULL, true, false, {8, 3}},
    {"CREATE TABLE d.t (id INT PRIMARY KEY, u INT UNIQUE, v INT)", NULL, true, false, {8, 2}},
    {"CREATE TABLE d.t (id INT PRIMARY KEY, u INT UNIQUE, v INT)", NULL, true, false, {8, 1}},
};
enum {
    TABLES = G_N_ELEMENTS(DESIGNS),
    /* From here on, each table's u refers to the next one's id. Deletes cascade, and updates are
     * restricted. */
    YOUNGEST = TABLES - 3,
};

typedef struct {
    int values[COLUMNS];
    bool is_old; /* stands for a column that only the target has: an insert resets it */
} Row;

typedef struct {
    Row rows[TABLES][MAX_ROWS];
    int counts[TABLES];
    uint64_t linked_history; /* the order of changes to tables with triggers */
} Model;

typedef struct {
    MapColumn columns[TABLES][COLUMNS];
    TableMap maps[TABLES];
    TableDef *defs[TABLES];
    TargetTable *targets[TABLES];
    Binding *bindings[TABLES];
} Tables;

static char *const NAMES[TABLES] = {"a", "b", "c", "d", "e", "f", "g", "h", "i"};

static int set_up(void **state)
{
    Tables *tables = g_new0(Tables, 1);
    g_autoptr(FkGraph) graph = fk_graph_new();
    for (unsigned i = YOUNGEST; i + 1 < TABLES; i++) {
        TableName child = {"d", NAMES[i]}, parent = {"d", NAMES[i + 1]};
        fk_graph_add_foreign_key(graph, &child, &parent, "");
        ForeignKeyColumns *reference = fk_graph_add_reference(graph, &child, &parent);
        g_ptr_array_add(reference->columns, g_strdup("u"));
        g_ptr_array_add(reference->parent_columns, g_strdup("id"));
    }
    for (unsigned i = 0; i < TABLES; i++) {
        const Design *design = &DESIGNS[i];
        for (int k = 0; k < COLUMNS; k++)
            tables->columns[i][k] = (MapColumn){
                .type = design->folds && k < 2 ? CELL_VARCHAR : CELL_INTEGER, .length = 4};
        tables->maps[i] = (TableMap){.column_count = COLUMNS, .columns = tables->columns[i]};
        tables->defs[i] = table_def_parse(design->source, false, NULL);
        TableDef *target =
            table_def_parse(design->target ? design->target : design->source, false, NULL);
        TableName name = {"d", NAMES[i]};
        tables->targets[i] = target_table_new(&name, target, i, design->fk_group);
        table_name_set(&tables->targets[i]->stored_name, name.schema, name.table);
        tables->targets[i]->references = fk_graph_references_of(graph, &name);
        tables->targets[i]->referrers = fk_graph_references_to(graph, &name);
        tables->bindings[i] =
            binding_new(&tables->maps[i], tables->defs[i], tables->targets[i], DB_MYSQL, NULL);
    }
    *state = tables;
    return 0;
}

static int tear_down(void **state)
{
    Tables *tables = *state;
    for (unsigned i = 0; i < TABLES; i++) {
        binding_free(tables->bindings[i]);
        target_table_free(tables->targets[i]);
        table_def_free(tables->defs[i]);
    }
    g_free(tables);
    return 0;
}

static bool same_key(unsigned table, int a, int b)
{
    return a != NONE && b != NONE && (DESIGNS[table].folds ? a / 2 == b / 2 : a == b);
}

static int find(const Model *model, unsigned table, const Row *wanted)
{
    for (int i = 0; i < model->counts[table]; i++) {
        const int *values = model->rows[table][i].values;
        if (DESIGNS[table].keyed ? same_key(table, values[0], wanted->values[0])
                                 : memcmp(values, wanted->values, sizeof wanted->values) == 0)
            return i;
    }
    return NONE;
}

static int find_child(const Model *model, unsigned table, int id)
{
    for (int i = 0; table > YOUNGEST && i < model->counts[table - 1]; i++)
        if (model->rows[table - 1][i].values[1] == id)
            return i;
    return NONE;
}

static bool keep_foreign_key(Model *model, unsigned table, const Row *before, const Row *after)
{
    if (table >= YOUNGEST && table + 1 < TABLES && after && after->values[1] != NONE &&
        find(model, table + 1, &(Row){.values = {after->values[1]}}) == NONE)
        return false;
    int child = before ? find_child(model, table, before->values[0]) : NONE;
    while (child != NONE && !after) {
        Row *row = &model->rows[--table][child];
        child = find_child(model, table, row->values[0]);
        *row = model->rows[table][--model->counts[table]];
    }
    return child == NONE || after->values[0] == before->values[0];
}

/* False, with nothing changed, where a server would refuse or find no row. */
static bool apply(Model *model, unsigned table, const Row *before, const Row *after)
{
    Row *rows = model->rows[table];
    int index = before ? find(model, table, before) : model->counts[table];
    if (index == NONE || index == MAX_ROWS || (!before && !after))
        return false;
    for (int i = 0; after && DESIGNS[table].keyed && i < model->counts[table]; i++)
        if (i != index && (same_key(table, rows[i].values[0], after->values[0]) ||
                           same_key(table, rows[i].values[1], after->values[1])))
            return false;
    if (!keep_foreign_key(model, table, before, after))
        return false;
    bool was_old = before && rows[index].is_old;
    model->counts[table] += !before;
    rows[index] = after ? *after : rows[--model->counts[table]];
    if (after)
        rows[index].is_old = was_old;
    if (DESIGNS[table].fk_group.group && !DESIGNS[table].fk_group.rank)
        model->linked_history = model->linked_history * 1000003 + table +
                                (unsigned)(after ? after : before)->values[0] * 8;
    return true;
}

/* Two letters for the key, in one case or the other. One value is spelt so that it has no fold. */
static Cell encode_text(Arena *arena, int value)
{
    char base = value % 2 ? 'A' : 'a';
    uint8_t text[] = {(uint8_t)(base + value / 16), (uint8_t)(base + value / 2 % 8)};
    text[0] = value == ODD_SPELLING ? 0xc4 : text[0];
    return (Cell){arena_copy(arena, slice_of(text, sizeof text)).data, sizeof text, CELL_PRESENT};
}

static int decode(const Cell *cell)
{
    const uint8_t *data = cell->data;
    if (cell->size != 2)
        return cell->state == CELL_NULL ? NONE : (int)slice_little_endian(cell_bytes(cell));
    return data[0] == 0xc4 ? ODD_SPELLING
                           : (g_ascii_tolower((char)data[0]) - 'a') * 16 +
                                 (g_ascii_tolower((char)data[1]) - 'a') * 2 + (data[0] < 'a');
}

static const Cell *encode(Arena *arena, unsigned table, const Row *row)
{
    if (!row)
        return NULL;
    Cell *cells = arena_array(arena, Cell, COLUMNS);
    for (int i = 0; i < COLUMNS; i++)
        cells[i] =
            row->values[i] == NONE ? (Cell){.state = CELL_NULL}
            : DESIGNS[table].folds && i < 2
                ? encode_text(arena, row->values[i])
                : (Cell){arena_copy(arena, slice_of(&row->values[i], 4)).data, 4, CELL_PRESENT};
    return cells;
}

static bool apply_cells(Model *model, const Binding *binding, const Cell *before, const Cell *after)
{
    const Cell *images[] = {before, after};
    Row rows[2] = {0};
    for (int k = 0; k < 2; k++)
        for (int i = 0; images[k] && i < COLUMNS; i++)
            rows[k].values[i] = decode(&images[k][i]);
    return apply(model, binding->target->id, before ? &rows[0] : NULL, after ? &rows[1] : NULL);
}

static void add_random_change(Model *model, Batch *batch, const Tables *tables, GRand *random,
                              unsigned table, int spread)
{
    int kind = model->counts[table] ? g_rand_int_range(random, 0, 6) : 0;
    Row old =
        kind < 2 ? (Row){0} : model->rows[table][g_rand_int_range(random, 0, model->counts[table])];
    Row new = old;
    /* A new id sends its table down the ordered path, so it is rarer. */
    for (int i = 0; i < COLUMNS; i++)
        if (kind < 2 || g_rand_int_range(random, 0, i > 0 ? 3 : table < YOUNGEST ? 12 : 60) == 0)
            new.values[i] = g_rand_int_range(random, i == 0 ? 0 : NONE, i == 2 ? 2 : spread);
    const Row *before = kind < 2 ? NULL : &old;
    const Row *after = kind == 2 ? NULL : &new;
    if (!apply(model, table, before, after) || !batch)
        return;
    Change change = {.binding = tables->bindings[table],
                     .before = encode(batch->arena, table, before),
                     .after = encode(batch->arena, table, after),
                     .foreign_key_checks = true,
                     .transaction = batch->transactions->len};
    g_array_append_val(batch->changes, change);
}

static bool run_lane(Model *model, const LanePlan *lane)
{
    bool fits = true;
    const GPtrArray *runs[] = {lane->ordered, lane->keyless};
    for (int run = 0; run < 2; run++) {
        for (guint i = 0; i < runs[run]->len; i++) {
            const Change *change = runs[run]->pdata[i];
            fits &= apply_cells(model, change->binding, change->before, change->after);
        }
    }
    const GPtrArray *phases[] = {lane->deletes, lane->key_updates, lane->inserts, lane->updates};
    for (int phase = 0; phase < 4; phase++) {
        for (guint i = 0; i < phases[phase]->len; i++) {
            const NetRow *row = phases[phase]->pdata[i];
            const Cell *found = phase == 0 ? row->original : row->current;
            fits &= apply_cells(model, row->binding, phase == 2 ? NULL : found,
                                phase == 0 ? NULL : row->current);
        }
    }
    return fits;
}

static int compare_rows(const void *a, const void *b)
{
    return memcmp(((const Row *)a)->values, ((const Row *)b)->values,
                  sizeof((const Row *)a)->values);
}

static void assert_models_equal(Model *a, Model *b)
{
    assert_true(a->linked_history == b->linked_history);
    for (unsigned table = 0; table < TABLES; table++) {
        assert_int_equal(a->counts[table], b->counts[table]);
        qsort(a->rows[table], (size_t)a->counts[table], sizeof(Row), compare_rows);
        qsort(b->rows[table], (size_t)b->counts[table], sizeof(Row), compare_rows);
        for (int i = 0; i < a->counts[table]; i++) {
            assert_int_equal(compare_rows(&a->rows[table][i], &b->rows[table][i]), 0);
            /* The plan may spare a row that the source deleted, but deletes no other. */
            assert_true(!DESIGNS[table].keyed ||
                        a->rows[table][i].is_old == b->rows[table][i].is_old ||
                        (a->rows[table][i].is_old && !DESIGNS[table].target));
        }
    }
}

static void run_serially(Model *model, const Batch *batch, const bool *chosen, bool wanted)
{
    for (guint i = 0; i < batch->changes->len; i++) {
        const Change *change = &g_array_index(batch->changes, Change, i);
        assert_true(chosen[change->transaction] != wanted ||
                    apply_cells(model, change->binding, change->before, change->after));
    }
}

/* Lanes commit in a random order. After each, a recovery that applies the other transactions in
 * source order must end as the source did. Only a lane that passes a second wave may be refused,
 * which makes it return false. */
static bool check_plan(const Plan *plan, const Batch *batch, const Model *start, Model *end,
                       GRand *random)
{
    g_autofree bool *done = g_new0(bool, batch->transactions->len);
    Model target = *start;
    guint parallel = plan->lanes->len - plan->has_second_wave;
    guint first = (guint)g_rand_int_range(random, 0, (gint32)parallel);
    guint step = g_rand_boolean(random) ? 1 : parallel - 1;
    for (guint i = 0; i < plan->lanes->len; i++) {
        const LanePlan *lane =
            &g_array_index(plan->lanes, LanePlan, i < parallel ? (first + i * step) % parallel : i);
        if (!run_lane(&target, lane)) {
            assert_true(plan->has_second_wave && i < parallel);
            return false;
        }
        for (guint k = 0; k < lane->transactions->len; k++) {
            assert_false(done[g_array_index(lane->transactions, uint32_t, k)]);
            done[g_array_index(lane->transactions, uint32_t, k)] = true;
        }
        Model recovered = target;
        run_serially(&recovered, batch, done, false);
        assert_models_equal(&recovered, end);
        if (plan->has_second_wave)
            continue;
        Model expected = *start;
        run_serially(&expected, batch, done, true);
        assert_models_equal(&target, &expected);
    }
    assert_models_equal(&target, end);
    return true;
}

static bool is_regrouped(const Plan *plan)
{
    const GPtrArray *ordered = g_array_index(plan->lanes, LanePlan, 0).ordered;
    for (guint i = 1; i < ordered->len; i++)
        if (ordered->pdata[i] < ordered->pdata[i - 1])
            return true;
    return false;
}

static void planned_batches_equal_serial_application(void **state)
{
    unsigned spread_batches = 0;
    unsigned compacted_batches = 0;
    unsigned regrouped_batches = 0;
    unsigned rekeyed_batches = 0;
    unsigned waved_batches = 0;
    unsigned refused_batches = 0;
    unsigned folded_batches = 0;
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        int spread = 4 << g_rand_int_range(random, 0, 5);
        bool is_family = seed % 3 == 0;
        int lowest = is_family ? YOUNGEST : g_rand_int_range(random, 0, TABLES);
        int highest = is_family ? TABLES - 1 : g_rand_int_range(random, lowest, TABLES);
        Model model = {0};
        for (unsigned i = 0; i < TABLES * (unsigned)spread; i++)
            add_random_change(&model, NULL, *state, random, i % TABLES, spread);
        for (unsigned i = 0; i < TABLES * MAX_ROWS; i++)
            model.rows[i / MAX_ROWS][i % MAX_ROWS].is_old = true;
        Model start = model;
        g_autoptr(Batch) batch = batch_new();
        for (int i = g_rand_int_range(random, 1, 30); i > 0; i--) {
            for (int k = g_rand_int_range(random, 1, 4); k > 0; k--)
                add_random_change(&model, batch, *state, random,
                                  (unsigned)g_rand_int_range(random, lowest, highest + 1), spread);
            batch_add_transaction(batch, &(TransactionId){.file = "f"});
        }
        g_autoptr(Plan) plan = plan_new(batch, (unsigned)g_rand_int_range(random, 1, 9), 1);
        bool fits = check_plan(plan, batch, &start, &model, random);
        waved_batches += fits && plan->has_second_wave && plan->lanes->len > 2;
        refused_batches += !fits;
        folded_batches += lowest == 1 && highest == 1 && plan->lanes->len > 1;
        regrouped_batches += is_regrouped(plan);
        rekeyed_batches += g_array_index(plan->lanes, LanePlan, 0).key_updates->len > 1;
        spread_batches += plan->lanes->len > 1;
        compacted_batches += plan->rows->len > 0 && plan->rows->len < batch->changes->len;
    }
    /* A planner that ran everything in order in one lane would pass the rest. */
    assert_in_range(regrouped_batches, SEEDS / 10, SEEDS);
    assert_in_range(rekeyed_batches, SEEDS / 100, SEEDS);
    assert_in_range(waved_batches, SEEDS / 50, SEEDS);
    assert_in_range(refused_batches, 1, waved_batches / 4);
    assert_in_range(folded_batches, SEEDS / 1000, SEEDS);
    assert_in_range(spread_batches, SEEDS / 5, SEEDS);
    assert_in_range(compacted_batches, SEEDS / 5, SEEDS);
}

static void two_inserts_of_one_key_are_left_for_the_target_to_refuse(void **state)
{
    const Tables *tables = *state;
    g_autoptr(Batch) batch = batch_new();
    for (int i = 0; i < 2; i++) {
        Change change = {.binding = tables->bindings[0],
                         .after = encode(batch->arena, 0, &(Row){.values = {1, i, i}}),
                         .transaction = (uint32_t)i};
        g_array_append_val(batch->changes, change);
        batch_add_transaction(batch, &(TransactionId){.file = "f"});
    }
    g_autoptr(Plan) plan = plan_new(batch, 4, 1);
    assert_int_equal(plan->lanes->len, 1);
    assert_int_equal(g_array_index(plan->lanes, LanePlan, 0).ordered->len, 2);
    assert_int_equal(g_array_index(plan->lanes, LanePlan, 0).inserts->len, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(planned_batches_equal_serial_application),
        cmocka_unit_test(two_inserts_of_one_key_are_left_for_the_target_to_refuse),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
