/* A source's binlog as raw events. One thread uses a dump at a time.
 * The client library logs in, but the packets are read here: it cannot tell whether the next event
 * has arrived, reads in small pieces, and keeps a buffer as large as the largest event for good.
 * Errors are as in db.h. A source that is silent for many heartbeats counts as lost. */
#pragma once
#include "lib/db/db.h"

typedef struct {
    uint32_t server_id; /* with 0 the dump ends where the binlog does, and displaces no other */
    const char *file;   /* NULL to start by GTID */
    uint32_t offset;
    Slice gtids; /* MySQL's binary form, or MariaDB's text */
} DbDumpRequest;

typedef struct DbDump DbDump;

/* db outlives the dump and is good only for db_close afterwards. Its Cancel ends any wait. A
 * request that the server refuses fails at the first db_dump_next. */
DbDump *db_dump_start(Db *db, const DbDumpRequest *request, GError **error);
void db_dump_free(DbDump *dump);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DbDump, db_dump_free)

typedef enum {
    DB_DUMP_FAILED,
    DB_DUMP_EVENT,
    DB_DUMP_DRAINED, /* all that has arrived is read; the next call waits for more */
    DB_DUMP_END,
} DbDumpStep;

/* With DB_DUMP_EVENT sets *event, until the next call. */
DbDumpStep db_dump_next(DbDump *dump, Slice *event, GError **error);
