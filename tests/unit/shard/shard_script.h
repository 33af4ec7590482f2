/* What several sources do to their shards, made from a seed.
 * A definition is a set of columns, a bit for each. Every shard that lives to the end makes every
 * change of one series: in order, but for those that optimistic mode leaves to each shard. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_SOURCES = 3,
    MAX_CHANGES = 5,
    MAX_ENTRIES = 160, /* of one source */
};

/* One with neither leaves no trace in the definition, as a new comment does. */
typedef struct {
    uint32_t adds;
    uint32_t drops;
    bool own; /* it needs no round */
    char meaning[32];
} Change;

typedef enum {
    ENTRY_ROW,
    ENTRY_ALTER,
    ENTRY_CREATE,
    ENTRY_CREATE_LIKE,
    ENTRY_DROP,
    ENTRY_RENAME,
} EntryKind;

/* One transaction of a binlog. Tables are numbered in each source. */
typedef struct {
    EntryKind kind;
    unsigned table;  /* after it */
    unsigned other;  /* the name before it, or the table that it is like */
    unsigned shard;  /* outlasts a rename */
    unsigned change; /* of ENTRY_ALTER */
    unsigned rounds; /* that the shard has been through */
    uint32_t before;
    uint32_t after;
} Entry;

typedef struct {
    unsigned first_tables;  /* are there from the start */
    unsigned listed_tables; /* discovery has also seen some that are yet to be made */
    Entry entries[MAX_ENTRIES];
    unsigned length;
} Binlog;

typedef struct {
    bool optimistic;
    bool repeats; /* the series comes back to a definition that it has had */
    uint32_t first_definition;
    Change changes[MAX_CHANGES];
    unsigned change_count;
    Binlog binlogs[MAX_SOURCES];
    unsigned source_count;
} Script;

void script_make(Script *script, GRand *random);
/* A number from 0 up to, but not including, count. */
unsigned pick(GRand *random, unsigned count);
