#include "loader/steps/reuse.h"

#include "tests/unit/unit.h"

typedef struct {
    TaskConfig task;
    InstanceConfig instance;
    LoaderOptions options;
    Inventory *inventory;
    Ledger *ledger;
    History *history;
} World;

static void world_init(World *world)
{
    *world = (World){.ledger = ledger_new(), .history = history_new()};
    world->options.subtask = (SyncerOptions){.task = &world->task, .instance = &world->instance};
    world->inventory = inventory_new(&world->options, &(DbServer){0});
}

static void world_clear(World *world)
{
    history_free(world->history);
    ledger_free(world->ledger);
    inventory_free(world->inventory);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(World, world_clear)

static LedgerEntry *add_table(World *world, char *table, const char *key_type)
{
    TableName name = {"d", table};
    g_autofree char *text =
        g_strdup_printf("CREATE TABLE t (k %s PRIMARY KEY) CHARSET latin1", key_type);
    SourceObject *object = inventory_add(world->inventory, SOURCE_TABLE, &name, &name);
    object->def = table_def_parse(text, false, NULL);
    object->in_snapshot = true;
    return ledger_add(world->ledger, &name, &name, ENTRY_COUNTED);
}

static char *bound_of(int number)
{
    g_autofree char *text = g_strdup_printf("%d", number);
    GString *hex = g_string_new(NULL);
    for (const char *c = text; *c; c++)
        g_string_append_printf(hex, "%02x", *c);
    return g_string_free(hex, false);
}

static void add_chunk(LedgerEntry *entry, uint64_t number, char *after, char *through)
{
    g_array_append_vals(entry->chunks, &(CopyChunk){number, {after, through}, 1}, 1);
}

static ReuseKind judge(const World *world, const LedgerEntry *entry)
{
    g_autoptr(CopyOrder) copy_order = copy_order_new(world->inventory);
    g_autoptr(GHashTable) reuses =
        reuse_decide(world->ledger, world->inventory, copy_order, world->history);
    return ((const Reuse *)g_hash_table_lookup(reuses, &entry->name))->kind;
}

static bool range_holds(const RangeKey *key, const KeyRange *range, const char *bound)
{
    g_autoptr(KeySpans) spans = key_spans_new(key, NULL, NULL);
    key_spans_add(spans, range);
    bool held = false;
    assert_true(key_spans_hold(spans, bound, &held, NULL));
    return held;
}

/* A key is admitted if its chunk is committed, and lies in exactly one gap if not. */
UNIT_TEST(gate_and_gaps_share_out_all_keys)
{
    enum {
        CHUNKS = 12,
        WIDTH = 19,
        FIRST = -110
    };
    MapColumn column = {.type = CELL_INTEGER, .length = 4};
    TableMap map = {.column_count = 1, .columns = &column};
    for (unsigned done = 1; done + 1 < 1U << CHUNKS; done += 23) {
        g_auto(World) world;
        world_init(&world);
        LedgerEntry *entry = add_table(&world, "t", "INT");
        for (int i = 0; i < CHUNKS; i++)
            if (done >> i & 1)
                add_chunk(entry, (uint64_t)i, i > 0 ? bound_of(FIRST + i * WIDTH) : NULL,
                          i + 1 < CHUNKS ? bound_of(FIRST + (i + 1) * WIDTH) : NULL);
        g_autoptr(GArray) gaps = ledger_entry_gaps(entry);
        g_autoptr(RangeKey) key = range_key_new(inventory_find(world.inventory, &entry->name)->def);
        g_autoptr(CopyOrder) copy_order = copy_order_new(world.inventory);
        g_autoptr(ChunkGate) chunks =
            chunk_gate_new(world.ledger, world.inventory, copy_order, NULL);
        Gate gate = chunk_gate_as_gate(chunks);
        for (int32_t k = FIRST + 1; k <= FIRST + CHUNKS * WIDTH; k++) {
            bool copied = done >> (k - FIRST - 1) / WIDTH & 1;
            int32_t stored = GINT32_TO_LE(k);
            Cell cell = {(const uint8_t *)&stored, sizeof stored, CELL_PRESENT};
            bool admitted = !copied;
            assert_true(
                gate.admit_row(gate.data, &entry->name, &map, NULL, &cell, &admitted, NULL));
            assert_int_equal(admitted, copied);
            g_autofree char *bound = bound_of(k);
            unsigned holders = 0;
            for (guint i = 0; i < gaps->len; i++)
                holders += range_holds(key, &g_array_index(gaps, CopyChunk, i).range, bound);
            assert_int_equal(holders, !copied);
        }
    }
}

UNIT_TEST(a_partial_copy_is_kept_only_if_the_binlog_can_place_its_rows)
{
    g_auto(World) world;
    world_init(&world);
    LedgerEntry *number = add_table(&world, "number", "INT");
    LedgerEntry *text = add_table(&world, "text", "CHAR(3)");
    add_chunk(number, 0, NULL, bound_of(5));
    add_chunk(text, 0, NULL, bound_of(5));
    assert_int_equal(judge(&world, text), REUSE_KEEP);

    history_touch(world.history, &number->name)->changed = true;
    history_touch(world.history, &text->name)->changed = true;
    assert_int_equal(judge(&world, number), REUSE_KEEP);
    assert_int_equal(judge(&world, text), REUSE_KEEP);

    history_touch(world.history, &number->name)->partial = true;
    history_touch(world.history, &number->name)->assigned = column_mask_of(1);
    assert_int_equal(judge(&world, number), REUSE_KEEP);
    history_touch(world.history, &number->name)->assigned = column_mask_of(0);
    add_chunk(text, 1, bound_of(5), NULL);
    assert_int_equal(judge(&world, number), REUSE_RECOPY);
    assert_int_equal(judge(&world, text), REUSE_KEEP);
    World blind = world;
    blind.history = NULL;
    assert_int_equal(judge(&blind, text), REUSE_RECOPY);

    world.instance.copy.where = "k > 1";
    assert_int_equal(judge(&world, text), REUSE_RECOPY);
    *history_touch(world.history, &(TableName){.schema = "d"}) =
        (Touch){.first_ddl = {.file = "b.000001"}, .dropped = true};
    assert_int_equal(judge(&world, text), REUSE_REDEFINE);
}

UNIT_TEST(cascades_are_followed_through_tables)
{
    g_auto(World) world;
    world_init(&world);
    char *names[] = {"grandchild", "child", "parent"};
    LedgerEntry *entries[G_N_ELEMENTS(names)];
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        entries[i] = add_table(&world, names[i], "INT");
        add_chunk(entries[i], 0, NULL, NULL);
        if (i == 0)
            continue;
        ForeignKey cascade = {.on_delete = true};
        table_name_set(&cascade.parent, "d", names[i]);
        table_name_set(&cascade.child, "d", names[i - 1]);
        g_array_append_val(world.inventory->cascades, cascade);
    }
    *history_touch(world.history, &entries[2]->name) = (Touch){.changed = true, .updated = true};
    assert_int_equal(judge(&world, entries[1]), REUSE_KEEP);
    history_touch(world.history, &entries[2]->name)->deleted = true;
    assert_int_equal(judge(&world, entries[0]), REUSE_KEEP);

    /* The target cannot cascade from rows that it does not have. */
    g_array_index(entries[2]->chunks, CopyChunk, 0).range.through = bound_of(5);
    assert_int_equal(judge(&world, entries[0]), REUSE_RECOPY);
    assert_int_equal(judge(&world, entries[2]), REUSE_KEEP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gate_and_gaps_share_out_all_keys),
        cmocka_unit_test(a_partial_copy_is_kept_only_if_the_binlog_can_place_its_rows),
        cmocka_unit_test(cascades_are_followed_through_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
