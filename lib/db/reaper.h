/* Ends a statement whose connection was given up. A server notices a closed socket only when it
 * next writes to it, so until then the statement would keep its locks, its snapshot and its place
 * in a queue. Private to lib/db; callable from any thread. */
#pragma once
#include "lib/db/db.h"

/* Has the process wait a few seconds at its exit for statements that are being ended. */
void reaper_init(void);
/* Takes db's login, and returns at once. A thread logs in with it, and kills the holder of db's
 * named lock. That lock, unlike an ID, means nobody else on another server or after a restart. */
void reaper_end(Db *db);
