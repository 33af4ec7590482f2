#include "lib/sql/definition/column_type.h"

#define BINARY "binary"
#define NATIONAL "utf8mb3"

/* Reading takes the first entry that fits, so longer phrases stand before their beginnings. */
static const TypeName TYPE_NAMES[] = {
    {"INT", "INT|INTEGER|INT4", COLUMN_INTEGER, 4, NULL},
    {"BIGINT", "BIGINT|INT8", COLUMN_INTEGER, 8, NULL},
    {"TINYINT", "TINYINT|INT1", COLUMN_INTEGER, 1, NULL},
    {"SMALLINT", "SMALLINT|INT2", COLUMN_INTEGER, 2, NULL},
    {"MEDIUMINT", "MEDIUMINT|MIDDLEINT|INT3", COLUMN_INTEGER, 3, NULL},
    {"TINYINT(1)", "BOOL|BOOLEAN", COLUMN_INTEGER, 1, NULL},
    {"SERIAL", "SERIAL", COLUMN_INTEGER, 8, NULL},
    {"VARCHAR", "VARCHAR|VARCHARACTER|CHAR VARYING|CHARACTER VARYING", COLUMN_VARCHAR, 0, NULL},
    {"VARBINARY", "VARBINARY", COLUMN_VARCHAR, 0, BINARY},
    {"NVARCHAR",
     "NVARCHAR|NATIONAL VARCHAR|NATIONAL VARCHARACTER|NCHAR VARCHAR|NCHAR VARCHARACTER|"
     "NCHAR VARYING|NATIONAL CHAR VARYING|NATIONAL CHARACTER VARYING",
     COLUMN_VARCHAR, 0, NATIONAL},
    {"CHAR", "CHAR|CHARACTER", COLUMN_CHAR, 1, NULL},
    {"BINARY", "BINARY", COLUMN_CHAR, 1, BINARY},
    {"NCHAR", "NCHAR|NATIONAL CHAR|NATIONAL CHARACTER", COLUMN_CHAR, 1, NATIONAL},
    {"DECIMAL", "DECIMAL|DEC|NUMERIC|FIXED", COLUMN_DECIMAL, 10, NULL},
    {"FLOAT", "FLOAT|FLOAT4", COLUMN_FLOAT, 0, NULL},
    {"DOUBLE", "DOUBLE PRECISION|DOUBLE|FLOAT8|REAL", COLUMN_DOUBLE, 0, NULL},
    {"BIT", "BIT", COLUMN_BIT, 1, NULL},
    {"YEAR", "YEAR|SQL_TSI_YEAR", COLUMN_YEAR, 0, NULL},
    {"DATE", "DATE", COLUMN_DATE, 0, NULL},
    {"TIME", "TIME", COLUMN_TIME, 0, NULL},
    {"DATETIME", "DATETIME", COLUMN_DATETIME, 0, NULL},
    {"TIMESTAMP", "TIMESTAMP", COLUMN_TIMESTAMP, 0, NULL},
    {"LONGTEXT", "LONGTEXT", COLUMN_TEXT, 4, NULL},
    {"LONGBLOB", "LONGBLOB", COLUMN_TEXT, 4, BINARY},
    {"MEDIUMBLOB", "MEDIUMBLOB|LONG VARBINARY", COLUMN_TEXT, 3, BINARY},
    {"MEDIUMTEXT",
     "MEDIUMTEXT|LONG VARCHAR|LONG VARCHARACTER|LONG CHAR VARYING|LONG CHARACTER VARYING|LONG",
     COLUMN_TEXT, 3, NULL},
    {"TEXT", "TEXT", COLUMN_TEXT, 2, NULL},
    {"BLOB", "BLOB", COLUMN_TEXT, 2, BINARY},
    {"TINYTEXT", "TINYTEXT", COLUMN_TEXT, 1, NULL},
    {"TINYBLOB", "TINYBLOB", COLUMN_TEXT, 1, BINARY},
    {"ENUM", "ENUM", COLUMN_ENUM, 0, NULL},
    {"SET", "SET", COLUMN_SET, 0, NULL},
    {"JSON", "JSON", COLUMN_JSON, 0, NULL},
    {"GEOMETRY", "GEOMETRY", COLUMN_GEOMETRY, 0, NULL},
    {"POINT", "POINT", COLUMN_GEOMETRY, 0, NULL},
    {"LINESTRING", "LINESTRING", COLUMN_GEOMETRY, 0, NULL},
    {"POLYGON", "POLYGON", COLUMN_GEOMETRY, 0, NULL},
    {"MULTIPOINT", "MULTIPOINT", COLUMN_GEOMETRY, 0, NULL},
    {"MULTILINESTRING", "MULTILINESTRING", COLUMN_GEOMETRY, 0, NULL},
    {"MULTIPOLYGON", "MULTIPOLYGON", COLUMN_GEOMETRY, 0, NULL},
    {"GEOMETRYCOLLECTION", "GEOMETRYCOLLECTION|GEOMCOLLECTION", COLUMN_GEOMETRY, 0, NULL},
    {"VECTOR", "VECTOR", COLUMN_VECTOR, 2048, NULL},
    {"UUID", "UUID", COLUMN_UUID, 0, NULL},
    {"INET4", "INET4", COLUMN_INET4, 0, NULL},
    {"INET6", "INET6", COLUMN_INET6, 0, NULL},
};

const TypeName *type_name_read(Cursor *cursor)
{
    if ((cursor->list->lexer.sql_mode & SQL_MODE_REAL_AS_FLOAT) && cursor_accept(cursor, "REAL"))
        return type_name_of(&(ColumnDef){.type = COLUMN_FLOAT});
    for (size_t i = 0; i < G_N_ELEMENTS(TYPE_NAMES); i++)
        if (cursor_accept(cursor, TYPE_NAMES[i].phrases))
            return &TYPE_NAMES[i];
    return NULL;
}

const TypeName *type_name_of(const ColumnDef *column)
{
    const TypeName *general = NULL;
    bool binary = g_strcmp0(column->charset, BINARY) == 0;
    for (size_t i = 0; i < G_N_ELEMENTS(TYPE_NAMES); i++) {
        const TypeName *name = &TYPE_NAMES[i];
        if (name->type != column->type ||
            (name->type == COLUMN_TEXT && column->text_size && name->length != column->text_size))
            continue;
        if (name->type == COLUMN_INTEGER ? name->length == column->length
                                         : binary && g_strcmp0(name->charset, BINARY) == 0)
            return name;
        general = general || name->charset ? general : name;
    }
    return general;
}

bool column_type_is_string(ColumnType type)
{
    return type >= COLUMN_CHAR && type <= COLUMN_SET;
}
