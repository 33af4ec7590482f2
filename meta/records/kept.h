/* Binlog events and short notes that a subtask keeps on the target until a later event needs them.
 * Under each key, number 0 is the note, and the events count from 1. One thread uses a connection.
 */
#pragma once
#include "lib/binlog/event.h"
#include "lib/sql/table_name.h"
#include "meta/schema/meta.h"
#include "meta/schema/writes.h"

typedef enum {
    KEPT_XA,          /* by XID: the events of a prepared XA transaction */
    KEPT_DEFERRED_XA, /* by transaction: one that is committed, until parked shards have caught up
                       */
    KEPT_SKIPPED,     /* by position: the events that an operator skipped or replaced */
    KEPT_SHADOW,      /* by table: its shadow's name, then the shadow's CREATE and ALTERs */
    KEPT_RETIREMENT,  /* by table: its name while it waits for its shadow's RENAME */
    KEPT_RETIRED_DEFINITION,  /* by table: its definition at that time */
    KEPT_ONLINE_STATE,        /* by table: whether that table of an online DDL tool is replicated */
    KEPT_ONLINE_FACTS,        /* what the decision about the present swap has seen */
    KEPT_ROWS_KEPT,           /* by target table: the statement whose dropped rows it still has */
    KEPT_CREATOR,             /* by target table: the source table whose CREATE found it empty */
    KEPT_COLUMN_ORDER,        /* by a table's digest: until where its column order is assumed */
    KEPT_FILTERED_ROWS,       /* by table: see filtered_rows.h */
    KEPT_FILTERS_RECORDED,    /* those records are complete */
    KEPT_BINLOG_FILES,        /* when each of the last files was created */
    KEPT_BINLOG_GAP,          /* changes that the source did not log */
    KEPT_DM_DISOWNED,         /* --remove-meta has voided DM's checkpoint */
    KEPT_DM_REPLAY,           /* where safe mode ends after a start from DM's checkpoint */
    KEPT_NAME_FOLDING,        /* the source's lower_case_table_names */
    KEPT_CASCADES,            /* the source's cascading foreign keys, for when it is down */
    KEPT_TABLES_LISTED,       /* the subtask's records in writers.h are complete */
    KEPT_FOLLOWED_DEFINITION, /* by table: the last that the target followed, during a rebuild */
    KEPT_COPY_TOTALS,         /* what the status shows of a copy */
    KEPT_PIECES,              /* see checkpoint.h */
} KeptKind;

/* Borrowed. A kind that is kept by table has table, one that is kept by something else has id, and
 * the others have neither. */
typedef struct {
    KeptKind kind;
    const TableName *table;
    const char *id;
} KeptKey;
#define KEPT(...) ((KeptKey){.kind = __VA_ARGS__})

/* Replaces all that is kept under key by a note. With NULL text, it only deletes. */
void kept_set_note(const Meta *meta, KeptKey key, const char *text, MetaWrites *writes);
/* *text is NULL if there is none. */
bool kept_read_note(const Meta *meta, Db *db, KeptKey key, char **text, GError **error);
/* Sets *notes to how many sources of the task have a note under key, and *own to the note of meta's
 * source, or to NULL. */
bool kept_read_task_notes(const Meta *meta, Db *db, KeptKey key, uint64_t *notes, char **own,
                          GError **error);

void kept_add_event(const Meta *meta, KeptKey key, uint64_t number, const Event *event,
                    MetaWrites *writes);
/* The same in rows of at most limit bytes, which take the numbers after *last, and raise it. */
void kept_add_parts(const Meta *meta, KeptKey key, uint64_t *last, const Event *event,
                    uint64_t limit, MetaWrites *writes);
/* Sets *count, in which the note is included. */
bool kept_count(const Meta *meta, Db *db, KeptKey key, uint64_t *count, GError **error);
typedef bool (*KeptEventVisitor)(void *data, const Event *event, GError **error);
/* Visits the events in order, holding a few at a time. */
bool kept_read_events(const Meta *meta, Db *db, KeptKey key, KeptEventVisitor visit, void *data,
                      GError **error);

void kept_move(const Meta *meta, KeptKey from, KeptKey to, MetaWrites *writes);
void kept_delete(const Meta *meta, KeptKey key, MetaWrites *writes);
/* The records of all tables in the schema that key names. */
void kept_delete_in_schema(const Meta *meta, KeptKey key, MetaWrites *writes);
void kept_delete_kind(const Meta *meta, KeptKind kind, MetaWrites *writes);

/* The key as it is stored; for meta/. */
char *kept_label(KeptKey key);
