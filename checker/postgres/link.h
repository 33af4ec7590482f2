/* One connection to PostgreSQL. One thread uses it at a time.
 * Errors have the codes of lib/db/db.h. After one, the link is good only for closing. */
#pragma once
#include "checker/server/reader.h"

typedef struct PostgresLink PostgresLink;
/* The session is read-only, in UTF-8 and UTC. Firing cancel ends any call. */
PostgresLink *postgres_link_open(const CheckServer *server, Cancel *cancel, GError **error);
void postgres_link_close(PostgresLink *link);

/* Runs statements, and visits their rows one by one as they arrive. Each value that is not NULL is
 * followed by a NUL byte. visit may be NULL. */
bool postgres_link_run(PostgresLink *link, const char *sql, WireVisit *visit, void *data,
                       GError **error);
