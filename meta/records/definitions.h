/* A subtask's tracked definitions on the target. */
#pragma once
#include "meta/schema/meta.h"
#include "meta/schema/writes.h"
#include "stream/schema/schema_tracker.h"

bool definitions_load(const Meta *meta, Db *db, SchemaTracker *tracker, GError **error);
/* TableName: each tracked table and schema; with schema, only that one and its tables. */
GPtrArray *definitions_list(const Meta *meta, Db *db, const char *schema, GError **error);
/* ERROR_NOT_FOUND if the table is not tracked. */
char *definitions_read(const Meta *meta, Db *db, const TableName *name, GError **error);
/* Stores one record, or removes it if it has no text. */
void definitions_write(const Meta *meta, const TrackedRecord *record, MetaWrites *writes);
/* Adds to writes what stores the tracker's changes. */
void definitions_write_changes(const Meta *meta, SchemaTracker *tracker, MetaWrites *writes);
void definitions_forget_all(const Meta *meta, MetaWrites *writes);
