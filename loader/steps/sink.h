/* One of a copy's writing connections, which gathers rows into statements and commits them in
 * fenced transactions. One thread uses it. After a failure it can only be freed. */
#pragma once
#include "meta/progress/progress.h"
#include "meta/records/copy_ledger.h"
#include "meta/schema/writes.h"
#include "syncer/state/options.h"
#include "target/load/row_format.h"

typedef struct Sink Sink;
/* Takes the connection lock of fence's lane. subtask outlives it. */
Sink *sink_open(const SyncerOptions *subtask, Fence fence, Cancel *cancel, GError **error);
void sink_free(Sink *sink);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sink, sink_free)

/* Whether the target allows LOAD DATA LOCAL. */
bool sink_loads_data(const Sink *sink);

/* For a table that cannot roll back, outside a transaction: from now on rows go one statement at a
 * time, each entered in the ledger before it is sent. name and chunk live until a call with NULL
 * ends this. */
void sink_count_ahead(Sink *sink, const TableName *name, const CopyChunk *chunk);
bool sink_begin(Sink *sink, GError **error);
/* Waits for the target's table and checks its definition, as the first sink_add would. */
bool sink_open_table(Sink *sink, const RowFormat *format, GError **error);
/* The rows between two flushes have one format. Outside a transaction each statement commits. */
bool sink_add(Sink *sink, const RowFormat *format, const Slice *row, GError **error);
/* Sends the rows, and compares their generated columns with the source's. */
bool sink_flush(Sink *sink, GError **error);
/* Flushes, makes the writes, and commits. */
bool sink_commit(Sink *sink, const MetaWrites *writes, GError **error);
/* The same within a chunk that starts again if it is interrupted. The comparison, which reads all
 * of a table with no key, may wait for a later flush of the same table. */
bool sink_commit_piece(Sink *sink, const MetaWrites *writes, GError **error);
