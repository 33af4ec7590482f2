/* The reader of PostgreSQL, where a MySQL database is a schema. */
#include "checker/postgres/dialect.h"
#include "checker/postgres/link.h"
#include "checker/row/value.h"
#include "lib/base/error.h"
#include "lib/db/quote.h"

enum {
    MAX_VALUE_BYTES = 1 << 30,
    UNLIMITED_DIGITS = 16383,
    MICROSECOND_DIGITS = 6,
};

typedef struct {
    Reader reader;
    PostgresLink *link;
    const char *zone; /* the session's; NULL for UTC */
} PostgresReader;

static bool run(Reader *reader, const char *sql, WireVisit *visit, void *data, GError **error)
{
    return postgres_link_run(((PostgresReader *)reader)->link, sql, visit, data, error);
}

static bool run_on(Reader *reader, const TablePart *part, const GString *sql, WireVisit *visit,
                   void *data, GError **error)
{
    PostgresReader *postgres = (PostgresReader *)reader;
    const char *zone = part->zone ? part->zone : "UTC";
    if (g_strcmp0(postgres->zone, part->zone) != 0) {
        /* As a name, an offset would count westwards. */
        g_autofree char *set =
            sql_format(g_ascii_isalpha(*zone) ? "SET TIME ZONE %q"
                                              : "SET TIME ZONE INTERVAL %q HOUR TO MINUTE",
                       zone);
        postgres->zone = part->zone;
        if (!run(reader, set, NULL, NULL, error))
            return false;
    }
    return run(reader, sql->str, visit, data, error);
}

static const char *text_at(const Slice *row, unsigned column)
{
    return (const char *)row[column].data;
}

static bool take_number(void *number, const Slice *row, G_GNUC_UNUSED GError **error)
{
    *(uint64_t *)number = g_ascii_strtoull(text_at(row, 0), NULL, 10);
    return true;
}

static bool take_table(void *tables, const Slice *row, G_GNUC_UNUSED GError **error)
{
    ListedTable table = {0};
    table_name_set(&table.name, text_at(row, 0), text_at(row, 1));
    g_array_append_val(tables, table);
    return true;
}

#define RELATIONS " FROM pg_class c JOIN pg_namespace n ON n.oid=c.relnamespace WHERE "

static bool list_tables(Reader *reader, GArray *tables, GError **error)
{
    return run(reader,
               "SELECT nspname, relname" RELATIONS "relkind IN ('r','p') AND NOT relispartition "
               "AND nspname NOT IN ('pg_catalog','information_schema')",
               take_table, tables, error);
}

typedef struct {
    TableName *name;
    TableShape *shape;
    uint64_t oid;
} Description;

static bool take_relation(void *data, const Slice *row, GError **error)
{
    Description *description = data;
    table_name_set(description->name, text_at(row, 1), text_at(row, 2));
    return take_number(&description->oid, row, error);
}

static void read_type(ColumnDef *column, const char *name, const char *spelt)
{
    static const struct {
        const char *name;
        ColumnType type;
        uint32_t length;
        unsigned scale;
    } TYPES[] = {
        {"bool", COLUMN_INTEGER, 1, 0},
        {"int2", COLUMN_INTEGER, 2, 0},
        {"int4", COLUMN_INTEGER, 4, 0},
        {"int8", COLUMN_INTEGER, 8, 0},
        {"float4", COLUMN_FLOAT, 0, 0},
        {"float8", COLUMN_DOUBLE, 0, 0},
        {"numeric", COLUMN_DECIMAL, 2 * UNLIMITED_DIGITS, UNLIMITED_DIGITS},
        {"bit", COLUMN_BIT, 1, 0},
        {"date", COLUMN_DATE, 0, 0},
        {"time", COLUMN_TIME, 0, MICROSECOND_DIGITS},
        {"interval", COLUMN_TIME, 0, MICROSECOND_DIGITS},
        {"timestamp", COLUMN_DATETIME, 0, MICROSECOND_DIGITS},
        {"timestamptz", COLUMN_TIMESTAMP, 0, MICROSECOND_DIGITS},
        {"bpchar", COLUMN_CHAR, MAX_VALUE_BYTES, 0},
        {"varchar", COLUMN_VARCHAR, MAX_VALUE_BYTES, 0},
        {"json", COLUMN_JSON, 0, 0},
        {"jsonb", COLUMN_JSON, 0, 0},
        {"uuid", COLUMN_UUID, 0, 0},
    };
    column->type = COLUMN_TEXT;
    for (size_t i = 0; i < G_N_ELEMENTS(TYPES); i++)
        if (g_str_equal(name, TYPES[i].name))
            *column =
                (ColumnDef){column->name, TYPES[i].type, TYPES[i].length, .scale = TYPES[i].scale};
    const char *sizes = strchr(spelt, '(');
    char *end = NULL;
    uint32_t size = sizes ? (uint32_t)g_ascii_strtoull(sizes + 1, &end, 10) : 0;
    if (sizes && fit_is_moment(column)) {
        column->scale = size;
    } else if (sizes) {
        column->length = size;
        column->scale = *end == ',' ? (unsigned)MAX(g_ascii_strtoll(end + 1, NULL, 10), 0) : 0;
    }
    if (column->type == COLUMN_BIT && column->length > 64)
        column->type = COLUMN_TEXT;
    if (column->type >= COLUMN_CHAR && column->type <= COLUMN_TEXT) {
        column->charset = g_strdup(g_str_equal(name, "bytea") ? "binary" : "utf8mb4");
        column->collation = g_strdup("");
    }
}

static bool take_column(void *data, const Slice *row, G_GNUC_UNUSED GError **error)
{
    TableShape *shape = data;
    ColumnDef *column = table_def_add_column(shape->def, text_at(row, 0));
    read_type(column, text_at(row, 1), text_at(row, 2));
    column->nullable = *text_at(row, 3) == 'f';
    column->generated = *text_at(row, 4) == 't';
    g_ptr_array_add(shape->types, g_strdup(text_at(row, 2)));
    return true;
}

static bool take_key_part(void *data, const Slice *row, G_GNUC_UNUSED GError **error)
{
    TableDef *def = data;
    KeyDef *key = def->keys->len > 0 ? def->keys->pdata[def->keys->len - 1] : NULL;
    if (!key || !g_str_equal(key->name, text_at(row, 0)))
        key = table_def_add_key(def, text_at(row, 0));
    key->primary = *text_at(row, 1) == 't';
    key->unique = *text_at(row, 2) == 't';
    KeyPart part = {.column = text_at(row, 3) ? table_def_find_column(def, text_at(row, 3)) : -1};
    g_array_append_val(key->parts, part);
    return true;
}

/* The name as it is, or else in lower case, as PostgreSQL stores one that is not quoted. */
static bool describe(Reader *reader, TableName *name, TableShape *shape, GError **error)
{
    g_autoptr(GString) schema = g_string_new(NULL);
    g_autoptr(GString) table = g_string_new(NULL);
    postgres_quote(schema, slice_of_string(name->schema));
    postgres_quote(table, slice_of_string(name->table));
    g_autofree char *find = sql_format(
        "SELECT c.oid, nspname, relname" RELATIONS
        "relkind IN ('r','p','v','m','f') AND nspname IN "
        "(%s,lower(%s)) AND relname IN (%s,lower(%s)) ORDER BY nspname<>%s, relname<>%s LIMIT 1",
        schema->str, schema->str, table->str, table->str, schema->str, table->str);
    Description description = {name, shape, 0};
    if (!run(reader, find, take_relation, &description, error))
        return false;
    if (!description.oid)
        return error_set(error, ERROR_NOT_FOUND, "it does not exist");
    *shape = (TableShape){table_def_new(), strings_new(), {.max_allowed_packet = MAX_VALUE_BYTES}};
    g_autofree char *columns = sql_format(
        "SELECT attname, b.typname, format_type(b.oid, greatest(atttypmod, t.typtypmod)), "
        "attnotnull, "
        "attgenerated<>'' FROM pg_attribute JOIN pg_type t ON t.oid=atttypid JOIN pg_type b ON "
        "b.oid=coalesce(nullif(t.typbasetype,0), t.oid) WHERE attrelid=%u AND attnum>0 AND NOT "
        "attisdropped ORDER BY attnum",
        description.oid);
    g_autofree char *keys = sql_format(
        "SELECT indexrelid, indisprimary, indisunique AND indpred IS NULL, attname FROM pg_index "
        "CROSS JOIN unnest(indkey) WITH ORDINALITY k(number, place) LEFT JOIN pg_attribute ON "
        "attrelid=indrelid AND attnum=number WHERE indrelid=%u AND indisvalid AND "
        "place<=indnkeyatts "
        "ORDER BY NOT indisprimary, indexrelid, place",
        description.oid);
    return run(reader, columns, take_column, shape, error) &&
           run(reader, keys, take_key_part, shape->def, error);
}

/* The key's columns are numbers. */
static void append_limit(GString *sql, const RangeKey *key, const char *relation, const char *bound)
{
    g_string_append(sql, " AND (");
    for (unsigned i = 0; i < range_key_width(key); i++)
        POSTGRES_DIALECT.name(g_string_append(sql, i ? "," : ""), range_key_column(key, i)->name);
    sql_append(sql, ")%s(", relation);
    range_key_append_values(sql, key, bound);
    g_string_append_c(sql, ')');
}

static void append_from(GString *sql, const TablePart *part, const KeyRange *range)
{
    dialect_append_table(g_string_append(sql, " FROM "), part);
    g_string_append(sql, " WHERE TRUE");
    if (range && range->after)
        append_limit(sql, part->range_key, ">", range->after);
    if (range && range->through)
        append_limit(sql, part->range_key, "<=", range->through);
}

typedef struct {
    const RangeKey *key;
    char **bound;
} BoundSearch;

static bool take_bound(void *data, const Slice *row, G_GNUC_UNUSED GError **error)
{
    const BoundSearch *search = data;
    for (unsigned i = 0; i < range_key_width(search->key); i++)
        if (!value_is_number(row[i])) /* NaN */
            return true;
    *search->bound = range_key_bound_of(search->key, row);
    return true;
}

static bool cut(Reader *reader, const TablePart *part, const KeyRange *range, uint64_t rows,
                char **bound, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (unsigned i = 0; i < range_key_width(part->range_key); i++)
        POSTGRES_DIALECT.name(g_string_append(names, i ? "," : ""),
                              range_key_column(part->range_key, i)->name);
    g_autoptr(GString) sql = g_string_append(g_string_new("SELECT "), names->str);
    append_from(sql, part, range);
    dialect_append_filter(sql, NULL, part, &(Selection){0});
    sql_append(sql, " ORDER BY %s OFFSET %u LIMIT 1", names->str, rows - 1);
    return run_on(reader, part, sql, take_bound, &(BoundSearch){part->range_key, bound}, error);
}

static bool count_rows(Reader *reader, const CheckTable *table, const TablePart *part,
                       const KeyRange *range, DigestKind kind, Digest *digest, GError **error)
{
    g_autoptr(GString) sql = g_string_new("SELECT count(*)");
    append_from(sql, part, range);
    dialect_append_filter(sql, table, part, &(Selection){0});
    *digest = (Digest){.incomplete = kind != DIGEST_COUNT};
    return run_on(reader, part, sql, take_number, &digest->rows, error);
}

typedef struct {
    unsigned count;
    bool *in_hex;
    Arena *arena;
    WireVisit *visit;
    void *data;
} Decoding;

static bool decode_row(void *data, const Slice *row, GError **error)
{
    const Decoding *decoding = data;
    arena_reset(decoding->arena);
    Slice *wire = arena_array(decoding->arena, Slice, decoding->count);
    for (unsigned i = 0; i < decoding->count; i++) {
        wire[i] = row[i];
        if (!decoding->in_hex[i] || !row[i].data)
            continue;
        uint8_t *bytes = arena_alloc(decoding->arena, row[i].size / 2);
        wire[i] = slice_of(bytes, row[i].size / 2);
        for (const char *hex = text_at(row, i); *hex; hex += 2)
            *bytes++ = (uint8_t)(g_ascii_xdigit_value(hex[0]) * 16 + g_ascii_xdigit_value(hex[1]));
    }
    return decoding->visit(decoding->data, wire, error);
}

static bool read_rows(Reader *reader, const CheckTable *table, const TablePart *part,
                      const Selection *selection, WireVisit *visit, void *data, GError **error)
{
    unsigned count = selection_width(selection, table);
    g_autofree bool *in_hex = g_new0(bool, table->column_count);
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GString) sql = g_string_new("SELECT ");
    for (unsigned i = 0; i < count; i++) {
        Field field = field_of(table, part, i);
        postgres_select_value(g_string_append(sql, i ? "," : ""), &field);
        in_hex[i] = postgres_selects_hex(&field);
    }
    for (unsigned i = 0; i < table->column_count; i++) {
        if (selection_weighs(selection, table, part, i)) {
            POSTGRES_DIALECT.name(g_string_append(sql, ",octet_length("),
                                  part->columns[i].def->name);
            g_string_append(sql, "::text)");
            count++;
        }
    }
    append_from(sql, part, selection->range);
    dialect_append_filter(sql, table, part, selection);
    return run_on(reader, part, sql, decode_row, &(Decoding){count, in_hex, arena, visit, data},
                  error);
}

static bool snapshot(Reader *reader, bool open, GError **error)
{
    return run(reader, open ? "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1" : "COMMIT", NULL,
               NULL, error);
}

static bool read_load(Reader *reader, G_GNUC_UNUSED unsigned harmless, unsigned *running,
                      GError **error)
{
    uint64_t count = 0;
    bool read = run(reader, "SELECT count(*) FROM pg_stat_activity WHERE state='active'",
                    take_number, &count, error);
    *running = (unsigned)count;
    return read;
}

static void close_reader(Reader *reader)
{
    postgres_link_close(((PostgresReader *)reader)->link);
    g_free(reader);
}

static const ReaderOps OPS = {
    list_tables, describe, cut, count_rows, read_rows, snapshot, read_load, NULL, close_reader,
};

Reader *postgres_reader_open(const CheckServer *server, Cancel *cancel, GError **error)
{
    PostgresLink *link = postgres_link_open(server, cancel, error);
    if (!link)
        return NULL;
    PostgresReader *postgres = g_new(PostgresReader, 1);
    *postgres = (PostgresReader){.reader.ops = &OPS, .link = link};
    return &postgres->reader;
}
