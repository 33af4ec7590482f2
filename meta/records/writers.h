/* The target's own record of which tasks write each of its tables.
 *
 * A subtask has a record for each source table that it takes. The record outlives stop-task, as
 * the rows do, and goes when the target's table is dropped or found empty. Readers look in every
 * meta schema that their account can see. One thread uses a connection; nothing else is shared. */
#pragma once
#include "meta/schema/meta.h"
#include "meta/schema/writes.h"

/* In place of a table's or a schema's name: any that the source may yet create. */
#define WRITER_ANY_NAME "*"

typedef struct {
    char *meta_schema;
    char *task; /* empty, as is source_id, for rows that no task's record accounts for */
    char *source_id;
    char *origin; /* writers_server_id of the source; empty if it is not known */
    TableName source;
    TableName routed; /* as the routes spell it, whatever case the target keeps */
    /* The writers_table_id of each table that its rows have come through, with spaces between. */
    char *upstream;
} Writer;

/* A short form of db_server_identity. */
char *writers_server_id(Db *db, GError **error);
char *writers_table_id(const char *server_id, const TableName *table);

/* Writer: those of one table, of all in a schema, or with NULL of the whole server. */
GPtrArray *writers_read(Db *db, const TableName *target, GError **error);
/* Whether that source of meta's task has a record of writing name to target. */
bool writers_has(const Meta *meta, Db *db, const char *source_id, const TableName *name,
                 const TableName *target, bool *found, GError **error);
/* Sets *found if a subtask of meta's task has progress rows, but has not recorded its tables. */
bool writers_find_unlisted(const Meta *meta, Db *db, bool *found, GError **error);

bool writer_is_of_task(const Writer *writer, const Meta *meta);
bool writer_is_subtask(const Writer *writer, const char *task, const char *source_id);
/* Rather than a schema, or WRITER_ANY_NAME. */
bool writer_names_a_table(const Writer *writer);
/* Whether its worker is connected to the server now. */
bool writer_is_running(const Writer *writer, Db *db, bool *running, GError **error);
/* One of writers that brings rows to target which meta's task does not; or NULL. A task that takes
 * the same table of the same server brings the same rows. */
const Writer *writers_find_other(const GPtrArray *writers, const Meta *meta, const Db *db,
                                 const TableName *target);
/* Such as "task b writes to this table too". */
char *writer_describe(const Writer *writer);
/* writers_read, writers_find_other and writer_describe, and then writer_locks_find_unreadable.
 * *reason is NULL if there is no other writer. */
bool writers_describe_other(const Meta *meta, Db *db, const TableName *target, char **reason,
                            GError **error);

/* In the calls that take writes, db is the target, and is not used for I/O. */

/* writers are of meta's task, whatever they say of it. */
void writers_add(const Meta *meta, const Db *db, const Writer *writers, size_t count,
                 MetaWrites *writes);
/* The table holds rows that were there before any task wrote to it. */
void writers_add_unknown(const Meta *meta, const Db *db, const TableName *target,
                         MetaWrites *writes);
/* The table, or the schema with all in it, is gone from the target. */
void writers_drop(const Meta *meta, const Db *db, const TableName *target, MetaWrites *writes);
/* Both turn records into those of no task, as their rows stay: the subtask's, or those of the
 * sources that have left the task's file. */
void writers_disown(const Meta *meta, MetaWrites *writes);
void writers_disown_departed(const Meta *meta, const TaskConfig *task, MetaWrites *writes);
/* Removes this record, in whichever meta schema it is. */
void writer_forget(const Writer *writer, const Db *db, MetaWrites *writes);

/* If the table is missing or empty, removes the records of others in meta's schema that are not
 * running: their rows are gone. One that runs again lists its tables anew. */
bool writers_forget_idle(const Meta *meta, Db *db, const TableName *target, MetaWrites *writes,
                         GError **error);
