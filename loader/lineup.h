/* loader/lineup.h: the foreign keys among a copy's tables, as far as they bear on its order.
 *
 * The binlog does not show the rows that a cascade changes. So when copied rows are brought up to
 * date, the target's own foreign keys must repeat it, and they can only if the parents are whole.
 * A table that cascades reach is therefore copied after all that it refers to. No I/O. */
#pragma once
#include "loader/inventory.h"
#include "meta/records/copy_ledger.h"
#include "stream/events/history.h"

typedef struct Lineup Lineup;
/* inventory outlives it. */
Lineup *lineup_new(const Inventory *inventory);
void lineup_free(Lineup *lineup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lineup, lineup_free)

/* The TableName, borrowed, that are to be copied before that table. None of them waits for it. */
GPtrArray *lineup_list_earlier(const Lineup *lineup, const TableName *name);

/* Says that the target lacks a cascade from that table, so its changes must run unchecked. */
void lineup_note_lost_cascade(Lineup *lineup, const TableName *parent);
/* Whether the target can check the table's changes, and repeat the cascades that reach it. */
bool lineup_can_check(const Lineup *lineup, const Ledger *ledger, const TableName *name);
/* Whether a cascade may have changed a column of key, which is one of the table's. */
bool lineup_may_move_rows(const Lineup *lineup, const SourceObject *table, const RangeKey *key,
                          const History *history);
/* The tables whose rows a cascade may have changed: a set of names, borrowed from the inventory. */
GHashTable *lineup_find_cascaded(const Lineup *lineup, const History *history);
