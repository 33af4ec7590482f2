/* Stops a session at a change that has come from its own target.
 *
 * Each transaction that Sluice writes begins with its writer's progress row. DDL, and rows
 * of a table that cannot roll back, follow a transaction that stores their intent. So the source's
 * binlog shows which task made a change, also after that task has ended. One thread uses a watch.
 */
#pragma once
#include "syncer/writers/registration.h"

typedef struct LoopWatch LoopWatch;
/* registration outlives it. */
LoopWatch *loop_watch_new(const Registration *registration);
void loop_watch_free(LoopWatch *watch);

void loop_watch_begin_transaction(LoopWatch *watch);
/* For every rows event, also of a table that is left out. server_uuid is the source's. */
bool loop_watch_read_rows(LoopWatch *watch, const Event *event, const TableMap *map,
                          const char *server_uuid, GError **error);
/* The source's record of its writers, as Writer; NULL unless the binlog has shown one at work. */
const GPtrArray *loop_watch_feeders(const LoopWatch *watch);
