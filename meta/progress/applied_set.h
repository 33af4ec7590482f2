/* Transactions after a checkpoint that are already in the target, named by GTID, else by position.
 * They all lie before the set's horizon. No I/O; not locked. */
#pragma once
#include "lib/binlog/position.h"

typedef struct {
    Gtid gtid;
    const char *file;
    uint64_t start;
    uint64_t end;
} TransactionId;

/* "uuid:7" or "file:120". */
char *transaction_id_format(const TransactionId *id);

typedef struct AppliedSet AppliedSet;
/* horizon is copied; NULL for a set that is only merged into. */
AppliedSet *applied_set_new(const BinlogPoint *horizon);
void applied_set_free(AppliedSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AppliedSet, applied_set_free)

void applied_set_add(AppliedSet *set, const TransactionId *id);
bool applied_set_contains(AppliedSet *set, const TransactionId *id);
/* Whether it says nothing about what comes after point. */
bool applied_set_is_spent(const AppliedSet *set, const BinlogPoint *point);

/* As JSON. */
char *applied_set_format(AppliedSet *set);
/* Adds what such a text holds, and moves the horizon on to cover it. */
bool applied_set_merge_text(AppliedSet *set, const char *text, GError **error);
