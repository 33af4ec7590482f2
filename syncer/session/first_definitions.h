/* An incremental task learns a table's definition from its first rows, which is too late for an
 * ALTER that comes before them: target/ddl/own_types.h could not tell the DBA's types from the
 * source's earlier ones. */
#pragma once
#include "syncer/context/context.h"

/* Tracks and stores the source's definition of each table, unless the backlog may have DDL for it.
 * Call it before the task's first event. */
bool first_definitions_learn(SyncContext *sync, GError **error);
