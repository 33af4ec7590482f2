/* Which server a connection has reached. One address can lead to several servers, at once through a
 * balancer or in turn after a failover. */
#pragma once
#include "lib/db/db.h"

/* Text that is equal for two connections only if they reach the same server. All nodes of a TiDB
 * cluster count as one server. A restart may change the text, so it is not to be stored. */
char *db_server_identity(Db *db, GError **error);

/* Sets *wanted to whether db has reached the server that the caller is looking for. */
typedef bool DbServerTest(Db *db, const void *data, bool *wanted, GError **error);
/* The test for an identity. */
bool db_has_identity(Db *db, const void *identity, bool *wanted, GError **error);
/* Such as db_connect. */
typedef Db *DbConnector(const DbConfig *config, Cancel *cancel, GError **error);
/* Connects again, a bounded number of times, until the test accepts a server. If it accepts none,
 * returns the last connection all the same, and *found is false. */
Db *db_connect_seeking(const DbConfig *config, DbServerTest *test, const void *data, bool *found,
                       Cancel *cancel, GError **error);
/* The same, with each connection made by connect. */
Db *db_connect_seeking_by(DbConnector *connect, const DbConfig *config, DbServerTest *test,
                          const void *data, bool *found, Cancel *cancel, GError **error);
/* Connects to the server with that identity, or fails with the transient ERROR_DB_CONNECTION. */
Db *db_connect_to(const DbConfig *config, const char *identity, Cancel *cancel, GError **error);
