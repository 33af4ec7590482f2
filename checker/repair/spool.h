/* A check's repairs on their way from the master to dmctl, which writes the file of --fix-sql. They
 * are a run of bytes that may be cut anywhere. */
#pragma once
#include "checker/repair/repair_sql.h"

/* Its sink is for one thread at a time. Once that is done, any thread may read. */
typedef struct Spool Spool;
Spool *spool_new(GError **error);
void spool_free(Spool *spool);
RepairSink spool_sink(Spool *spool);
bool spool_finish(Spool *spool, GError **error);
/* Sets *bytes, in arena, to some of those from offset on; to none at the end. */
bool spool_read(const Spool *spool, uint64_t offset, Arena *arena, Slice *bytes, GError **error);

/* Passes the repairs on to a sink, as their bytes arrive. The servers that the sink is given have
 * no config, and live as long as this. */
typedef struct Unspooler Unspooler;
Unspooler *unspooler_new(RepairSink sink);
void unspooler_free(Unspooler *unspooler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Unspooler, unspooler_free)
bool unspooler_take(Unspooler *unspooler, Slice bytes, GError **error);
