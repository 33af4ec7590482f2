/* The foreign keys among a copy's tables, as far as they bear on its order.
 *
 * The binlog does not show the rows that a cascade changes. So when copied rows are brought up to
 * date, the target's own foreign keys must repeat it, and they can only if the parents are whole.
 * A table that cascades reach is therefore copied after all that it refers to. No I/O. */
#pragma once
#include "loader/source/inventory.h"
#include "meta/records/copy_ledger.h"
#include "stream/events/history.h"

typedef struct CopyOrder CopyOrder;
/* inventory outlives it. */
CopyOrder *copy_order_new(const Inventory *inventory);
void copy_order_free(CopyOrder *order);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CopyOrder, copy_order_free)

/* The TableName, borrowed, that are to be copied before that table. None of them waits for it. */
GPtrArray *copy_order_list_earlier(const CopyOrder *order, const TableName *name);

/* Says that the target lacks a cascade from that table, so its changes must run unchecked. */
void copy_order_note_lost_cascade(CopyOrder *order, const TableName *parent);
/* Whether the target can check the table's changes, and repeat the cascades that reach it. */
bool copy_order_can_check(const CopyOrder *order, const Ledger *ledger, const TableName *name);
/* Whether a cascade may have changed a column of key, which is one of the table's. */
bool copy_order_may_move_rows(const CopyOrder *order, const SourceObject *table,
                              const RangeKey *key, const History *history);
/* The tables whose rows a cascade may have changed: a set of names, borrowed from the inventory. */
GHashTable *copy_order_find_cascaded(const CopyOrder *order, const History *history);
