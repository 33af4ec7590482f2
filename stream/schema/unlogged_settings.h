/* Settings of the session that ran DDL which the binlog leaves out, as far as the source still
 * shows them. */
#pragma once
#include "stream/events/query.h"
#include "stream/schema/schema_bootstrap.h"

/* Fills in the query's default_engine and in_utc. at is where its transaction starts. A source
 * that is out of reach is no error, unless a foreign key's effect depends on the answer. */
bool unlogged_settings_find(SchemaBootstrap *bootstrap, const BinlogPos *at, Query *query,
                            GError **error);
