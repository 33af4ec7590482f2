/* How many rows of replicated tables some events of one transaction change. It needs no
 * definitions, so it also counts rows that cannot be applied. One thread uses it. */
#pragma once
#include "lib/binlog/rows.h"
#include "syncer/route/scope.h"

/* An image that the change does not have is NULL. */
typedef void ImagesVisit(void *data, const Cell *before, const Cell *after);
/* Counts the rest of an event's rows, and visits each unless visit is NULL. False if they cannot
 * all be read. */
bool row_count_event(RowsEvent *rows, const TableMap *map, ImagesVisit *visit, void *data,
                     uint64_t *count);

typedef struct RowCount RowCount;
/* scope outlives it. */
RowCount *row_count_new(const Scope *scope);
void row_count_free(RowCount *count);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowCount, row_count_free)

/* Takes a rows event, or a table map that later ones need. */
void row_count_add(RowCount *count, const Event *event);
/* For an event that may change rows without saying which, such as a statement. */
void row_count_add_unknown(RowCount *count);

/* Such as "50 rows of `d`.`t` and 1 row of `d`.`u`"; NULL if no row is changed. */
char *row_count_format(const RowCount *count);
