/* Where the binlog does not name columns, a table's first rows may be read in an order that rests
 * on the target's. A note on the target says so. The first DDL that touches the table's columns or
 * name has the order checked against the source, and the table is resynced unless it is borne out.
 * The session's thread uses it. */
#pragma once
#include "meta/schema/writes.h"
#include "syncer/context/context.h"

/* Stores the notes that are due. Call it before the definitions that they are about are stored. */
bool column_order_save(SyncContext *sync, GError **error);
/* Call it on a statement's plan before the tracker follows it. Appends to closing. */
bool column_order_check(SyncContext *sync, const Statement *statement, DdlPlan *plan,
                        MetaWrites *closing, GError **error);
