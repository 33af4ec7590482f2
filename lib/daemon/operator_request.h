/* Checks the arguments of both generations' commands for operators, and turns them into the one
 * request that workers take. No I/O. A result is in arena, points into request, and has no subject
 * yet. */
#pragma once
#include "lib/base/arena.h"
#include "proto/worker.pb-c.h"

/* sql-skip, sql-replace and sql-inject, with DM's messages in DM's order. */
Pb__OperatorRequest *operator_request_from_sqls(const Pb__HandleSQLsRequest *request, Arena *arena,
                                                GError **error);
/* binlog skip, replace, inject, list and revert. */
Pb__OperatorRequest *operator_request_from_error(const Pb__HandleErrorRequest *request,
                                                 Arena *arena, GError **error);
/* An empty pattern passes. */
bool operator_request_check_pattern(const char *pattern, GError **error);
