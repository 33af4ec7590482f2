/* A table-map event: how the columns of the rows after it are encoded.
 * A TableMap owns its memory and never changes, so threads may share it. */
#pragma once
#include "lib/binlog/event.h"

/* How a value is stored. CHAR, ENUM and SET, which share one type byte, are told apart. */
typedef enum {
    CELL_INTEGER, /* length is 1, 2, 3, 4 or 8 */
    CELL_DECIMAL, /* precision and scale */
    CELL_FLOAT,
    CELL_DOUBLE,
    CELL_BIT, /* length in bits */
    CELL_YEAR,
    CELL_DATE,
    CELL_TIME, /* scale, as for the next two */
    CELL_DATETIME,
    CELL_TIMESTAMP,
    CELL_CHAR,    /* also BINARY; length is the most bytes; the padding is not stored */
    CELL_VARCHAR, /* also VARBINARY; length is the most bytes */
    CELL_BLOB,    /* also TEXT; length is the size of the length prefix, 1 to 4 */
    CELL_ENUM,    /* length in bytes, as for SET */
    CELL_SET,
    CELL_JSON,
    CELL_GEOMETRY,
    CELL_VECTOR,
    CELL_TYPED_ARRAY, /* the hidden column of a multi-valued index */
} CellType;

typedef struct {
    CellType type;
    uint8_t wire_type; /* the server's type byte */
    uint8_t precision;
    uint8_t scale;
    bool nullable;
    bool compressed; /* MariaDB's COMPRESSED attribute */
    uint32_t length;
    /* The rest comes from optional metadata, which a server may not log. */
    bool has_signedness;
    bool is_unsigned;
    unsigned collation; /* 0 if not logged; also of ENUM and SET members */
    char *name;         /* NULL if not logged */
    GPtrArray *members; /* GBytes of an ENUM or SET, in `collation`; NULL if not logged */
} MapColumn;

typedef struct {
    char *schema;
    char *table;
    bool mariadb;
    unsigned column_count;
    MapColumn *columns;
    GArray *primary_key; /* unsigned column indexes; NULL if not logged */
} TableMap;

/* The ID that rows events refer to, and the rest of the body: equal rests decode to equal maps. */
bool table_map_peek(const Event *event, uint64_t *table_id, Slice *rest, GError **error);
/* Fails with ERROR_UNSUPPORTED on a type of column that it does not know. */
TableMap *table_map_decode(const Event *event, GError **error);
void table_map_free(TableMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableMap, table_map_free)
