/* Runs DDL without holding up the other users of its tables.
 * A statement that waits for a metadata lock makes every later reader wait behind it. So this one
 * waits outside the server's queue while it can see who has the tables open, and inside it for only
 * a second at a time, unless short transactions overlap without a gap. One thread uses the
 * connections. */
#pragma once
#include "lib/db/db.h"
#include "lib/sql/table_name.h"
#include "lib/throttle/throttle.h"

typedef struct {
    Db *observer;            /* with a plain session; may be the statement's own connection */
    const GPtrArray *tables; /* TableName, also of schemas: what the statement locks */
    Cancel *stop;            /* ends the wait between two tries */
    Throttle *throttle;      /* shows what is waited for; may be NULL */
    bool (*before_try)(void *data, GError **error); /* may be NULL; not called for a job */
    void *data;
} MetadataWait;

/* Tries until the statement has run or fails for another cause. If stop ends it, the statement has
 * not run, and the error is ERROR_DB_BUSY. It sets db's lock_wait_timeout. With RUNS_DDL_AS_JOBS
 * the error is ERROR_DB_CONNECTION, since the job may go on. */
bool metadata_lock_run(Db *db, Slice sql, const MetadataWait *wait, GError **error);
/* The same for one table, on a connection with a plain session, which it leaves as it was. */
bool metadata_lock_run_on(Db *db, const char *sql, const TableName *table, Cancel *stop,
                          Throttle *throttle, GError **error);
