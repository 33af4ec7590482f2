/* What a copy has put in the target, as its meta tables record it.
 * An object is recorded before it is created, and a chunk in the transaction that holds its rows.
 * Its writes are for a fenced transaction. */
#pragma once
#include "lib/catalog/key_range.h"
#include "meta/schema/meta.h"
#include "meta/schema/writes.h"

typedef enum {
    COPY_ABSENT,
    COPY_UNDER_WAY,
    COPY_FINISHED,
} CopyStage;

typedef enum {
    ENTRY_SCHEMA,
    ENTRY_VIEW,
    ENTRY_COUNTED,   /* a table that holds just its chunks' rows */
    ENTRY_PATCHING,  /* it holds just its chunks' ranges, but their counts are out of date */
    ENTRY_CUT_SHORT, /* its chunks' counts are right, but not their ranges */
    /* The last two as format 1 stored them. Its copies counted no rows from then on, and asked that
     * nobody else write to the table. */
    ENTRY_PATCHED,
    ENTRY_UNSETTLED,
} EntryState;

/* What the copy found on the target. */
typedef enum {
    FOUND_NOTHING,
    FOUND_EMPTY,
    FOUND_ROWS,
} Found;

/* The number of a chunk that stands for the one statement being sent to a table that cannot roll
 * back. After an interruption the table has all of those rows, or none. */
#define CHUNK_IN_FLIGHT UINT32_MAX

/* Numbers rise with the key, so that a gap shows without comparing keys. */
typedef struct {
    uint64_t number;
    KeyRange range;
    uint64_t rows;
} CopyChunk;

typedef struct {
    TableName name;
    TableName target;
    EntryState state;
    Found found;
    char *fingerprint;
    GArray *chunks; /* Chunk, by number */
} LedgerEntry;

typedef struct {
    CopyStage stage;
    bool anchored;       /* the checkpoint says which state of the source the chunks hold */
    GHashTable *entries; /* the source's TableName to LedgerEntry */
} Ledger;

Ledger *ledger_new(void);
void ledger_free(Ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ledger, ledger_free)
Ledger *ledger_load(const Meta *meta, Db *db, GError **error);
/* In memory only, replacing an entry of that name. */
LedgerEntry *ledger_add(Ledger *ledger, const TableName *name, const TableName *target,
                        EntryState state);

static inline bool ledger_entry_is_table(const LedgerEntry *entry)
{
    return entry->state >= ENTRY_COUNTED;
}

static inline bool ledger_entry_is_cut_short(const LedgerEntry *entry)
{
    return entry->state == ENTRY_CUT_SHORT || entry->state == ENTRY_UNSETTLED;
}

uint64_t ledger_entry_rows(const LedgerEntry *entry);
/* The ranges that are still to copy, as CopyChunk; the last one may be open and is then to be
 * split. */
GArray *ledger_entry_gaps(const LedgerEntry *entry);
/* Whether no range of that table is left to copy. */
bool ledger_has_all_of(const Ledger *ledger, const TableName *name);
/* In memory only, for a chunk that has been committed. */
void ledger_entry_add_chunk(LedgerEntry *entry, const CopyChunk *chunk);

void ledger_write_stage(const Meta *meta, CopyStage stage, bool anchored, MetaWrites *writes);
void ledger_write_entry(const Meta *meta, const LedgerEntry *entry, MetaWrites *writes);
void ledger_write_state(const Meta *meta, const TableName *name, EntryState state,
                        MetaWrites *writes);
void ledger_write_chunk(const Meta *meta, const TableName *name, const CopyChunk *chunk,
                        MetaWrites *writes);
/* For a table with chunks. Only the sum of their counts has a meaning afterwards. */
void ledger_recount(const Meta *meta, const LedgerEntry *entry, uint64_t rows, MetaWrites *writes);
/* Says that so many of the chunk's rows are in, so that a later attempt can tell them from rows
 * that others have written. With no rows in flight, the last ones that were are in. */
void ledger_write_cut_short(const Meta *meta, const TableName *name, const CopyChunk *chunk,
                            uint64_t in_flight, MetaWrites *writes);
/* With a NULL name, those of all tables. */
void ledger_forget_chunks(const Meta *meta, const TableName *name, MetaWrites *writes);
void ledger_forget_entry(const Meta *meta, const TableName *name, MetaWrites *writes);
/* A finished copy's entries remain, to show others whose rows are there. */
void ledger_finish(const Meta *meta, bool anchored, MetaWrites *writes);
/* For a table that is made anew: no finished copy has rows in it. */
void ledger_disown(const Meta *meta, const TableName *target, MetaWrites *writes);

/* Copies of all tasks and sources hold this lock while they record or empty a target table. */
bool ledger_lock_target(Db *db, const TableName *target, GError **error);
bool ledger_unlock_target(Db *db, const TableName *target, GError **error);
/* Whether the copy of another task or source has recorded that table, or this one has for a source
 * table other than own, unless that is NULL. */
bool ledger_target_is_shared(const Meta *meta, Db *db, const TableName *target,
                             const TableName *own, bool *shared, GError **error);

/* These three read less than ledger_load. */
bool ledger_is_under_way(const Meta *meta, Db *db, bool *under_way, GError **error);
bool ledger_count_finished_tables(const Meta *meta, Db *db, uint64_t *count, GError **error);
/* TableName: the source tables whose targets had rows before the copy. It is empty once the subtask
 * has records in writers.h, which say the same. */
GPtrArray *ledger_list_unrecorded_rows(const Meta *meta, Db *db, GError **error);
