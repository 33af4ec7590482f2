/* Splits a rows event into cells, without copying or allocating.
 * Cells point into the event's bytes. */
#pragma once
#include "lib/binlog/table_map.h"

typedef enum {
    ROW_INSERT,
    ROW_UPDATE,
    ROW_DELETE,
} RowKind;

typedef enum {
    CELL_PRESENT,
    CELL_NULL,
    CELL_ABSENT,    /* left out of a MINIMAL or NOBLOB image */
    CELL_JSON_DIFF, /* changes to the old document, not a document */
} CellState;

/* One column's value as the binlog encodes it, without any length prefix. Size is 0 if there is no
 * value. Equal bytes mean equal values. */
typedef struct {
    const uint8_t *data;
    uint32_t size;
    CellState state;
} Cell;

static inline Slice cell_bytes(const Cell *cell)
{
    return slice_of(cell->data, cell->size);
}

static inline bool cell_equal(const Cell *a, const Cell *b)
{
    return a->state == b->state && slice_equal(cell_bytes(a), cell_bytes(b));
}

typedef struct {
    uint64_t table_id;
    RowKind kind;
    bool foreign_key_checks;
    bool cascades_logged; /* rows that foreign keys changed have events too, as from MySQL 9.6 */
    bool ends_statement;
    bool partial; /* a column may be absent or a JSON diff */
    /* Private. */
    bool has_value_options;
    bool empty_row_remains;
    uint64_t column_count;
    Slice before_columns;
    Slice after_columns;
    ByteReader reader;
} RowsEvent;

/* True for the uncompressed rows events of every version. */
bool event_is_rows(const Event *event);
bool rows_open(const Event *event, RowsEvent *rows, GError **error);
bool rows_remain(const RowsEvent *rows);
/* Fills map->column_count cells of before (unless an insert) and of after (unless a delete). Every
 * cell of a MINIMAL insert may be absent. Fails with ERROR_UNSUPPORTED on a value in one of
 * MariaDB's old time formats, whose size is not logged. */
bool rows_next(RowsEvent *rows, const TableMap *map, Cell *before, Cell *after, GError **error);
