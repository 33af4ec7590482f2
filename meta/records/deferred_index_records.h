/* The indexes that a copy has dropped from a target table, and has yet to build. All tasks see
 * them, and --remove-meta keeps them. One thread uses a connection. */
#pragma once
#include "lib/sql/table_name.h"
#include "meta/schema/meta.h"
#include "meta/schema/writes.h"

/* definition is the index as CREATE TABLE has it. A table's indexes are numbered from 0. */
void deferred_index_add(const Meta *meta, const TableName *target, unsigned number,
                        const char *name, const char *definition, MetaWrites *writes);
void deferred_indexes_forget(const Meta *meta, const TableName *target, MetaWrites *writes);
/* Strings: the name and then the definition of each, in order. */
GPtrArray *deferred_indexes_read(const Meta *meta, Db *db, const TableName *target, GError **error);
/* TableName: the subtask's tables that have some, and those that it has filled and another has left
 * unfinished. */
GPtrArray *deferred_indexes_list_tables(const Meta *meta, Db *db, GError **error);
