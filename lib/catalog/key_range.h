/* Cuts a table into ranges of one of its keys.
 * A bound is a key's value as ASCII text. It is stored, so later releases must read it. The server
 * decides what lies in a range.
 * A RangeKey borrows its definition and never changes, so threads may share it. */
#pragma once
#include "lib/binlog/rows.h"
#include "lib/db/db.h"
#include "lib/sql/definition/table_def.h"

typedef struct {
    char *after;   /* exclusive; NULL from the start */
    char *through; /* inclusive; NULL to the end */
} KeyRange;

void key_range_clear(KeyRange *range);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KeyRange, key_range_clear)

typedef struct RangeKey RangeKey;
/* The leading columns of the first unique key that SQL can walk in order; NULL if there is none.
 * They are never NULL, but need not be unique by themselves. */
RangeKey *range_key_new(const TableDef *def);
/* Whether SQL can walk a part of an index in order. */
bool range_key_can_walk(const TableDef *def, const KeyPart *part);
/* The first count parts of one of def's indexes, all of which can be walked. */
RangeKey *range_key_of_index(const TableDef *def, const KeyDef *index, unsigned count);
void range_key_free(RangeKey *key);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RangeKey, range_key_free)

/* Whether a stored bound has key's columns. An earlier release also cut by columns whose ranges can
 * miss rows. Both may be NULL. */
bool range_key_takes(const RangeKey *key, const char *bound);

/* " FROM table WHERE ...", to which " AND ..." may be appended. key may be NULL for all rows. */
void range_key_append_from(GString *sql, const RangeKey *key, const TableName *table,
                           const KeyRange *range);
/* Sets range->through, which is NULL, to the key of the rows-th row after range->after, if there is
 * one. db has character_set_results=binary, and allows invalid dates. */
bool range_key_cut(const RangeKey *key, Db *db, const TableName *table, uint64_t rows,
                   KeyRange *range, GError **error);

/* The same among the rows of range that meet condition, which may be NULL or end in a comment.
 * Leaves *bound if there are fewer. */
bool range_key_find_bound(const RangeKey *key, Db *db, const TableName *table,
                          const KeyRange *range, const char *condition, uint64_t rows, char **bound,
                          GError **error);

/* For servers with another SQL. */
unsigned range_key_width(const RangeKey *key);
const ColumnDef *range_key_column(const RangeKey *key, unsigned part);
/* From the text of each column. */
char *range_key_bound_of(const RangeKey *key, const Slice *values);
/* A bound's values as literals, with commas between. */
void range_key_append_values(GString *sql, const RangeKey *key, const char *bound);

/* The bound that equals a full row image's key. */
char *range_key_of_row(const RangeKey *key, const TableMap *map, const Cell *row, GError **error);

/* Some of a table's ranges, which tell whether they hold a key. Where a collation decides, db is
 * asked, in one round trip. All arguments outlive it. One thread uses it. */
typedef struct KeySpans KeySpans;
KeySpans *key_spans_new(const RangeKey *key, Db *db, const TableName *table);
void key_spans_free(KeySpans *spans);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KeySpans, key_spans_free)
/* In rising order. */
void key_spans_add(KeySpans *spans, const KeyRange *range);
/* value is a bound. */
bool key_spans_hold(KeySpans *spans, const char *value, bool *held, GError **error);
