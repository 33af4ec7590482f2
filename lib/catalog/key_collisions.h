/* Finds two rows of a source table, or of merged shards, that a unique key of the target takes for
 * one, such as 'a' and 'A' on their way from utf8mb4_bin to utf8mb4_general_ci.
 *
 * The source may lack the target's collation, so it only sends the key's columns, a page at a time
 * and in no transaction. The target gives their weights. Nothing is written to either. The caller's
 * thread uses both connections. */
#pragma once
#include "lib/db/db.h"
#include "lib/sql/definition/table_def.h"

/* A column of a unique key, and how the key compares it. All is borrowed. */
typedef struct {
    const char *column;
    const char *collation; /* NULL if it compares bytes or numbers */
    uint32_t prefix;       /* 0 for the whole value */
    bool trims;            /* a CHAR, which loses trailing spaces whatever its collation */
} ComparedPart;

/* Whether all rows that differ in the source's key also differ in the target's. Both are arrays of
 * ComparedPart. Pure. */
bool key_keeps_rows_apart(const GArray *source_key, const GArray *target_key);

/* The values that earlier searches met in shards. It takes about 64 MiB at most. */
typedef struct MergedKeys MergedKeys;
MergedKeys *merged_keys_new(void);
void merged_keys_free(MergedKeys *keys);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MergedKeys, merged_keys_free)

typedef struct {
    Db *source; /* as key_collisions_prepare leaves it */
    Db *target;
    const TableName *table;
    const TableDef *def; /* the source's */
    const GArray *key;   /* ComparedPart: the target's, of columns that def has */
    const char *where;   /* the copy's; may be NULL */
    int64_t deadline_ms; /* by clock_now_ms; no page begins after it */
    /* If merged is not NULL, the rows are also compared with those of each other shard that was
     * searched for the same target_key. That and shard, a label, outlive merged. */
    MergedKeys *merged;
    const KeyDef *target_key;
    const char *shard;
} CollisionSearch;

typedef struct {
    char *example;           /* as "('a') and ('A')"; NULL if none was found. g_free it. */
    const char *other_shard; /* the one with the example's first row, if it is another */
    uint64_t rows;           /* that were compared */
    bool complete;           /* those were all */
} CollisionOutcome;

/* Sets up the source's session. timezone, which may be NULL, is that of the copy's where. */
bool key_collisions_prepare(Db *source, const char *timezone, GError **error);
bool key_collisions_search(const CollisionSearch *search, CollisionOutcome *outcome,
                           GError **error);
