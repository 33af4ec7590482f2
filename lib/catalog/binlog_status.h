/* How to ask a server which binlog it writes. It uses the caller's connection. */
#pragma once
#include "lib/binlog/position.h"
#include "lib/db/db.h"

bool server_uuid_is_valid(const char *text);
/* The server's UUID; for MariaDB, "<domain ID>-<server ID>". */
bool source_read_uuid(Db *db, char server_uuid[SERVER_UUID_SIZE], GError **error);

/* That server's spelling of SHOW MASTER STATUS. */
const char *source_status_statement(const Db *db);
