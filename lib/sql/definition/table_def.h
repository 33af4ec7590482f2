/* A table's definition, as far as rows and keys depend on it.
 * It is read from CREATE TABLE, typed by a user or printed by a server, and follows ALTER.
 * A TableDef owns its memory and never changes once made, so threads may share it. Names and
 * members are UTF-8; character sets and collations are lower case, with utf8 spelt utf8mb3. */
#pragma once
#include "lib/sql/statement/statement.h"

typedef enum {
    COLUMN_INTEGER, /* length is the storage size: 1, 2, 3, 4 or 8 */
    COLUMN_DECIMAL, /* length is the precision */
    COLUMN_FLOAT,
    COLUMN_DOUBLE,
    COLUMN_BIT,
    COLUMN_YEAR,
    COLUMN_DATE,
    COLUMN_TIME,
    COLUMN_DATETIME,
    COLUMN_TIMESTAMP,
    COLUMN_CHAR,    /* length in characters; BINARY has the character set "binary" */
    COLUMN_VARCHAR, /* likewise VARBINARY */
    COLUMN_TEXT,    /* every size of TEXT and BLOB; also MariaDB's JSON */
    COLUMN_ENUM,
    COLUMN_SET,
    COLUMN_JSON,
    COLUMN_GEOMETRY,
    COLUMN_VECTOR,
    COLUMN_UUID, /* MariaDB's, as are the next two */
    COLUMN_INET4,
    COLUMN_INET6,
} ColumnType;

enum {
    LARGEST_TEXT_SIZE = 4,
};

/* How much of a source's column is only assumed to be like the target's. */
typedef enum {
    ASSUMED_NOTHING,
    ASSUMED_ENCODING, /* its character set and collation */
    ASSUMED_TYPE,     /* its type too */
} ColumnAssumption;

typedef struct {
    char *name;
    ColumnType type;
    ColumnAssumption assumed; /* only table_def_format_tracked keeps it */
    uint32_t length;
    unsigned scale;     /* fraction digits of a DECIMAL or a time */
    unsigned text_size; /* of TEXT and BLOB: 1 (TINY) to 4 (LONG); 0 if unknown */
    /* The D of FLOAT(M,D) or DOUBLE(M,D), to which the server rounds. */
    unsigned float_scale;
    bool has_float_scale;
    /* The M of INT(M) or FLOAT(M,D), or 0. Only table_def_format_tracked keeps these two. */
    uint32_t display_width;
    bool zerofill;
    bool is_unsigned;
    bool nullable;
    bool generated;
    bool stored; /* of a generated column: it is not virtual. It is not formatted. */
    bool auto_increment;
    bool on_update_now;
    bool hidden_row_id;  /* an INVISIBLE my_row_id, as MySQL generates for a table with no key */
    char *charset;       /* of strings, ENUM and SET; NULL if unknown */
    char *collation;     /* NULL if unknown or the character set's default */
    GPtrArray *members;  /* of an ENUM or SET; else NULL */
    char *default_value; /* SQL in one spelling, an expression in brackets; NULL for none or NULL */
} ColumnDef;

ColumnDef *column_def_copy(const ColumnDef *column);
void column_def_free(ColumnDef *column);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ColumnDef, column_def_free)

typedef struct {
    int column;      /* index into columns; -1 for an expression */
    uint32_t prefix; /* 0 for the whole value */
} KeyPart;

typedef struct {
    char *name;
    bool primary;
    bool unique;   /* true for the primary key too */
    GArray *parts; /* KeyPart */
    bool hashed;   /* USING HASH */
    bool implicit; /* made for a foreign key: the server drops it once another key can serve */
} KeyDef;

typedef struct {
    GPtrArray *columns; /* ColumnDef, in order, invisible ones included */
    GPtrArray *keys;    /* KeyDef, the primary key first */
    char *charset;      /* the default for new columns; NULL if unknown */
    char *collation;
    char *engine; /* lower case; NULL if not given */
} TableDef;

static inline const ColumnDef *table_def_column(const TableDef *def, unsigned index)
{
    return g_ptr_array_index(def->columns, index);
}

/* From CREATE TABLE with a column list. schema_charset, which may be NULL, is the default. */
TableDef *table_def_create(const Statement *create, const char *schema_charset, GError **error);
/* The same from UTF-8 text, such as SHOW CREATE TABLE's or table_def_format's. */
TableDef *table_def_parse(const char *sql, bool mariadb, GError **error);
/* The definition after ALTER TABLE, CREATE INDEX or DROP INDEX, by the server's rules for several
 * clauses at once. ERROR_SCHEMA_MISMATCH if it names a column that def lacks, or adds one that def
 * has. A key that def lacks is no error. */
TableDef *table_def_alter(const TableDef *def, const Statement *alter, GError **error);
TableDef *table_def_copy(const TableDef *def);
/* Marks the target's definition as one that stands in for the source's. */
void table_def_assume(TableDef *def);
void table_def_free(TableDef *def);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableDef, table_def_free)

/* For building one by hand: an empty definition, and a zeroed last column to fill in. */
TableDef *table_def_new(void);
ColumnDef *table_def_add_column(TableDef *def, const char *name);
/* Likewise a last key, with no parts yet. */
KeyDef *table_def_add_key(TableDef *def, const char *name);

/* CREATE TABLE text that table_def_parse reads back to an equal definition. It is stored, so later
 * releases must read it. */
char *table_def_format(const TableDef *def, const char *table);
/* The same with ZEROFILL and FLOAT(M,D), which change a value's text but not what is stored. */
char *table_def_format_tracked(const TableDef *def, const char *table);
/* A column's name, type and attributes as table_def_format writes them. */
char *column_def_format(const ColumnDef *column);
/* Its type alone, such as "decimal(10,3) unsigned". Every size of TEXT and BLOB is the largest. */
char *column_def_format_type(const ColumnDef *column);
/* Its type with its exact size, character set and collation. */
char *column_def_format_exact_type(const ColumnDef *column);
/* The index of a column, ignoring case as the server does; -1 if there is none. */
int table_def_find_column(const TableDef *def, const char *name);
/* The column itself, or NULL. */
const ColumnDef *table_def_named(const TableDef *def, const char *name);
/* Whether the columns that both have stand in the same order. */
bool table_def_same_order(const TableDef *a, const TableDef *b);
/* Both are NULL if there is none. */
const KeyDef *table_def_find_key(const TableDef *def, const char *name);
const KeyDef *table_def_primary_key(const TableDef *def);
/* The primary key, or else the first unique key of whole NOT NULL columns; or NULL. */
const KeyDef *table_def_row_key(const TableDef *def);
/* The most columns that the server may log after the last of def's: those behind expression keys,
 * and behind MariaDB's unique keys on long values. */
unsigned table_def_hidden_columns(const TableDef *def);

/* The character set that CREATE or ALTER DATABASE names or implies by a collation; else NULL. */
char *statement_database_charset(const Statement *statement);
