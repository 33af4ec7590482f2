/* The record of work that cannot commit together with a progress row: DDL, and rows for a keyless
 * table that cannot roll back.
 *
 * An ALTER TABLE commits by itself, so a crash could leave it unknown whether it ran. Its intent is
 * therefore stored as STARTED, with a digest of the table's definition, before the ALTER is sent,
 * and as DONE afterwards. A session that finds STARTED compares the digest with the table to decide
 * whether to send it again: see syncer/ddl/ddl_recovery.h. */
#pragma once
#include "meta/schema/meta.h"
#include "meta/schema/writes.h"

typedef enum {
    INTENT_NONE,    /* no record */
    INTENT_WAITING, /* the steps before this one are done, and this one has not been sent */
    INTENT_STARTED, /* this step may have run */
    INTENT_DONE,
} IntentState;

/* The event that an intent is for; borrowed. */
typedef struct {
    const char *transaction;
    unsigned ordinal; /* within the transaction */
    const char *position;
} IntentKey;

typedef struct {
    IntentState state;
    unsigned step;
    char *operator_id; /* whose steps these are; empty for the event's own */
    char *evidence;
} Intent;

/* Fills *intent, which is zeroed. */
bool intent_read(const Meta *meta, Db *db, const IntentKey *key, Intent *intent, GError **error);
void intent_clear(Intent *intent);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Intent, intent_clear)

/* The first stores an intent, and the second drops those of all other transactions. */
void intent_write(const Meta *meta, const IntentKey *key, const Intent *intent, Slice statement,
                  MetaWrites *writes);
void intent_sweep(const Meta *meta, const IntentKey *key, MetaWrites *writes);

/* Rows of a table that cannot roll back are logged apart from their writer's progress row. These
 * writes, for a fenced transaction before the rows, store an intent and remove it again. It shows
 * readers of the target's binlog whose rows come next. lane is the fence's. */
void intent_announce_sql(const Meta *meta, unsigned lane, const char *sql, MetaWrites *writes);
void intent_announce_rows(const Meta *meta, unsigned lane, const TableName *table,
                          MetaWrites *writes);

/* Sets *found if a stored intent has that evidence. */
bool intent_find_evidence(const Meta *meta, Db *db, const char *evidence, bool *found,
                          GError **error);
