/* The inside of a Db. Private to lib/db. */
#pragma once
#include "lib/db/login.h"

struct Db {
    DbLink link;
    int socket; /* a duplicate, which stays valid when the library closes its own after an error */
    Cancel *cancel;
    DbServer server;
    uint64_t affected_rows;
    unsigned warning_count;
    unsigned timeout_seconds; /* for a statement's first reply; 0 for none */
    char *identity;           /* NULL until it is asked for */
    char *token;              /* likewise; see lib/db/cluster.h */
    /* For lib/db/reaper.h. */
    DbConfig *login; /* NULL if the server has not granted the lock */
    char *lock;      /* a name that only this connection has; NULL where its token serves */
    int64_t sent_ms; /* when the last statement was sent */
    bool abandoned;  /* a statement was given up before its last reply */
};

/* db_connect to whichever server the address leads to, whatever the config's affinity. */
Db *db_connect_anywhere(const DbConfig *config, Cancel *cancel, GError **error);
const char *db_result_column_name(const DbResult *result, unsigned column);

/* Reports the client library's last error. Returns false. */
bool db_report_failure(Db *db, GError **error);
/* Sends a statement and leaves its result to be read. */
bool db_send_text(Db *db, Slice sql, GError **error);
