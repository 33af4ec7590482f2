/* The record of which row changes the task's filters have dropped, for each source table. A check
 * excuses a difference only if this record can explain it. It is on the target, and is written
 * before the checkpoint passes the events. So an event that is read again after a failure counts
 * twice, and the numbers are upper bounds. The keys of the changes are in a Bloom filter. */
#pragma once
#include "lib/rules/rules.h"
#include "meta/records/kept.h"

/* How many changes of each kind filters have dropped. */
typedef struct {
    uint64_t rows[FILTER_ROW_EVENT_COUNT];
} FilteredCounts;

/* What they have dropped of one table, and is not yet stored. */
typedef struct {
    FilteredCounts counts;
    GArray *keys;       /* BloomBits, of stream/rows/key_bloom.h */
    uint64_t signature; /* of those keys */
    bool has_unknown_keys;
} FilteredChanges;

void filtered_rows_add(const Meta *meta, const TableName *name, const FilteredChanges *changes,
                       MetaWrites *writes);
/* The target's table holds no earlier rows of that source table. */
void filtered_rows_note_empty(const Meta *meta, const TableName *name, MetaWrites *writes);
/* Adds the record of one table to that of another, which has taken its rows. */
void filtered_rows_copy(const Meta *meta, const TableName *from, const TableName *to,
                        MetaWrites *writes);
/* name may be a schema. */
void filtered_rows_forget(const Meta *meta, const TableName *name, MetaWrites *writes);

typedef struct {
    FilteredCounts dropped;
    bool began_empty; /* the target's table held no row from before this run of the task */
    /* Private. */
    uint64_t signature;
    uint64_t *words;
} FilteredTable;

void filtered_table_clear(FilteredTable *table);

/* In rising order of what it shows. */
typedef enum {
    KEY_NOT_RECORDED,
    KEY_UNKNOWN, /* the record has not all keys, or they are of other columns */
    KEY_RECORDED,
} KeyRecord;

/* The arguments are those of stream/rows/key_bloom.h. */
KeyRecord filtered_table_find(const FilteredTable *table, uint64_t signature, uint64_t hash,
                              FilterRowEvent event);

/* Fills one of tables, even if it fails, for each of names, which are TableName. Sets *complete
 * unless events may have been dropped with no record, as under DM or an earlier release. */
bool filtered_rows_read(const Meta *meta, Db *db, const GPtrArray *names, FilteredTable *tables,
                        bool *complete, GError **error);
