/* The target's record of the tables that may differ from their sources.
 *
 * A task is not synced while it has such a record. A syncer writes one in the transaction that
 * applies DDL whose rows the target may compute differently, such as ADD COLUMN with DEFAULT
 * (UUID()), and resync-table writes one too. The master makes the table equal and removes the
 * record: see meta/check/resync_claim.h. Names of target tables are as the target stores them. One
 * thread uses a connection. */
#pragma once
#include "meta/schema/meta.h"
#include "meta/schema/writes.h"
#include "target/table/target_table.h"

typedef enum {
    /* It is compared and repaired in place. Meanwhile its changes are applied where they fit, and
     * counted where they do not. */
    RESYNC_REPAIRING,
    /* A new table is being filled aside. Its source's rows and ALTERs are passed over. */
    RESYNC_BUILDING,
    RESYNC_BUILT, /* that table is full; the syncer swaps it in, and it is then repaired */
} ResyncStage;

/* Owns its strings. */
typedef struct {
    TableName target;
    char *source_id;
    TableName source; /* the table that it is built from; zeroed for a repair */
    ResyncStage stage;
    char *reason;
    bool was_wrong;    /* its rows may have cascaded wrongly to its children */
    bool deletes_kept; /* also extra rows that the target may keep on purpose */
    uint64_t rows;     /* compared or copied so far */
    uint64_t estimated_rows;
    uint64_t repaired_rows;
    char *error; /* what holds it up; NULL if nothing does, as is hint */
    char *hint;
    bool stuck; /* it is not tried again until it is asked for again */
} Resync;

const char *resync_stage_name(ResyncStage stage);

static inline bool resync_rebuilds(const Resync *resync)
{
    return resync->stage != RESYNC_REPAIRING;
}

/* Lists hold Resync, by name. Each thread has its own copy, since ThreadSanitizer cannot see GLib's
 * reference counts. */

GPtrArray *resync_list_new(void);
GPtrArray *resync_list_copy(const GPtrArray *list);
/* All of the task's, or with an owner those that it has claimed. */
GPtrArray *resync_list_read(const Meta *meta, Db *db, const char *owner, GError **error);
/* NULL if there is none. */
const Resync *resync_list_find(const GPtrArray *list, const TableName *target);
/* Whether they have the same tables in the same stages. */
bool resync_lists_agree(const GPtrArray *a, const GPtrArray *b);

/* Each of these statements voids the master's work on the record, which then begins anew. */

/* Stores target, source_id, source, stage, reason, was_wrong and deletes_kept. A request for a
 * repair leaves a rebuild as it is. */
void resync_request(const Meta *meta, const Resync *resync, MetaWrites *writes);
void resync_restart(const Meta *meta, const TableName *target, MetaWrites *writes);
void resync_rename(const Meta *meta, const TableName *from, const TableName *to,
                   MetaWrites *writes);
/* target may be a schema. */
void resync_delete(const Meta *meta, const TableName *target, MetaWrites *writes);
void resync_note_swap(const Meta *meta, const TableName *target, MetaWrites *writes);

/* For a lane's transaction, in which a change to the table did not fit. A table with no record gets
 * one. ERROR_RESYNC_OVER if the task has none any more. */
bool resync_note_misfit(const Meta *meta, Db *db, const TableName *target, GError **error);
/* The same where a partial row image has changed a row's key. That may have carried wrong values
 * into a range that has been compared. */
bool resync_note_moved_key(const Meta *meta, Db *db, const TableName *target, GError **error);

/* Where the table is built, in the meta schema. */
TableName *resync_aside_name(const Meta *meta, const TableName *target);
/* Whether one RENAME can put the new table in the old one's place. If not, the old one is dropped
 * first. */
bool resync_swaps_at_once(const TargetTable *old);
/* Drops the task's tables built aside that no record needs. */
bool resync_sweep_asides(const Meta *meta, Db *db, GError **error);

/* "resync-table FLAGS TASK SCHEMA.TABLE", for a shell. flags is empty or ends in a space. */
char *resync_format_command(const char *task, const TableName *target, const char *flags);
