/* Sums up each side's rows by key, in any order, and tells which keys disagree. Beyond its budget
 * it divides the keys among scratch files, so any number of rows fit. One thread uses a Tally at a
 * time. */
#pragma once
#include "checker/row/row.h"

typedef struct {
    RowsMark marks[SIDE_COUNT];
    uint64_t bytes;  /* of the key's largest row */
    uint64_t doubts; /* calls of tally_doubt */
} TallyEntry;

typedef struct Tally Tally;
Tally *tally_new(size_t budget_bytes);
void tally_free(Tally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tally, tally_free)

bool tally_add(Tally *tally, Side side, const Row *row, GError **error);
/* Has the row's key visited even if its marks are equal. */
bool tally_doubt(Tally *tally, const Row *row, GError **error);

/* Of all the rows added, if each takes `overhead` beside its values. */
uint64_t tally_row_bytes(const Tally *tally, size_t overhead);

/* key and entry live until the call returns. */
typedef bool TallyVisit(void *data, Slice key, const TallyEntry *entry, GError **error);
/* Visits each key whose marks differ, once. Afterwards the tally is good only for freeing. */
bool tally_drain(Tally *tally, TallyVisit *visit, void *data, GError **error);
