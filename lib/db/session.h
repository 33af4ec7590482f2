/* Brings a new connection to the state that db.h promises. Private to lib/db. */
#pragma once
#include "lib/db/db.h"

/* Fills *server, which is the connection's own. */
bool db_session_prepare(Db *db, const DbConfig *config, DbServer *server, GError **error);

/* Sets the flavor and version from the text of VERSION(). */
void db_session_read_version(const char *text, DbServer *server);
/* The same from tidb_version(), which begins as "Release Version: v8.5.0". */
void db_session_read_tidb_version(const char *text, DbServer *server);
/* sql_mode without the modes that change what quoted text means. */
char *db_session_plain_sql_mode(const char *sql_mode);
