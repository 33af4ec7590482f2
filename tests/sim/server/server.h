/* tests/sim/server/server.h: a MySQL server in memory, which knows just the SQL that the product
 * sends. Anything else fails the run. It has READ COMMITTED transactions, row locks, metadata
 * locks, named locks, KILL, and DDL that no transaction undoes. A run may have any number of
 * servers. All of their memory is the pool's. */
#pragma once
#include <setjmp.h>

#include "tests/sim/runtime/fiber.h"
#include "tests/sim/runtime/pool.h"
#include "tests/sim/server/value.h"

#define CLUSTER_VERSION 80401       /* that of a server whose is_cluster is set */
#define BINLOG_FILE "binlog.000001" /* a source has no other */

typedef struct Connection Connection;

typedef struct {
    const char *name;
    const char *type;
    bool not_null;
    Value fallback; /* its DEFAULT */
} Column;

/* A place for the versions of one key. A version is a Value for each column, and never changes. */
typedef struct {
    const Value *key;       /* any version that it has had */
    const Value *committed; /* NULL if there is no such row */
    const Value *pending;   /* what the locker sees */
    Connection *locker;
} Row;

/* DDL makes a new Table, so the old one can come back. */
typedef struct {
    const char *schema;
    const char *name;
    const char *first_name; /* from before any RENAME */
    List columns;
    uint32_t key; /* a bit for each column of the primary key */
    List *rows;
} Table;

typedef enum {
    STEP_PLAIN,
    STEP_NAMED_LOCK, /* a query that takes one, or asks who has it */
    STEP_COMMIT,
    STEP_DDL,
    STEP_KINDS,
} StepKind;

/* The moment before, or after, a server runs one statement. */
typedef struct {
    Connection *connection;
    StepKind kind;
    bool has_run;
} Step;

typedef struct Server {
    const char *host;
    const char *uuid;
    List schemas;     /* their names */
    List tables;      /* Table */
    List connections; /* those that are open */
    List commits;     /* what undoes each, the oldest first */
    unsigned last_connection_id;
    bool is_cluster; /* the product takes it to be one, as TiDB is: see seams/abilities.c */
    /* For a source. */
    uint64_t binlog_size;
    const char *gtids;
    /* For the faults and the judge. Each may be NULL. */
    void (*on_step)(void *data, Step step); /* may wait */
    void *on_step_data;
    void (*on_change)(void *data); /* after each commit, DDL and loss of commits */
    void *on_change_data;
    /* Answers a lane as if its fence did not ask for proof of the earlier commits. */
    bool waives_proof;
} Server;

/* What one statement gives. */
typedef struct {
    unsigned error; /* MySQL's number, or 0 */
    const char *message;
    uint64_t affected;
    unsigned width; /* 0 unless it is a result set */
    List rows;      /* each is that many Values */
} Reply;

struct Connection {
    Server *server;
    unsigned id;
    Process *client; /* NULL for the simulator's own */
    bool ended;
    bool killed;
    bool busy; /* with a statement */
    bool in_transaction;
    bool half_done;       /* a statement of the transaction has failed */
    int64_t lock_wait_us; /* for a metadata lock */
    List locked_rows;
    List open_tables; /* it holds their metadata locks */
    List named_locks;
    Value locked; /* @sluice_locked, the only user variable */
    /* Where connection_refuse goes, and with what. */
    jmp_buf on_refusal;
    Reply refusal;
};

Server *server_new(const char *host, const char *uuid);
Connection *server_connect(Server *server, Process *client);
/* Runs statements up to the first that fails, and returns a Reply for each. It may wait for locks.
 * sql lasts until the run ends, and has a zero after it. */
List connection_run(Connection *connection, const char *sql);
/* Rolls back, and frees the named locks. It may be repeated. */
void connection_end(Connection *connection);
/* For the simulator's own statements, which must succeed. */
void server_run(Server *server, const char *sql);

/* Undoes all commits and DDL but the first that many. Connections with work under way end. */
void server_go_back(Server *server, unsigned commits_kept);

/* NULL, or -1, if there is none. */
Table *server_find_table(const Server *server, const char *schema, const char *name);
int table_find_column(const Table *table, const char *name);
