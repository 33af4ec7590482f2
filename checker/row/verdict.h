/* What is true of one key, given the rows that each side has under it. No I/O. A Verdict borrows
 * its rows. */
#pragma once
#include <jansson.h>

#include "checker/row/row.h"

typedef enum {
    VERDICT_EQUAL,
    VERDICT_MISSING,
    VERDICT_EXTRA,
    VERDICT_DIFFERENT,
    VERDICT_COLLISION, /* several source rows have the key; never repaired */
    VERDICT_FILTERED,  /* it differs as the task's filters would have it */
    VERDICT_UNDECIDED,
} VerdictKind;
enum {
    VERDICT_KIND_COUNT = VERDICT_UNDECIDED + 1
};

typedef struct {
    VerdictKind kind;
    uint64_t rows; /* how many it counts for: more than one where rows repeat */
    RowList expected;
    RowList actual;
    /* Of VERDICT_FILTERED: the kind that a dropped change excuses, or else VERDICT_EQUAL; and
     * whether no record shows such a change. */
    VerdictKind excused;
    bool unrecorded;
    /* A judge may set these. */
    const char *cause;      /* where it knows more than the values show */
    const char *last_cause; /* used if nothing else gives a cause */
    bool repaired;          /* it has repaired the target, and found the key equal afterwards */
    const char *obstacle;   /* to its repair, which only a server could tell */
} Verdict;

/* Never VERDICT_FILTERED, which excuses_verdict gives, nor VERDICT_UNDECIDED: a judge that cannot
 * tell overwrites the kind. */
Verdict verdict_of(const CheckTable *table, RowList expected, RowList actual);
/* Missing, extra or different: what a repair is for. */
bool verdict_wants_repair(const Verdict *verdict);
const char *verdict_kind_name(VerdictKind kind);

/* A finding, with long values cut short: {target, kind, key: {COLUMN: value}, rows, sources: [..],
 * columns: [{name, source, target}]} and, where they apply, cause, unrepairable and repaired. */
json_t *finding_of(const CheckTable *table, const Verdict *verdict);
/* One line, for people. */
char *finding_format(const json_t *finding);
