/* The server's type bytes, and the room that a value of each type takes. Private to lib/binlog. */
#pragma once
#include "lib/binlog/table_map.h"

typedef enum {
    WIRE_OLD_DECIMAL = 0,
    WIRE_TINYINT = 1,
    WIRE_SMALLINT = 2,
    WIRE_INT = 3,
    WIRE_FLOAT = 4,
    WIRE_DOUBLE = 5,
    WIRE_OLD_TIMESTAMP = 7,
    WIRE_BIGINT = 8,
    WIRE_MEDIUMINT = 9,
    WIRE_DATE = 10,
    WIRE_OLD_TIME = 11,
    WIRE_OLD_DATETIME = 12,
    WIRE_YEAR = 13,
    WIRE_VARCHAR = 15,
    WIRE_BIT = 16,
    WIRE_TIMESTAMP = 17,
    WIRE_DATETIME = 18,
    WIRE_TIME = 19,
    WIRE_TYPED_ARRAY = 20,
    WIRE_COMPRESSED_BLOB = 140,
    WIRE_COMPRESSED_VARCHAR = 141,
    WIRE_VECTOR = 242,
    WIRE_JSON = 245,
    WIRE_DECIMAL = 246,
    WIRE_ENUM = 247,
    WIRE_SET = 248,
    WIRE_TINYBLOB = 249,
    WIRE_MEDIUMBLOB = 250,
    WIRE_LONGBLOB = 251,
    WIRE_BLOB = 252,
    WIRE_VAR_STRING = 253,
    WIRE_STRING = 254,
    WIRE_GEOMETRY = 255,
} WireType;

enum {
    DECIMAL_GROUP_DIGITS = 9,
    DECIMAL_MAX_DIGITS = 81, /* of a computed value, which JSON can hold; a column has 65 */
    TIME_MAX_SCALE = 6,
};

/* Each side of a DECIMAL's point takes four bytes for nine digits, and less for the rest. */
static inline unsigned decimal_digits_size(unsigned digits)
{
    return digits / DECIMAL_GROUP_DIGITS * 4 + (digits % DECIMAL_GROUP_DIGITS + 1) / 2;
}

static inline bool decimal_is_valid(unsigned precision, unsigned scale)
{
    return precision >= 1 && precision <= DECIMAL_MAX_DIGITS && scale <= precision;
}

static inline unsigned fraction_size(unsigned scale)
{
    return (scale + 1) / 2;
}

/* The formats from before MySQL 5.6.4. */
static inline bool column_is_old_temporal(const MapColumn *column)
{
    return column->wire_type == WIRE_OLD_TIMESTAMP || column->wire_type == WIRE_OLD_TIME ||
           column->wire_type == WIRE_OLD_DATETIME;
}

typedef struct {
    bool counted; /* size is that of the value's length prefix, not of the value */
    unsigned size;
} ColumnLayout;

static inline ColumnLayout column_layout(const MapColumn *column)
{
    unsigned fraction = fraction_size(column->scale);
    switch (column->type) {
    case CELL_INTEGER:
    case CELL_ENUM:
    case CELL_SET:
        return (ColumnLayout){.size = column->length};
    case CELL_DECIMAL:
        return (ColumnLayout){.size = decimal_digits_size(column->precision - column->scale) +
                                      decimal_digits_size(column->scale)};
    case CELL_FLOAT:
        return (ColumnLayout){.size = 4};
    case CELL_DOUBLE:
        return (ColumnLayout){.size = 8};
    case CELL_BIT:
        return (ColumnLayout){.size = (column->length + 7) / 8};
    case CELL_YEAR:
        return (ColumnLayout){.size = 1};
    case CELL_DATE:
    case CELL_TIME:
        return (ColumnLayout){.size = 3 + fraction};
    case CELL_DATETIME:
        return (ColumnLayout){.size = column->wire_type == WIRE_OLD_DATETIME ? 8 : 5 + fraction};
    case CELL_TIMESTAMP:
        return (ColumnLayout){.size = 4 + fraction};
    case CELL_CHAR:
    case CELL_VARCHAR:
        return (ColumnLayout){true, column->length + column->compressed > UINT8_MAX ? 2 : 1};
    case CELL_BLOB:
        return (ColumnLayout){true, column->length};
    case CELL_JSON:
    case CELL_GEOMETRY:
    case CELL_VECTOR:
    case CELL_TYPED_ARRAY:
        break;
    }
    return (ColumnLayout){true, 4};
}
