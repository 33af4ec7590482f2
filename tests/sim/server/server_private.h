/* tests/sim/server/server_private.h: what the parts of the server call of each other. */
#pragma once
#include "tests/sim/server/server.h"
#include "tests/sim/server/syntax.h"

/* MySQL's numbers. */
enum {
    SQL_TABLE_EXISTS = 1050,
    SQL_UNKNOWN_COLUMN = 1054,
    SQL_DUPLICATE_COLUMN = 1060,
    SQL_DUPLICATE_ROW = 1062,
    SQL_NOTHING_TO_DROP = 1091,
    SQL_UNKNOWN_THREAD = 1094,
    SQL_UNKNOWN_TABLE = 1146,
    SQL_LOCK_WAIT_TIMEOUT = 1205,
    SQL_CONNECTION_LOST = 2013,
};

/* connection.c */

/* Ends the statement with that error. */
G_NORETURN void connection_refuse(Connection *connection, unsigned error, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Waits until some lock is freed. False at the deadline. It refuses if the connection is killed. */
bool connection_await_locks(Connection *connection, int64_t deadline_us);
void connection_kill(Connection *connection, int64_t id);
/* NULL if the lock is free. */
Connection *named_lock_holder(const Server *server, const char *name);
bool named_lock_take(Connection *connection, const char *name, int64_t timeout_us);
bool named_lock_release(Connection *connection, const char *name);

/* storage.c */

/* Refuses if there is no such table. Holds its metadata lock until the transaction ends. */
Table *table_open(Connection *connection, QualifiedName name);
bool table_keys_equal(const Table *table, const Value *a, const Value *b);
/* NULL if the connection sees no row there. */
const Value *row_visible(const Row *row, const Connection *connection);
/* Waits while another has it locked. */
void row_await(Row *row, Connection *connection);
/* Locks the row. With NULL it is deleted. */
void row_write(Row *row, Connection *connection, const Value *version);
/* The place of that version's key, which no other connection has locked. */
Row *row_place(Table *table, Connection *connection, const Value *version);
void transaction_commit(Connection *connection);
void transaction_roll_back(Connection *connection);
/* Commits DDL. */
void server_replace_tables(Server *server, List schemas, List tables);

/* expression.c */

/* What names mean in an expression. */
typedef struct Context {
    Connection *connection;
    const Table *table; /* NULL without FROM */
    const char *alias;
    const Value *row;
    const Value *inserted; /* for VALUES() */
    const List *group;     /* the rows, for an aggregate */
    const struct Context *outer;
} Context;

Value evaluate(const Context *context, Expression *expression);
/* True also for NULL, the absent condition. */
bool holds(const Context *context, Expression *condition);
bool is_aggregate(const Expression *expression);

/* system.c */

/* The result has rows of its own. NULL if the name is not that of a view of the server's. */
Table *system_table(const Server *server, QualifiedName name);
/* Whether the statement reads a view that has no rows here, such as that of triggers. */
bool reads_empty_view(const Parser *parser);
Value system_variable(const Server *server, const char *name);

/* select.c */

Reply select_evaluate(const Context *outer, const Select *select);
/* The Rows of context's table that meet the condition, locked, up to limit. */
List lock_matching_rows(Context *context, Expression *condition, int64_t limit);

/* Each of these runs a statement whose first word has been read. */
Reply run_select(Connection *connection, Parser *parser);
Reply run_show(Connection *connection, Parser *parser);
Reply run_insert(Connection *connection, Parser *parser);
Reply run_replace(Connection *connection, Parser *parser);
Reply run_update(Connection *connection, Parser *parser);
Reply run_delete(Connection *connection, Parser *parser);
Reply run_create(Connection *connection, Parser *parser);
Reply run_alter(Connection *connection, Parser *parser);
Reply run_rename(Connection *connection, Parser *parser);
Reply run_drop(Connection *connection, Parser *parser);
