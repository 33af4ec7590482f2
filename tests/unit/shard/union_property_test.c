/* Shards run one random series of changes, each at its own pace. What the target must hold is
 * judged here by ranges of values, with no help from the code under test. */
#include "tests/unit/shard/union_model.h"

#define TABLE                                                                                   \
    "(id int primary key, n0 int, s1 varchar(10) not null default 'a', m2 decimal(6,2), key k " \
    "(n0)) charset latin1"

enum {
    SEEDS = 400,
    CHANGES = 12,
    FIRST_NEW_NUMBER = 3,
    TYPES = 5,
};

/* A column's first letter says which types it takes. */
static const struct {
    char letter;
    const char *types[TYPES];
    const char *defaults[2];
} FAMILIES[] = {
    {'n', {"tinyint", "int", "bigint", "smallint unsigned", "int unsigned"}, {"1", "2"}},
    {'s', {"char(5)", "varchar(5)", "varchar(10)", "varchar(300)", "text"}, {"('a')", "('b')"}},
    {'m',
     {"decimal(4,2)", "decimal(6,2)", "decimal(6,4)", "decimal(9,2)", "decimal(12,4)"},
     {"1", "2.5"}},
    {'e',
     {"enum('a')", "enum('a','b')", "enum('a','b','c')", "enum('a','b','c','d')", "enum('a')"},
     {"'a'", "'a'"}},
};

typedef struct {
    GRand *random;
    unsigned next_number;
    GPtrArray *changes;
    GPtrArray *defs; /* before each change, and after the last */
    GString *history;
} Series;

static unsigned pick(const Series *series, unsigned count)
{
    return (unsigned)g_rand_int_range(series->random, 0, (int)count);
}

static unsigned family_of(const char *name)
{
    unsigned family = 0;
    while (FAMILIES[family].letter != *name)
        family++;
    return family;
}

static const ColumnDef *find_column(const TableDef *def, const char *name)
{
    int index = table_def_find_column(def, name);
    return index < 0 ? NULL : table_def_column(def, (unsigned)index);
}

static void append_definition(const Series *series, GString *out, const char *name)
{
    unsigned family = family_of(name);
    g_string_append_printf(out, "%s %s", name, FAMILIES[family].types[pick(series, TYPES)]);
    g_string_append(out, pick(series, 3) ? "" : " not null");
    if (pick(series, 2))
        g_string_append_printf(out, " default %s", FAMILIES[family].defaults[pick(series, 2)]);
}

static void append_key_change(const Series *series, GString *out, const TableDef *def,
                              const char *name)
{
    const char *key = pick(series, 2) ? "k" : "l";
    bool replaces = table_def_find_key(def, key) && pick(series, 3) == 0;
    if (table_def_find_key(def, key))
        g_string_append_printf(out, "drop index %s%s", key, replaces ? ", " : "");
    const char *second = table_def_column(def, pick(series, def->columns->len))->name;
    bool two = !g_str_equal(second, name) && pick(series, 2);
    if (!table_def_find_key(def, key) || replaces)
        g_string_append_printf(out, "add %s %s (%s%s%s)", pick(series, 2) ? "unique" : "index", key,
                               name, two ? ", " : "", two ? second : "");
}

static char *invent_change(Series *series, const TableDef *def)
{
    GString *out = g_string_new(NULL);
    const char *name = table_def_column(def, pick(series, def->columns->len))->name;
    unsigned choice = g_str_equal(name, "id") ? 0 : pick(series, 12);
    if (choice == 0) {
        g_autofree char *fresh = g_strdup_printf(
            "%c%u", FAMILIES[pick(series, G_N_ELEMENTS(FAMILIES))].letter, series->next_number++);
        append_definition(series, g_string_append(out, "add "), fresh);
        g_string_append_printf(out, " after %s",
                               table_def_column(def, pick(series, def->columns->len))->name);
    } else if (choice < 7) {
        append_definition(series, g_string_append(out, "modify "), name);
    } else if (choice == 7) {
        g_string_printf(out, "alter %s set default %s", name,
                        FAMILIES[family_of(name)].defaults[pick(series, 2)]);
    } else if (choice < 10) {
        g_string_printf(out, choice == 8 ? "alter %s drop default" : "drop %s", name);
    } else {
        append_key_change(series, out, def, name);
    }
    return g_string_free(out, false);
}

static bool is_within(const ColumnDef *inner, const ColumnDef *outer)
{
    if (inner->type == COLUMN_INTEGER) {
        unsigned inner_bits = 8 * inner->length - !inner->is_unsigned;
        return inner_bits <= 8 * outer->length - !outer->is_unsigned &&
               (inner->is_unsigned || !outer->is_unsigned);
    }
    if (inner->type == COLUMN_DECIMAL)
        return inner->scale <= outer->scale &&
               inner->length + outer->scale <= outer->length + inner->scale;
    if (inner->members)
        return inner->members->len <= outer->members->len;
    return outer->type == COLUMN_TEXT ||
           (inner->type <= outer->type && inner->length <= outer->length);
}

static char *describe_key(const TableDef *def, const KeyDef *key)
{
    GString *text = g_string_new(!key ? "none" : key->unique ? "unique" : "plain");
    for (guint i = 0; key && i < key->parts->len; i++)
        g_string_append_printf(
            text, " %s",
            table_def_column(def, (unsigned)g_array_index(key->parts, KeyPart, i).column)->name);
    return g_string_free(text, false);
}

static bool has_key(const TableDef *def, const TableDef *model, const KeyDef *key)
{
    g_autofree char *wanted = describe_key(model, key);
    g_autofree char *found = describe_key(def, table_def_find_key(def, key->name));
    return g_str_equal(wanted, found);
}

/* What keeps the target from holding a shard's rows after so many changes, or NULL. */
static const char *find_fault(const Series *series, const TableDef *target, guint version)
{
    const TableDef *shard = series->defs->pdata[version];
    for (guint i = 0; i < shard->columns->len; i++) {
        const ColumnDef *own = table_def_column(shard, i), *held = find_column(target, own->name);
        if (!held || !is_within(own, held) || (own->nullable && !held->nullable))
            return "a column is missing or too narrow";
    }
    for (guint i = 0; i < target->columns->len; i++) {
        const ColumnDef *held = table_def_column(target, i), *coming = NULL;
        if (find_column(shard, held->name))
            continue;
        for (guint later = version; later < series->defs->len && !coming; later++)
            coming = find_column(series->defs->pdata[later], held->name);
        if (!held->nullable && !held->default_value)
            return "a column cannot be left out";
        if (coming && g_strcmp0(coming->default_value, held->default_value) != 0)
            return "rows get another value than the shard will give them";
    }
    for (guint i = 0; i < target->keys->len; i++) {
        const KeyDef *key = target->keys->pdata[i];
        if (key->unique && !has_key(shard, target, key))
            return "a unique key is not the shard's";
    }
    return NULL;
}

/* But for the order of columns and keys. */
static bool are_equal(const TableDef *a, const TableDef *b)
{
    bool equal = a->columns->len == b->columns->len && a->keys->len == b->keys->len;
    for (guint i = 0; equal && i < a->columns->len; i++) {
        const ColumnDef *other = find_column(b, table_def_column(a, i)->name);
        g_autofree char *left = column_def_format(table_def_column(a, i));
        g_autofree char *right = other ? column_def_format(other) : NULL;
        equal = g_strcmp0(left, right) == 0;
    }
    for (guint i = 0; equal && i < a->keys->len; i++)
        equal = has_key(b, a, a->keys->pdata[i]);
    return equal;
}

/* Takes all shards from one version to another. Each change between them has a common form. */
static const char *roll(const Series *series, Model *model, guint from, guint to)
{
    guint versions[MODEL_MAX_SHARDS] = {from, from, from, from};
    unsigned shard = 0;
    for (guint left = (to - from) * model->count; left > 0; left--) {
        shard = pick(series, 3) ? shard : pick(series, model->count);
        while (versions[shard] == to)
            shard = pick(series, model->count);
        const char *change = series->changes->pdata[versions[shard]++];
        g_autoptr(GError) error = NULL;
        g_autofree char *ran = model_step(model, shard, change, &error);
        g_string_append_printf(series->history, "%u: %s => %s\n", shard, change,
                               ran ? ran : error->message);
        const char *fault = ran ? NULL : "one series has a conflict";
        for (unsigned i = 0; i < model->count && !fault; i++)
            fault = find_fault(series, model->target, versions[i]);
        if (fault)
            return fault;
    }
    if (!are_equal(model->target, series->defs->pdata[to]))
        return "the target differs once all shards agree";
    for (guint i = 0; i < model->notes->len; i++)
        if (!g_str_has_prefix(model->notes->pdata[i], "changed"))
            return "a note on adding or dropping is left";
    return NULL;
}

static const char *play(const Series *series)
{
    g_auto(Model) model = model_of(2 + pick(series, MODEL_MAX_SHARDS - 1), TABLE);
    for (guint from = 0, to = 0; to <= CHANGES; to++) {
        if (to < CHANGES && !model_needs_all(series->defs->pdata[to], series->changes->pdata[to]))
            continue;
        const char *fault = roll(series, &model, from, to);
        if (fault || to == CHANGES)
            return fault;
        model_alter(&model.target, series->changes->pdata[to]);
        for (unsigned i = 0; i < model.count; i++)
            model_alter(&model.shards[i], series->changes->pdata[to]);
        g_string_append_printf(series->history, "all: %s\n", (char *)series->changes->pdata[to]);
        from = to + 1;
    }
    return NULL;
}

static bool holds_for_seed(guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) defs = g_ptr_array_new_with_free_func((GDestroyNotify)table_def_free);
    g_autoptr(GString) history = g_string_new(NULL);
    Series series = {random, FIRST_NEW_NUMBER, changes, defs, history};
    g_ptr_array_add(defs, model_table(TABLE));
    while (changes->len < CHANGES) {
        TableDef *def = table_def_copy(defs->pdata[changes->len]);
        char *change = invent_change(&series, def);
        model_alter(&def, change);
        g_ptr_array_add(changes, change);
        g_ptr_array_add(defs, def);
    }
    const char *fault = play(&series);
    if (fault)
        g_printerr("seed %u: %s\n%s", seed, fault, history->str);
    return !fault;
}

UNIT_TEST(the_target_holds_every_shard_and_ends_equal_to_them)
{
    const char *wanted = g_getenv("SLUICE_SEEDS");
    guint32 seeds = wanted ? (guint32)g_ascii_strtoull(wanted, NULL, 10) : SEEDS;
    for (guint32 seed = 0; seed < seeds; seed++)
        assert_true(holds_for_seed(seed));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_target_holds_every_shard_and_ends_equal_to_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
