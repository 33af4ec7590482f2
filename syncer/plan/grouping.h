/* Joins the transactions of a batch that touch one key (union-find).
 * Keys are hashes: a collision joins more than needed, which is safe. No I/O; not locked. */
#pragma once
#include "target/table/target_table.h"

typedef struct Grouping Grouping;
Grouping *grouping_new(uint32_t transactions);
void grouping_free(Grouping *grouping);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grouping, grouping_free)

void grouping_join(Grouping *grouping, uint32_t a, uint32_t b);
/* Joins the transaction with all others that touch key. */
void grouping_touch(Grouping *grouping, uint32_t transaction, uint64_t key);
/* The same, but only if another has touched key. Those that only follow it are not joined. */
void grouping_follow(Grouping *grouping, uint32_t transaction, uint64_t key);
/* The key that stands for a whole table, and all that foreign keys link to it. */
static inline uint64_t grouping_key_of_table(const TargetTable *table)
{
    return table->fk_group.group ? (uint64_t)table->fk_group.group * 2
                                 : (uint64_t)table->id * 2 + 1;
}
/* The first transaction of its group. */
uint32_t grouping_find(Grouping *grouping, uint32_t transaction);
