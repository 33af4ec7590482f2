/* The keys that have changed and are not yet found right in the target, by table, and the plans by
 * which their rows are read. Only a hash of each row is held. One thread uses it. */
#pragma once
#include "checker/binlog/images.h"
#include "checker/plan/plan.h"
#include "meta/check/validator_record.h"
#include "syncer/state/options.h"

/* A place from which changes were read, shared by their keys. It is a GRcBox. */
typedef struct {
    BinlogPoint point;
    uint64_t serial;
} Bookmark;

Bookmark *bookmark_new(const BinlogPoint *point, uint64_t serial);
void bookmark_unref(Bookmark *bookmark);

typedef struct PendingTable PendingTable;

typedef struct {
    Slice key; /* first, for the hash table */
    PendingTable *table;
    const TableName *source_table;
    Bookmark *bookmark;
    RowKind kind; /* of its last change */
    bool hashed;  /* that change left a row whose hash is known */
    uint64_t hash;
    /* Once a look-up has found it wrong. */
    RowsMark marks[SIDE_COUNT];
    int64_t since_ms; /* both sides have been so since then; 0 before */
    int64_t due_ms;
} PendingRow;

/* All the source tables that are routed to one name. */
struct PendingTable {
    TableName routed;
    char *label;
    CheckPlan *plan;
    const CheckTable *table; /* NULL if it cannot be validated */
    char *obstacle;          /* then, why */
    const char *caveat;      /* static; NULL if there is none */
    bool stale;
    char *key_shape;    /* describes the key; if it changes, the rows are dropped */
    GPtrArray *sources; /* TableName, that have had changes */
    GHashTable *rows;   /* a set of PendingRow */
};

typedef struct {
    const SyncerOptions *subtask;
    Cancel *cancel;
    GHashTable *tables; /* by label */
    GPtrArray *retired; /* plans that an ImageReader may still point to */
    uint64_t counts[ROW_KIND_COUNT];
    uint64_t bytes;
    uint64_t fresh; /* rows added since the last call to pending_due */
} Pending;

Pending *pending_new(const SyncerOptions *subtask, Cancel *cancel);
void pending_free(Pending *pending);

/* As PartFinder. */
bool pending_find_part(Pending *pending, const TableName *name, const CheckTable **table,
                       const TablePart **part, GError **error);
void pending_add(Pending *pending, const RowChange *change, Bookmark *bookmark);
void pending_remove(Pending *pending, PendingRow *row);
/* Makes the tables that it names stale. True if there was one. */
bool pending_follow_ddl(Pending *pending, const Statement *statement);

bool pending_is_full(const Pending *pending);
/* The rows that are due by then, those of one table together. Stale tables are planned again. */
GPtrArray *pending_due(Pending *pending, int64_t now_ms, GError **error);
/* NULL if no row is pending. */
const Bookmark *pending_oldest(const Pending *pending);
