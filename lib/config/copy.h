/* What DM's mydumper and loader settings mean for a copy that streams from the source to the
 * target. Part of an InstanceConfig, which owns it. */
#pragma once
#include "lib/rules/pattern.h"
#include "lib/sql/table_name.h"

#include <stdint.h>

/* --consistency. The copy is always consistent, so all but the last mean the same. */
typedef enum {
    CONSISTENCY_AUTO,
    CONSISTENCY_FLUSH,
    CONSISTENCY_LOCK,
    CONSISTENCY_NONE, /* no lock may be taken; also --no-locks */
} CopyConsistency;

/* What to do with a row whose key the target already has. */
typedef enum {
    ON_DUPLICATE_ERROR,
    ON_DUPLICATE_REPLACE,
    ON_DUPLICATE_IGNORE,
} OnDuplicate;

typedef struct {
    unsigned read_threads;
    unsigned write_threads;
    uint64_t chunk_rows;      /* 0 to have it chosen */
    uint64_t statement_bytes; /* likewise */
    char *where; /* the user's SQL for every table, which may end in a comment; NULL for all rows */
    CopyConsistency consistency;
    int64_t snapshot_age_ms; /* after reading for so long, the copy takes a new snapshot */
    OnDuplicate on_duplicate;
    bool skip_views;
    /* From -B, -T and --regex, each NULL if not given; see copy_config_selects. */
    char **schemas;
    char **tables;
    Pattern *table_pattern;
} CopyConfig;

static inline bool copy_config_may_lock(const CopyConfig *copy)
{
    return copy->consistency != CONSISTENCY_NONE;
}

/* Whether extra-args lets the copy take a table, or a schema, that the rules include. */
bool copy_config_selects(const CopyConfig *copy, const TableName *name, bool *selected,
                         GError **error);
