/* Which differences the task's filters account for. The plan says what a filter could cause, and
 * the syncer's record says what it has dropped. A difference is excused only if both explain it.
 * For example, an extra row 7 is excused if a filter ignores deletes and the record has a dropped
 * delete of key 7, or of the row's parent. Where the record has no keys,
 * checker/scan/excuse_limit.c bounds the number of rows. Where no complete record exists, as after
 * DM or an earlier release, the filter alone excuses it, and the verdict says so. */
#pragma once
#include "checker/row/verdict.h"
#include "checker/server/reader.h"
#include "meta/records/filtered_rows.h"

typedef struct {
    unsigned recorded;     /* Excuse bits: the record shows a dropped change that can cause these */
    bool spared;           /* its deletes, or those of a parent that cascade, have been dropped */
    bool complete;         /* if not, any may have been dropped */
    bool emptied;          /* a TRUNCATE or a DROP was left out, which is as good as its deletes */
    FilteredTable *tables; /* its own record, and then those of its cascades; NULL if not read */
} PartRecord;

typedef struct {
    const CheckTable *table;
    PartRecord *parts; /* for each source part */
    /* The most rows of each kind that the dropped changes can have left different. */
    uint64_t limits[VERDICT_KIND_COUNT];
    bool began_empty; /* the target's table held no row from before this run of the task */
} Excuses;

/* Fills *excuses, which is zeroed. Call it after the rows are read, so that it covers every event
 * that they reflect. */
bool excuses_read(Excuses *excuses, const CheckTable *table, Readers *readers, GError **error);
void excuses_clear(Excuses *excuses);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Excuses, excuses_clear)

/* The Excuse bits that hold for all rows of a source part, and those that hold for the rows which
 * the filters' conditions match. */
unsigned excuses_of_all_rows(const Excuses *excuses, const TablePart *part);
unsigned excuses_of_matching_rows(const Excuses *excuses, const TablePart *part);

/* verdict_of, but VERDICT_FILTERED for an excused difference, and with an obstacle to the repair of
 * a row that the target may hold on purpose. No I/O. */
Verdict excuses_verdict(const Excuses *excuses, RowList expected, RowList actual);
