/* The event and expression filters of one source table's rows. Expressions are MySQL's own, so the
 * target evaluates them. One thread uses a filter. */
#pragma once
#include "syncer/route/row_count.h"
#include "target/write/change.h"

typedef struct RowFilter RowFilter;
/* source tells which server logged the rows, and target is the table that they go to. The other
 * arguments outlive the filter. */
RowFilter *row_filter_new(const Scope *scope, const TableName *name, const TableMap *map,
                          const TableDef *def, const TableDef *target, const BinlogFormat *source,
                          GError **error);
void row_filter_free(RowFilter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowFilter, row_filter_free)

FilterRowEvent row_filter_event(RowKind kind);
/* Whether the event filters let this kind of change through. */
bool row_filter_keeps_kind(const Scope *scope, const TableName *name, RowKind kind, bool *kept,
                           GError **error);
/* Whether the target can lack a row that the source has, because of the filters. */
bool row_filter_hides_rows(const RowFilter *filter);
/* Removes from changes, starting at first, those of one event that an expression drops, and visits
 * them. Marks the updates that bring a row whose insert was dropped to the target. */
bool row_filter_apply(const RowFilter *filter, RowKind kind, GArray *changes, guint first,
                      ImagesVisit *visit, void *data, GError **error);
