#include "tests/sim/server/binlog.h"

#include <string.h>

#include "tests/sim/runtime/trace.h"

enum {
    MOST_BYTES = 96 << 10,
    FIRST_OFFSET = 4,
    SIZE_OFFSET = 9, /* in an event's header; its end follows */

    QUERY = 2,
    XID = 16,
    TABLE_MAP = 19,
    WRITE_ROWS = 30,
    UPDATE_ROWS = 31,
    DELETE_ROWS = 32,
    GTID = 33,
    ANONYMOUS_GTID = 34,

    TYPE_BIGINT = 8,
    METADATA_SIGNEDNESS = 1,
    METADATA_NAMES = 4,
    METADATA_PRIMARY_KEY = 8,
    STATUS_COLLATIONS = 4,
    UTF8MB4_0900_AI_CI = 255,
    ENDS_STATEMENT = 1,
    TABLE_ID = 100, /* a map holds only until its statement ends */
};

Binlog *binlog_new(Server *server, bool has_gtids)
{
    Binlog *binlog = pool_new(Binlog, 1);
    *binlog = (Binlog){server, has_gtids, pool_alloc(MOST_BYTES), .size = FIRST_OFFSET};
    server->binlog_size = binlog->size;
    return binlog;
}

static void put(Binlog *binlog, uint64_t number, size_t size)
{
    if (binlog->size + size > MOST_BYTES)
        fail("the workload is too large for the simulated binlog");
    for (; size > 0; size--, number >>= 8)
        binlog->bytes[binlog->size++] = (uint8_t)number;
}

static void put_text(Binlog *binlog, const char *text)
{
    while (*text)
        put(binlog, (uint8_t)*text++, 1);
}

static void put_counted(Binlog *binlog, const char *text)
{
    put(binlog, strlen(text), 1);
    put_text(binlog, text);
}

static size_t open_event(Binlog *binlog, unsigned type)
{
    size_t start = binlog->size;
    put(binlog, BINLOG_CREATED, 4);
    put(binlog, type, 1);
    put(binlog, 1, 4);  /* the server's ID */
    put(binlog, 0, 10); /* size, end and flags */
    return start;
}

static void close_event(Binlog *binlog, size_t start)
{
    size_t end = binlog->size;
    binlog->size = start + SIZE_OFFSET;
    put(binlog, end - start, 4);
    put(binlog, end, 4);
    binlog->size = end;
}

static void write_gtid(Binlog *binlog)
{
    size_t start = open_event(binlog, binlog->has_gtids ? GTID : ANONYMOUS_GTID);
    put(binlog, 0, 1); /* flags */
    for (const char *at = binlog->server->uuid; *at; at += 2) {
        at += *at == '-';
        put(binlog, (unsigned)(g_ascii_xdigit_value(at[0]) << 4 | g_ascii_xdigit_value(at[1])), 1);
    }
    put(binlog, binlog->ends.count + 1, 8);
    close_event(binlog, start);
}

static void write_query(Binlog *binlog, const char *schema, const char *sql)
{
    size_t start = open_event(binlog, QUERY);
    put(binlog, 0, 8); /* the thread, and the time taken */
    put(binlog, strlen(schema), 1);
    put(binlog, 0, 2); /* the error */
    put(binlog, 7, 2); /* the size of the status that follows */
    put(binlog, STATUS_COLLATIONS, 1);
    for (unsigned i = 0; i < 3; i++)
        put(binlog, UTF8MB4_0900_AI_CI, 2);
    put_text(binlog, schema);
    put(binlog, 0, 1);
    put_text(binlog, sql);
    close_event(binlog, start);
}

const char *binlog_gtids_before(const Binlog *binlog, uint64_t offset)
{
    for (unsigned i = 0; i < binlog->ends.count; i++)
        if (GPOINTER_TO_SIZE(binlog->ends.items[i]) == offset)
            return binlog->has_gtids ? pool_format("%s:1-%u", binlog->server->uuid, i + 1) : "";
    return offset == FIRST_OFFSET ? "" : NULL;
}

static void end_transaction(Binlog *binlog)
{
    list_push(&binlog->ends, GSIZE_TO_POINTER(binlog->size));
    binlog->server->binlog_size = binlog->size;
    binlog->server->gtids = binlog_gtids_before(binlog, binlog->size);
    fiber_wake(binlog);
}

void binlog_write_ddl(Binlog *binlog, const char *schema, const char *sql)
{
    write_gtid(binlog);
    write_query(binlog, schema, sql);
    end_transaction(binlog);
}

void binlog_begin(Binlog *binlog)
{
    write_gtid(binlog);
    write_query(binlog, "", "BEGIN");
}

void binlog_commit(Binlog *binlog)
{
    size_t start = open_event(binlog, XID);
    put(binlog, binlog->ends.count, 8);
    close_event(binlog, start);
    end_transaction(binlog);
}

static size_t bitmap_size(const Table *table)
{
    return (table->columns.count + 7) / 8;
}

static void write_table_map(Binlog *binlog, const Table *table)
{
    size_t start = open_event(binlog, TABLE_MAP);
    put(binlog, TABLE_ID, 8); /* and two bytes of flags */
    put_counted(binlog, table->schema);
    put(binlog, 0, 1);
    put_counted(binlog, table->name);
    put(binlog, 0, 1);
    put(binlog, table->columns.count, 1);
    uint64_t nullable = 0, names_size = 0;
    for (unsigned i = 0; i < table->columns.count; i++) {
        const Column *column = table->columns.items[i];
        put(binlog, TYPE_BIGINT, 1);
        nullable |= (uint64_t)!column->not_null << i;
        names_size += 1 + strlen(column->name);
    }
    put(binlog, 0, 1); /* the type has no parameters */
    put(binlog, nullable, bitmap_size(table));
    put(binlog, METADATA_SIGNEDNESS, 1);
    put(binlog, bitmap_size(table), 1);
    put(binlog, 0, bitmap_size(table));
    put(binlog, METADATA_NAMES, 1);
    put(binlog, names_size, 1);
    for (unsigned i = 0; i < table->columns.count; i++)
        put_counted(binlog, ((Column *)table->columns.items[i])->name);
    if (table->key) {
        put(binlog, METADATA_PRIMARY_KEY, 1);
        put(binlog, 1, 1);
        put(binlog, (unsigned)g_bit_nth_lsf(table->key, -1), 1);
    }
    close_event(binlog, start);
}

static void put_image(Binlog *binlog, const Table *table, const Value *image)
{
    uint64_t nulls = 0;
    for (unsigned i = 0; i < table->columns.count; i++)
        nulls |= (uint64_t)(image[i].kind == VALUE_NULL) << i;
    put(binlog, nulls, bitmap_size(table));
    for (unsigned i = 0; i < table->columns.count; i++)
        if (image[i].kind != VALUE_NULL)
            put(binlog, (uint64_t)image[i].number, 8);
}

void binlog_write_row(Binlog *binlog, const Table *table, const Value *before, const Value *after)
{
    write_table_map(binlog, table);
    size_t start = open_event(binlog, !before ? WRITE_ROWS : after ? UPDATE_ROWS : DELETE_ROWS);
    put(binlog, TABLE_ID, 6);
    put(binlog, ENDS_STATEMENT, 2);
    put(binlog, 2, 2); /* the size of the extra data, which counts itself */
    put(binlog, table->columns.count, 1);
    put(binlog, UINT64_MAX, bitmap_size(table)); /* every column is present */
    if (before && after)
        put(binlog, UINT64_MAX, bitmap_size(table));
    if (before)
        put_image(binlog, table, before);
    if (after)
        put_image(binlog, table, after);
    close_event(binlog, start);
}
