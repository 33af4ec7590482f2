#include "syncer/plan/grouping.h"

struct Grouping {
    uint32_t *parents;
    GHashTable *owners; /* key to the first transaction that touched it, plus 1 */
};

Grouping *grouping_new(uint32_t transactions)
{
    Grouping *grouping = g_new0(Grouping, 1);
    grouping->parents = g_new(uint32_t, transactions);
    for (uint32_t i = 0; i < transactions; i++)
        grouping->parents[i] = i;
    grouping->owners = g_hash_table_new(NULL, NULL);
    return grouping;
}

void grouping_free(Grouping *grouping)
{
    g_free(grouping->parents);
    g_hash_table_unref(grouping->owners);
    g_free(grouping);
}

uint32_t grouping_find(Grouping *grouping, uint32_t transaction)
{
    uint32_t *parents = grouping->parents;
    while (parents[transaction] != transaction)
        transaction = parents[transaction] = parents[parents[transaction]];
    return transaction;
}

void grouping_join(Grouping *grouping, uint32_t a, uint32_t b)
{
    a = grouping_find(grouping, a);
    b = grouping_find(grouping, b);
    grouping->parents[MAX(a, b)] = MIN(a, b);
}

void grouping_touch(Grouping *grouping, uint32_t transaction, uint64_t key)
{
    guint owner = GPOINTER_TO_UINT(g_hash_table_lookup(grouping->owners, GSIZE_TO_POINTER(key)));
    if (owner)
        grouping_join(grouping, owner - 1, transaction);
    else
        g_hash_table_insert(grouping->owners, GSIZE_TO_POINTER(key),
                            GUINT_TO_POINTER(transaction + 1));
}

void grouping_follow(Grouping *grouping, uint32_t transaction, uint64_t key)
{
    guint owner = GPOINTER_TO_UINT(g_hash_table_lookup(grouping->owners, GSIZE_TO_POINTER(key)));
    if (owner)
        grouping_join(grouping, owner - 1, transaction);
}
