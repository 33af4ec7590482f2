/* Undoes binlog changes to find the rows that a source had earlier under some keys. If key 7 reads
 * qty=5 now, and the binlog has an update from 4 to 5, it had qty=4. One thread uses a history. No
 * I/O. */
#pragma once
#include "checker/binlog/images.h"

typedef struct KeyHistory KeyHistory;
/* read has the source's rows for each key. All arguments outlive the history. */
KeyHistory *key_history_new(const CheckTable *table, const KeyIndex *keys, const RowList *read,
                            Arena *arena);

/* Takes the changes of one source in order, and then those of the next. */
void key_history_add(KeyHistory *history, const RowChange *change, uint64_t transaction);
/* Ends a source's changes. The rows that were read reflect the transactions up to `seen`, and
 * perhaps later ones. */
void key_history_end_source(KeyHistory *history, int64_t seen);

typedef enum {
    PAST_UNTOUCHED, /* no change concerns the key */
    PAST_EXACT,
    PAST_LIKELY,    /* the changes do not tell all, or do not agree with what was read */
    PAST_AMBIGUOUS, /* it depends on which transactions the read saw */
} PastKind;

/* Sets *rows, in the history's arena, to the best that is known. */
PastKind key_history_past(const KeyHistory *history, unsigned number, RowList *rows);
