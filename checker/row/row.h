/* Rows in the form in which they are compared, their keys and their hashes. No I/O.
 *
 * A reader, or a decoder of binlog rows, supplies *wire* values: numbers and times as any text that
 * reads back exactly (FLOAT widened, BIT unsigned, TIMESTAMP in UTC); ENUM and SET as labels; JSON
 * as text, see CheckColumn.typed; strings as CheckColumn.charset says. row_from_wire makes a Row of
 * them. */
#pragma once
#include "checker/row/table.h"
#include "lib/base/arena.h"

typedef struct Row Row;
struct Row {
    const TablePart *part;
    Slice *values;  /* in the order of the table's columns; SQL NULL has NULL data */
    unsigned count; /* compared_count from a scan, column_count from a look-up */
    Slice key;      /* opaque; equal for the same key. For a keyless table, a hash of the row. */
    uint64_t hash;  /* of the compared values */
    size_t size;    /* of all values, read or not */
    Row *next;      /* in a RowList */
};

/* Applies the part's column mapping, and brings each value into its column's form. The result is
 * in arena, but may point into wire's bytes. */
Row *row_from_wire(const CheckTable *table, const TablePart *part, const Slice *wire,
                   unsigned count, Arena *arena, GError **error);
/* A copy that lives wholly in arena. */
Row *row_copy(const Row *row, Arena *arena);
/* Also true if one's table lacks the column. */
bool row_values_equal(const CheckTable *table, unsigned column, const Row *a, const Row *b);
/* For this process alone to read back. The result of unpacking points into packed. */
void row_pack(const Row *row, GString *packed);
Row *row_unpack(Slice packed, Arena *arena);
/* The key that these values have in a table that has one. */
Slice row_key_of(const CheckTable *table, const Slice *values, Arena *arena);
/* Takes the next value off the key of a table that has one. */
Slice row_key_next(ByteReader *key);

/* Stands for the rows that one side has under one key. Equal marks mean equal rows. */
typedef struct {
    uint64_t count;
    uint64_t sum; /* of their hashes */
} RowsMark;

static inline bool rows_mark_equal(RowsMark a, RowsMark b)
{
    return a.count == b.count && a.sum == b.sum;
}

/* The rows that one side has under one key; zeroed when there are none. Of rows that are alike and
 * in one part, as in a keyless table, only the first is listed, but all are in the mark. */
typedef struct {
    Row *first;
    RowsMark mark;
} RowList;

/* Copies row into arena, if it is to be listed. */
void row_list_add(RowList *list, const Row *row, Arena *arena);

/* Numbers distinct keys from 0, in the order of their adding. It borrows their bytes. */
typedef struct KeyIndex KeyIndex;
KeyIndex *key_index_new(void);
void key_index_free(KeyIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KeyIndex, key_index_free)
/* The key's number, new or not. */
unsigned key_index_add(KeyIndex *index, Slice key);
/* -1 if it was not added. */
int key_index_find(const KeyIndex *index, Slice key);
unsigned key_index_count(const KeyIndex *index);
Slice key_index_at(const KeyIndex *index, unsigned number);
