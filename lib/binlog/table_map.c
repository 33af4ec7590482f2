#include "lib/binlog/table_map.h"

#include "lib/binlog/column.h"
#include "lib/binlog/wire.h"

enum {
    MAX_COLUMNS = 8192, /* twice the servers' limit, for their hidden columns */
    MAX_MEMBERS = 65535,
    YEAR_HAS_SIGN_SINCE = 80029,
};

typedef enum {
    METADATA_SIGNEDNESS = 1,
    METADATA_DEFAULT_COLLATION = 2,
    METADATA_COLLATIONS = 3,
    METADATA_NAMES = 4,
    METADATA_SET_MEMBERS = 5,
    METADATA_ENUM_MEMBERS = 6,
    METADATA_PRIMARY_KEY = 8,
    METADATA_PRIMARY_KEY_WITH_PREFIXES = 9,
    METADATA_MEMBER_DEFAULT_COLLATION = 10,
    METADATA_MEMBER_COLLATIONS = 11,
} MetadataKind;

/* A field of optional metadata lists only the columns of some types: a mask of CellType. */
enum {
    NUMBERS =
        1 << CELL_INTEGER | 1 << CELL_DECIMAL | 1 << CELL_FLOAT | 1 << CELL_DOUBLE | 1 << CELL_YEAR,
    STRINGS = 1 << CELL_CHAR | 1 << CELL_VARCHAR | 1 << CELL_BLOB | 1 << CELL_VECTOR,
    MARIADB_STRINGS = STRINGS | 1 << CELL_GEOMETRY,
    ENUMS_AND_SETS = 1 << CELL_ENUM | 1 << CELL_SET,
};

static const struct {
    bool known;
    CellType type;
    uint8_t length;
} TYPES[UINT8_MAX + 1] = {
    [WIRE_TINYINT] = {true, CELL_INTEGER, 1},
    [WIRE_SMALLINT] = {true, CELL_INTEGER, 2},
    [WIRE_MEDIUMINT] = {true, CELL_INTEGER, 3},
    [WIRE_INT] = {true, CELL_INTEGER, 4},
    [WIRE_BIGINT] = {true, CELL_INTEGER, 8},
    [WIRE_DECIMAL] = {true, CELL_DECIMAL, 0},
    [WIRE_FLOAT] = {true, CELL_FLOAT, 0},
    [WIRE_DOUBLE] = {true, CELL_DOUBLE, 0},
    [WIRE_BIT] = {true, CELL_BIT, 0},
    [WIRE_YEAR] = {true, CELL_YEAR, 0},
    [WIRE_DATE] = {true, CELL_DATE, 0},
    [WIRE_TIME] = {true, CELL_TIME, 0},
    [WIRE_OLD_TIME] = {true, CELL_TIME, 0},
    [WIRE_DATETIME] = {true, CELL_DATETIME, 0},
    [WIRE_OLD_DATETIME] = {true, CELL_DATETIME, 0},
    [WIRE_TIMESTAMP] = {true, CELL_TIMESTAMP, 0},
    [WIRE_OLD_TIMESTAMP] = {true, CELL_TIMESTAMP, 0},
    [WIRE_STRING] = {true, CELL_CHAR, 0},
    [WIRE_VARCHAR] = {true, CELL_VARCHAR, 0},
    [WIRE_COMPRESSED_VARCHAR] = {true, CELL_VARCHAR, 0},
    [WIRE_BLOB] = {true, CELL_BLOB, 0},
    [WIRE_COMPRESSED_BLOB] = {true, CELL_BLOB, 0},
    [WIRE_JSON] = {true, CELL_JSON, 0},
    [WIRE_GEOMETRY] = {true, CELL_GEOMETRY, 0},
    [WIRE_VECTOR] = {true, CELL_VECTOR, 0},
    [WIRE_TYPED_ARRAY] = {true, CELL_TYPED_ARRAY, 0},
};

/* The real type, then the length, whose two high bits are folded into the type. */
static bool read_string_parameters(ByteReader *reader, MapColumn *column)
{
    unsigned first = (unsigned)byte_reader_le(reader, 1);
    column->length = (uint32_t)byte_reader_le(reader, 1) | (~first & 0x30) << 4;
    unsigned real_type = first | 0x30;
    if (real_type != WIRE_ENUM && real_type != WIRE_SET)
        return real_type == WIRE_STRING;
    column->type = real_type == WIRE_ENUM ? CELL_ENUM : CELL_SET;
    return column->length >= 1 && column->length <= 8;
}

static void skip_array_parameters(ByteReader *reader)
{
    uint64_t element = byte_reader_le(reader, 1);
    if (element == WIRE_VARCHAR)
        byte_reader_take(reader, 3);
    else if (element == WIRE_DECIMAL)
        byte_reader_take(reader, 2);
    else if (element >= WIRE_TIMESTAMP && element <= WIRE_TIME)
        byte_reader_take(reader, 1);
}

/* False if no server would log them. */
static bool read_parameters(ByteReader *reader, MapColumn *column)
{
    switch (column->type) {
    case CELL_DECIMAL:
        column->precision = (uint8_t)byte_reader_le(reader, 1);
        column->scale = (uint8_t)byte_reader_le(reader, 1);
        return decimal_is_valid(column->precision, column->scale);
    case CELL_FLOAT:
    case CELL_DOUBLE:
    case CELL_JSON:
    case CELL_GEOMETRY:
    case CELL_VECTOR:
        column->length = (uint32_t)byte_reader_le(reader, 1);
        return column->length == column_layout(column).size;
    case CELL_BIT:
        column->length = (uint32_t)byte_reader_le(reader, 1);
        column->length += (uint32_t)byte_reader_le(reader, 1) * 8;
        return column->length >= 1 && column->length <= 64;
    case CELL_TIME:
    case CELL_DATETIME:
    case CELL_TIMESTAMP:
        if (!column_is_old_temporal(column))
            column->scale = (uint8_t)byte_reader_le(reader, 1);
        return column->scale <= TIME_MAX_SCALE;
    case CELL_CHAR:
        return read_string_parameters(reader, column);
    case CELL_VARCHAR:
        /* A compressed column has one more byte, for its header. */
        column->length = (uint32_t)byte_reader_le(reader, 2) - column->compressed;
        return column->length <= UINT16_MAX;
    case CELL_BLOB:
        column->length = (uint32_t)byte_reader_le(reader, 1);
        return column->length >= 1 && column->length <= 4;
    case CELL_TYPED_ARRAY:
        skip_array_parameters(reader);
        return true;
    default:
        return true;
    }
}

static bool refuse_type(const TableMap *map, unsigned index, uint8_t type, GError **error)
{
    bool old = type == WIRE_OLD_DECIMAL || type == WIRE_VAR_STRING;
    const char *name = type == WIRE_OLD_DECIMAL ? "DECIMAL from before MySQL 5.0.3"
                                                : "VARCHAR from before MySQL 5.0.3";
    error_report(error, ERROR_UNSUPPORTED, "column %u of `%s`.`%s` has type %u (%s)", index + 1,
                 map->schema, map->table, type, old ? name : "unknown");
    return old &&
           error_set_hint(error, "rebuild the table on the source with ALTER TABLE .. FORCE");
}

static bool read_columns(ByteReader *reader, const Event *event, TableMap *map, GError **error)
{
    Slice types = wire_packed_bytes(reader);
    ByteReader parameters = byte_reader_of(wire_packed_bytes(reader));
    Slice nullable = byte_reader_take(reader, (types.size + 7) / 8);
    if (!wire_check(reader, event, error))
        return false;
    if (types.size == 0 || types.size > MAX_COLUMNS)
        return wire_damaged(event, "impossible number of columns", error);

    map->column_count = (unsigned)types.size;
    map->columns = g_new0(MapColumn, types.size);
    for (unsigned i = 0; i < map->column_count; i++) {
        uint8_t type = types.data[i];
        if (!TYPES[type].known)
            return refuse_type(map, i, type, error);
        map->columns[i] = (MapColumn){
            .type = TYPES[type].type,
            .wire_type = type,
            .length = TYPES[type].length,
            .nullable = wire_bit(nullable, i),
            .compressed = type == WIRE_COMPRESSED_BLOB || type == WIRE_COMPRESSED_VARCHAR,
        };
        if (!read_parameters(&parameters, &map->columns[i]))
            return wire_damaged(event, "a column has an impossible size", error);
    }
    if (parameters.failed || parameters.rest.size > 0)
        return wire_damaged(event, "its types and their sizes do not agree", error);
    return true;
}

static GPtrArray *columns_of(TableMap *map, unsigned types)
{
    GPtrArray *columns = g_ptr_array_new();
    for (unsigned i = 0; i < map->column_count; i++)
        if (types >> map->columns[i].type & 1)
            g_ptr_array_add(columns, &map->columns[i]);
    return columns;
}

static MapColumn *column_at(const GPtrArray *columns, size_t index)
{
    return g_ptr_array_index(columns, index);
}

static void read_signedness(ByteReader *reader, TableMap *map, const BinlogFormat *format)
{
    /* Not every early MySQL 8.0 gives YEAR a bit, so there the bits after one are of no use. */
    bool year_has_bit = format->mariadb || format->server_version >= YEAR_HAS_SIGN_SINCE;
    g_autoptr(GPtrArray) columns = columns_of(map, NUMBERS);
    uint64_t bits = 0;
    for (unsigned i = 0; i < columns->len; i++, bits <<= 1) {
        MapColumn *column = column_at(columns, i);
        if (column->type == CELL_YEAR && !year_has_bit)
            return;
        if (i % 8 == 0)
            bits = byte_reader_le(reader, 1);
        column->has_signedness = true;
        column->is_unsigned = bits & 0x80;
    }
}

/* Either one for each column, or the most common one and then the exceptions. */
static void read_collations(ByteReader *reader, TableMap *map, unsigned types, bool has_default)
{
    g_autoptr(GPtrArray) columns = columns_of(map, types);
    uint64_t common = has_default ? wire_packed(reader) : 0;
    for (unsigned i = 0; i < columns->len; i++)
        column_at(columns, i)->collation = (unsigned)(has_default ? common : wire_packed(reader));
    while (wire_has_more(reader)) {
        uint64_t index = wire_packed(reader);
        if (has_default && index < columns->len)
            column_at(columns, index)->collation = (unsigned)wire_packed(reader);
        else
            reader->failed = true;
    }
}

static char *copy_name(Slice name, ByteReader *reader)
{
    if (memchr(name.data, '\0', name.size))
        reader->failed = true;
    return g_strndup((const char *)name.data, name.size);
}

static void read_members(ByteReader *reader, TableMap *map, CellType type)
{
    g_autoptr(GPtrArray) columns = columns_of(map, 1U << type);
    for (unsigned i = 0; i < columns->len; i++) {
        GPtrArray *members = POINTERS_FREED_BY(g_bytes_unref);
        column_at(columns, i)->members = members;
        uint64_t count = wire_packed(reader);
        reader->failed |= count > MAX_MEMBERS;
        for (; count > 0 && !reader->failed; count--) {
            Slice member = wire_packed_bytes(reader);
            g_ptr_array_add(members, g_bytes_new(member.data, member.size));
        }
    }
}

static void read_primary_key(ByteReader *reader, TableMap *map, bool has_prefixes)
{
    reader->failed |= map->primary_key != NULL;
    if (!map->primary_key)
        map->primary_key = ARRAY_OF(unsigned);
    while (wire_has_more(reader)) {
        uint64_t index = wire_packed(reader);
        reader->failed |= index >= map->column_count;
        g_array_append_vals(map->primary_key, &(unsigned){(unsigned)index}, 1);
        if (has_prefixes)
            wire_packed(reader);
    }
}

static void read_field(ByteReader *reader, MetadataKind kind, TableMap *map,
                       const BinlogFormat *format)
{
    switch (kind) {
    case METADATA_SIGNEDNESS:
        read_signedness(reader, map, format);
        break;
    case METADATA_DEFAULT_COLLATION:
    case METADATA_COLLATIONS:
        read_collations(reader, map, map->mariadb ? MARIADB_STRINGS : STRINGS,
                        kind == METADATA_DEFAULT_COLLATION);
        break;
    case METADATA_MEMBER_DEFAULT_COLLATION:
    case METADATA_MEMBER_COLLATIONS:
        read_collations(reader, map, ENUMS_AND_SETS, kind == METADATA_MEMBER_DEFAULT_COLLATION);
        break;
    case METADATA_NAMES:
        for (unsigned i = 0; i < map->column_count; i++)
            map->columns[i].name = copy_name(wire_packed_bytes(reader), reader);
        break;
    case METADATA_SET_MEMBERS:
    case METADATA_ENUM_MEMBERS:
        read_members(reader, map, kind == METADATA_SET_MEMBERS ? CELL_SET : CELL_ENUM);
        break;
    case METADATA_PRIMARY_KEY:
    case METADATA_PRIMARY_KEY_WITH_PREFIXES:
        read_primary_key(reader, map, kind == METADATA_PRIMARY_KEY_WITH_PREFIXES);
        break;
    default: /* nothing else bears on how rows are read */
        break;
    }
}

static bool read_metadata(ByteReader *reader, const Event *event, TableMap *map, GError **error)
{
    bool seen[UINT8_MAX + 1] = {false};
    while (wire_has_more(reader)) {
        uint8_t kind = (uint8_t)byte_reader_le(reader, 1);
        ByteReader field = byte_reader_of(wire_packed_bytes(reader));
        if (!seen[kind])
            read_field(&field, kind, map, &event->format);
        if (seen[kind] || field.failed)
            return wire_damaged(event, "its optional metadata does not fit its columns", error);
        seen[kind] = true;
    }
    return wire_check(reader, event, error);
}

bool table_map_peek(const Event *event, uint64_t *table_id, Slice *rest, GError **error)
{
    ByteReader reader = byte_reader_of(event->body);
    *table_id = byte_reader_le(&reader, 6);
    byte_reader_take(&reader, 2); /* flags */
    *rest = reader.rest;
    return wire_check(&reader, event, error);
}

static char *read_name(ByteReader *reader)
{
    char *name = copy_name(wire_counted_bytes(reader, 1), reader);
    byte_reader_take(reader, 1); /* NUL */
    return name;
}

TableMap *table_map_decode(const Event *event, GError **error)
{
    uint64_t table_id = 0;
    Slice rest;
    if (!table_map_peek(event, &table_id, &rest, error))
        return NULL;
    ByteReader reader = byte_reader_of(rest);
    g_autoptr(TableMap) map = g_new0(TableMap, 1);
    map->mariadb = event->format.mariadb;
    map->schema = read_name(&reader);
    map->table = read_name(&reader);
    if (!read_columns(&reader, event, map, error) || !read_metadata(&reader, event, map, error))
        return NULL;
    return g_steal_pointer(&map);
}

void table_map_free(TableMap *map)
{
    if (!map)
        return;
    for (unsigned i = 0; i < map->column_count; i++) {
        g_free(map->columns[i].name);
        g_clear_pointer(&map->columns[i].members, g_ptr_array_unref);
    }
    g_clear_pointer(&map->primary_key, g_array_unref);
    g_free(map->columns);
    g_free(map->schema);
    g_free(map->table);
    g_free(map);
}
