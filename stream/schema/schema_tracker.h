/* The source's definitions at the position being read.
 * A table is tracked from its CREATE TABLE, or from when its rows are first met. The caller stores
 * the changes with its checkpoint, and restores them at start. One thread uses a tracker. */
#pragma once
#include "stream/events/query.h"
#include "stream/schema/schema_bootstrap.h"

/* A table or schema as it is stored. */
typedef struct {
    TableName name;
    char *text;       /* CREATE TABLE, or a schema's character set; NULL once it is gone */
    bool unconfirmed; /* no rows have been seen to fit it, so a misfit is no error */
} TrackedRecord;

typedef struct SchemaTracker SchemaTracker;
/* bootstrap outlives the tracker. */
SchemaTracker *schema_tracker_new(SchemaBootstrap *bootstrap);
void schema_tracker_free(SchemaTracker *tracker);

void schema_tracker_restore(SchemaTracker *tracker, const TrackedRecord *record);
/* Borrowed, until the tracker next changes. */
TrackedRecord schema_tracker_record(const SchemaTracker *tracker, const TableName *name);
/* What changed since the last call, as TrackedRecord. */
GPtrArray *schema_tracker_take_changes(SchemaTracker *tracker);
bool schema_tracker_has_changes(const SchemaTracker *tracker);

/* A copy of the definition to read map's rows with. ERROR_SCHEMA_MISMATCH if it does not fit. */
TableDef *schema_tracker_for_rows(SchemaTracker *tracker, const TableName *name,
                                  const TableMap *map, GError **error);
/* Sets *def, good until the tracker next changes, or to NULL if the table is not tracked. */
bool schema_tracker_get(SchemaTracker *tracker, const TableName *name, const TableDef **def,
                        GError **error);
/* Sets *charset to a schema's default, which the caller frees, or to NULL if it is not known. */
bool schema_tracker_find_charset(SchemaTracker *tracker, const char *schema, char **charset,
                                 GError **error);
/* Starts to track a table as the target has it, if it is there and not tracked yet. Call it before
 * DDL that the target will not follow. */
bool schema_tracker_adopt(SchemaTracker *tracker, const TableName *name, GError **error);
/* Starts to track a table as def, which its rows may overrule. */
void schema_tracker_suppose(SchemaTracker *tracker, const TableName *name, const TableDef *def);
/* Lets the next rows overrule a table's definition. */
void schema_tracker_doubt(SchemaTracker *tracker, const TableName *name);

/* Follows a DDL statement. A table that it cannot follow is no longer tracked. server_charset,
 * which may be NULL, is the default for a new schema. */
bool schema_tracker_follow(SchemaTracker *tracker, const Statement *statement,
                           const char *server_charset, GError **error);
