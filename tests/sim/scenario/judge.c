#include "tests/sim/scenario/judge.h"

#include <inttypes.h>

#include "tests/sim/runtime/trace.h"

static const char *describe(const Part *part)
{
    return pool_format("transaction %u of %s", part->transaction, part->binlog->server->host);
}

/* In optimistic mode a column that one shard has dropped stays for the others, with the values that
 * it had. It may also go, and come back empty for a shard that adds it late. */
static void check_added_columns(const Workload *workload, const Table *table, const Value *row,
                                const RowVersion *version)
{
    uint32_t unseen = version->columns & ~workload->dropped_columns;
    for (unsigned i = FIRST_ADDED_COLUMN; i < table->columns.count; i++) {
        unsigned column = added_column_number(table->columns.items[i]);
        bool is_stale = workload->dropped_columns >> column & 1 &&
                        (row[i].kind == VALUE_NULL || !(version->columns >> column & 1));
        if (!is_stale && value_compare(row[i], row_version_value(version, column)) != 0)
            fail("serial %" PRId64 " has the wrong value in c%u", version->serial, column);
        unseen &= ~(1U << column);
    }
    if (unseen)
        fail("%s is in the target before the DDL that it follows", describe(version->written_by));
}

static const RowVersion *identify(const Workload *workload, const Table *table, const Value *row)
{
    uint64_t serial = (uint64_t)row[SERIAL_COLUMN].number;
    const RowVersion *version =
        serial < workload->versions.count ? workload->versions.items[serial] : NULL;
    if (!version || version->id != row[ID_COLUMN].number)
        fail("%s has a row that no source wrote, with serial %" PRIu64, table->name, serial);
    if (!g_str_equal(version->table, table->first_name))
        fail("%s has gone into the wrong table", describe(version->written_by));
    check_added_columns(workload, table, row, version);
    return version;
}

/* By serial number, whether the target has that version. */
static bool *find_present(const Workload *workload, const Server *target)
{
    bool *present = pool_new(bool, workload->versions.count);
    for (unsigned i = 0; i < target->tables.count; i++) {
        const Table *table = target->tables.items[i];
        for (unsigned k = 0; g_str_equal(table->schema, SCHEMA) && k < table->rows->count; k++) {
            const Value *row = ((Row *)table->rows->items[k])->committed;
            if (!row)
                continue;
            const RowVersion *version = identify(workload, table, row);
            if (present[version->serial])
                fail("%s is in the target twice", describe(version->written_by));
            present[version->serial] = true;
        }
    }
    return present;
}

static bool is_applied(const bool *present, const Part *part)
{
    return part && present[part->receipt->serial];
}

void judge_rows(const Workload *workload, const Server *target)
{
    const bool *present = find_present(workload, target);
    for (unsigned serial = 0; serial < workload->versions.count; serial++) {
        const RowVersion *version = workload->versions.items[serial];
        bool written = is_applied(present, version->written_by);
        bool replaced = is_applied(present, version->replaced_by);
        if (replaced && !written)
            fail("%s is in the target without %s, whose row it changes",
                 describe(version->replaced_by), describe(version->written_by));
        if (present[serial] != (written && !replaced))
            fail("%s is not whole in the target: serial %u is %s",
                 describe(replaced ? version->replaced_by : version->written_by), serial,
                 present[serial] ? "there" : "missing");
    }
}

void judge_synced(const Workload *workload, const Server *target, const Binlog *binlog)
{
    const bool *present = find_present(workload, target);
    for (unsigned serial = 0; serial < workload->versions.count; serial++) {
        const Part *part = ((const RowVersion *)workload->versions.items[serial])->written_by;
        if (part->binlog == binlog && !is_applied(present, part))
            fail("the task is synced, but the target lacks %s", describe(part));
    }
}

static bool have_same_columns(const Table *a, const Table *b)
{
    for (unsigned i = 0; i < a->columns.count; i++)
        if (table_find_column(b, ((Column *)a->columns.items[i])->name) != (int)i)
            return false;
    return a->columns.count == b->columns.count;
}

void judge_definitions(const Workload *workload, const Server *target)
{
    for (unsigned i = 0; i < workload->tables.count; i++) {
        const SourceTable *table = workload->tables.items[i];
        const char *name = table->is_shard ? MERGED_TABLE : table->name;
        const Table *copy = server_find_table(target, SCHEMA, name);
        if (!copy || !g_str_equal(copy->first_name, table->target))
            fail("the name %s means another table on the target than on the source", name);
        if (!have_same_columns(source_table_definition(table), copy))
            fail("%s has other columns on the target than on the source", name);
    }
}
