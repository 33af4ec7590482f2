#include "tests/unit/shard/shard_script.h"

enum {
    MAX_SHARDS = 6,
    MAX_FREE_ENTRIES = 30,
};

unsigned pick(GRand *random, unsigned count)
{
    return (unsigned)g_rand_int_range(random, 0, (gint32)count);
}

/* Change i may drop column i, which all have at first, and add column MAX_CHANGES + i. */
static void make_series(Script *script, GRand *random)
{
    script->first_definition = (1U << MAX_CHANGES) - 1;
    script->change_count = 1 + pick(random, MAX_CHANGES);
    for (unsigned i = 0; i < script->change_count; i++) {
        Change *change = &script->changes[i];
        unsigned kind = pick(random, 7);
        change->adds = kind < 3 || kind == 5 ? 1U << (MAX_CHANGES + i) : 0;
        change->drops = kind >= 3 && kind <= 5 ? 1U << i : 0;
        change->own = script->optimistic && kind < 5;
        const Change *last = i > 0 ? change - 1 : NULL;
        if (!script->optimistic && last && (last->adds || last->drops) && pick(random, 6) == 0) {
            *change = (Change){.adds = last->drops, .drops = last->adds};
            script->repeats = true;
        }
        g_snprintf(change->meaning, sizeof change->meaning, "+%x -%x %u", change->adds,
                   change->drops, change->adds || change->drops ? 0 : i);
    }
}

typedef struct {
    unsigned table;
    unsigned shard;
    unsigned rounds;
    uint32_t made; /* a bit for each change */
    uint32_t definition;
} Table;

typedef struct {
    const Script *script;
    GRand *random;
    Binlog *binlog;
    Table tables[MAX_SHARDS];
    unsigned count;
    unsigned next_number;
} Writer;

static Entry *log_entry(Writer *writer, EntryKind kind, const Table *table)
{
    g_assert(writer->binlog->length < MAX_ENTRIES);
    Entry *entry = &writer->binlog->entries[writer->binlog->length++];
    *entry = (Entry){kind, table->table,  table->table,      table->shard,
                     0,    table->rounds, table->definition, table->definition};
    return entry;
}

/* False if the table has made them all. */
static bool alter(Writer *writer, Table *table)
{
    const Script *script = writer->script;
    unsigned choices[MAX_CHANGES];
    unsigned count = 0;
    bool has_round = false;
    for (unsigned i = 0; i < script->change_count; i++) {
        if ((table->made & 1U << i) || (has_round && !script->changes[i].own))
            continue;
        has_round |= !script->changes[i].own;
        choices[count++] = i;
    }
    if (count == 0)
        return false;
    Entry *entry = log_entry(writer, ENTRY_ALTER, table);
    entry->change = choices[pick(writer->random, count)];
    const Change *change = &script->changes[entry->change];
    table->made |= 1U << entry->change;
    table->rounds += !change->own;
    entry->after = table->definition = (table->definition | change->adds) & ~change->drops;
    return true;
}

/* Where two versions have one definition, only LIKE can tell which is meant. */
static void create(Writer *writer, const Table *model)
{
    Table *table = &writer->tables[writer->count++];
    *table = *model;
    table->table = table->shard = writer->next_number++;
    bool like = writer->script->repeats || pick(writer->random, 2);
    log_entry(writer, like ? ENTRY_CREATE_LIKE : ENTRY_CREATE, table)->other = model->table;
}

static void write_any(Writer *writer, bool may_empty)
{
    Table *table = &writer->tables[pick(writer->random, writer->count)];
    unsigned dice = pick(writer->random, 20);
    if (dice < 6) {
        alter(writer, table);
    } else if (dice < 8 && writer->count < MAX_SHARDS) {
        create(writer, table);
    } else if (dice == 8 && (writer->count > 1 || may_empty)) {
        log_entry(writer, ENTRY_DROP, table);
        *table = writer->tables[--writer->count];
    } else if (dice == 9) {
        table->table = log_entry(writer, ENTRY_RENAME, table)->table = writer->next_number++;
    } else {
        log_entry(writer, ENTRY_ROW, table);
    }
}

static void write_binlog(const Script *script, GRand *random, Binlog *binlog, bool may_empty)
{
    Writer writer = {.script = script, .random = random, .binlog = binlog};
    binlog->first_tables = writer.count = writer.next_number = 1 + pick(random, 3);
    for (unsigned i = 0; i < writer.count; i++)
        writer.tables[i] = (Table){.table = i, .shard = i, .definition = script->first_definition};
    for (unsigned left = pick(random, MAX_FREE_ENTRIES); left > 0 && writer.count > 0; left--)
        write_any(&writer, may_empty);
    binlog->listed_tables = pick(random, 4) == 0 ? writer.next_number : binlog->first_tables;
    while (writer.count > 0) {
        Table *table = &writer.tables[pick(random, writer.count)];
        bool altered = alter(&writer, table);
        if (!altered || pick(random, 2))
            log_entry(&writer, ENTRY_ROW, table);
        if (!altered)
            *table = writer.tables[--writer.count];
    }
}

void script_make(Script *script, GRand *random)
{
    *script = (Script){.optimistic = pick(random, 3) == 0};
    script->source_count = 1 + pick(random, MAX_SOURCES);
    make_series(script, random);
    for (unsigned i = 0; i < script->source_count; i++)
        write_binlog(script, random, &script->binlogs[i], i > 0);
}
