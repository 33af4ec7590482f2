#include "tests/sim/scenario/workload.h"

#include <stdlib.h>

#include "tests/sim/runtime/random.h"
#include "tests/sim/runtime/trace.h"

enum {
    /* With 16 in one batch the product would use a temporary table, which the server lacks. */
    MOST_KEYLESS_SEARCHES = 15,
    TRANSACTIONS_PER_DDL = 14,
};

Value row_version_value(const RowVersion *version, unsigned added_column)
{
    return version->columns >> added_column & 1
               ? value_of_number(version->serial * 100 + added_column)
               : SQL_NULL;
}

unsigned added_column_number(const Column *column)
{
    return (unsigned)strtoul(column->name + 1, NULL, 10);
}

const Table *source_table_definition(const SourceTable *table)
{
    return server_find_table(table->binlog->server, SCHEMA, table->name);
}

static void create_table(Server *server, const char *name, bool has_key)
{
    server_run(server, pool_format("CREATE DATABASE IF NOT EXISTS " SCHEMA "; CREATE TABLE IF NOT "
                                   "EXISTS " SCHEMA ".%s (id bigint NOT NULL, serial bigint NOT "
                                   "NULL%s)",
                                   name, has_key ? ", PRIMARY KEY (id)" : ""));
}

static void add_table(Workload *workload, Server *target, Binlog *binlog, const char *name,
                      bool has_key)
{
    SourceTable *table = pool_new(SourceTable, 1);
    bool is_shard = g_str_has_prefix(name, "shard_");
    *table = (SourceTable){binlog, name, is_shard ? MERGED_TABLE : name, .is_shard = is_shard};
    create_table(binlog->server, table->name, has_key);
    create_table(target, table->target, has_key);
    list_push(&workload->tables, table);
}

/* No name comes twice, so a statement that runs twice fails or shows. */
static const char *invent_alteration(Workload *workload, const List *droppable)
{
    if (droppable->count == 0 || !random_one_in(3))
        return pool_format("ADD COLUMN c%u bigint", workload->added_columns++);
    const Column *column = droppable->items[random_between(0, droppable->count - 1)];
    workload->dropped_columns |= 1U << added_column_number(column);
    return pool_format("DROP COLUMN %s", column->name);
}

static void plan_shard_ddl(Workload *workload)
{
    List added = {0};
    for (unsigned count = random_between(1, 2); count > 0; count--) {
        Column column = {.name = pool_format("c%u", workload->added_columns)};
        list_push(&workload->shard_ddl, invent_alteration(workload, &added));
        list_push(&added, pool_copy(&column, sizeof column));
    }
}

Workload *workload_new(Server *target, List binlogs)
{
    Workload *workload = pool_new(Workload, 1);
    workload->binlogs = binlogs;
    if (binlogs.count == 1) {
        add_table(workload, target, binlogs.items[0], "left_side", true);
        add_table(workload, target, binlogs.items[0], "right_side", true);
        add_table(workload, target, binlogs.items[0], "keyless", false);
        return workload;
    }
    bool has_key = !random_one_in(3);
    for (unsigned i = 0; i < binlogs.count; i++) {
        add_table(workload, target, binlogs.items[i], "shard_1", has_key);
        if (random_one_in(3))
            add_table(workload, target, binlogs.items[i], "shard_2", has_key);
        if (random_one_in(2))
            add_table(workload, target, binlogs.items[i], pool_format("own_%u", i + 1), true);
    }
    plan_shard_ddl(workload);
    return workload;
}

static const Value *image_of(const RowVersion *version, const Table *definition)
{
    if (!version)
        return NULL;
    Value *image = pool_new(Value, definition->columns.count);
    image[ID_COLUMN] = value_of_number(version->id);
    image[SERIAL_COLUMN] = value_of_number(version->serial);
    for (unsigned i = FIRST_ADDED_COLUMN; i < definition->columns.count; i++)
        image[i] = row_version_value(version, added_column_number(definition->columns.items[i]));
    return image;
}

/* It replaces before, which may be NULL. */
static RowVersion *new_version(Workload *workload, const SourceTable *table, const Part *part,
                               const RowVersion *before)
{
    const Table *definition = source_table_definition(table);
    RowVersion *version = pool_new(RowVersion, 1);
    int64_t serial = workload->versions.count;
    bool keeps_id = before && !random_one_in(5);
    *version =
        (RowVersion){table->target, keeps_id ? before->id : serial, serial, .written_by = part};
    for (unsigned i = FIRST_ADDED_COLUMN; i < definition->columns.count; i++)
        version->columns |= 1U << added_column_number(definition->columns.items[i]);
    list_push(&workload->versions, version);
    return version;
}

static void log_change(const SourceTable *table, const RowVersion *before, const RowVersion *after)
{
    const Table *definition = source_table_definition(table);
    binlog_write_row(table->binlog, definition, image_of(before, definition),
                     image_of(after, definition));
}

static void change_row(Workload *workload, SourceTable *table, const Part *part)
{
    RowVersion *before = NULL;
    if (table->live.count > 0 && !random_one_in(3) &&
        (source_table_definition(table)->key ||
         workload->keyless_searches++ < MOST_KEYLESS_SEARCHES)) {
        before = table->live.items[random_between(0, table->live.count - 1)];
        before->replaced_by = part;
        list_remove(&table->live, before);
    }
    RowVersion *after =
        before && random_one_in(4) ? NULL : new_version(workload, table, part, before);
    if (after)
        list_push(&table->live, after);
    log_change(table, before, after);
}

static Part *begin_part(Workload *workload, const SourceTable *table)
{
    Part *part = pool_new(Part, 1);
    *part = (Part){table->binlog, .transaction = table->binlog->ends.count + 1};
    part->receipt = new_version(workload, table, part, NULL);
    log_change(table, NULL, part->receipt);
    return part;
}

static SourceTable *pick_table(const Workload *workload, const Binlog *binlog)
{
    for (;;) {
        SourceTable *table = workload->tables.items[random_between(0, workload->tables.count - 1)];
        if (!binlog || table->binlog == binlog)
            return table;
    }
}

static void write_transaction(Workload *workload, SourceTable *table)
{
    Binlog *binlog = table->binlog;
    unsigned first_serial = workload->versions.count;
    binlog_begin(binlog);
    const Part *part = begin_part(workload, table);
    for (unsigned rows = random_between(1, random_one_in(8) ? 8 : 2); rows > 0; rows--) {
        SourceTable *next = random_one_in(3) ? pick_table(workload, binlog) : table;
        if (next != table && (next->is_shard || table->is_shard))
            part = begin_part(workload, next);
        table = next;
        change_row(workload, table, part);
    }
    binlog_commit(binlog);
    trace("%s commits transaction %u, with serials %u to %u, up to offset %zu",
          binlog->server->host, binlog->ends.count, first_serial, workload->versions.count - 1,
          binlog->size);
}

static void write_ddl(Binlog *binlog, const char *sql)
{
    server_run(binlog->server, sql);
    binlog_write_ddl(binlog, SCHEMA, sql);
    trace("%s runs %s, up to offset %zu", binlog->server->host, sql, binlog->size);
}

static void alter(const SourceTable *table, const char *alteration)
{
    write_ddl(table->binlog, pool_format("ALTER TABLE " SCHEMA ".%s %s", table->name, alteration));
}

/* A second run of this statement would succeed, and undo the first. */
static void swap_names(SourceTable *one, SourceTable *other)
{
    const char *name = one->name;
    write_ddl(one->binlog, pool_format("RENAME TABLE " SCHEMA ".%s TO " SCHEMA ".spare, " SCHEMA
                                       ".%s TO " SCHEMA ".%s, " SCHEMA ".spare TO " SCHEMA ".%s",
                                       name, other->name, name, other->name));
    one->name = other->name;
    other->name = name;
}

static void change_definition(Workload *workload, SourceTable *table)
{
    if (workload->binlogs.count == 1 && random_one_in(3)) {
        swap_names(workload->tables.items[0], workload->tables.items[1]);
        return;
    }
    List added = source_table_definition(table)->columns;
    added.items += FIRST_ADDED_COLUMN;
    added.count -= FIRST_ADDED_COLUMN;
    alter(table, invent_alteration(workload, &added));
}

static bool advance_shard(const Workload *workload, SourceTable *table)
{
    if (!table->is_shard || table->shard_ddl_done == workload->shard_ddl.count)
        return false;
    alter(table, workload->shard_ddl.items[table->shard_ddl_done++]);
    return true;
}

void workload_run(Workload *workload)
{
    for (unsigned left = random_between(10, 28); left > 0; left--) {
        if (random_one_in(3))
            fiber_sleep(random_duration_us(400 * MILLISECOND));
        SourceTable *table = pick_table(workload, NULL);
        if (table->is_shard && random_one_in(4))
            advance_shard(workload, table);
        else if (!table->is_shard && random_one_in(TRANSACTIONS_PER_DDL))
            change_definition(workload, table);
        write_transaction(workload, table);
    }
    for (unsigned i = 0; i < workload->tables.count; i++)
        while (advance_shard(workload, workload->tables.items[i]))
            write_transaction(workload, workload->tables.items[i]);
}
