#include "checker/row/verdict.h"

static bool holds(RowList list, uint64_t hash)
{
    for (const Row *row = list.first; row; row = row->next)
        if (row->hash == hash)
            return true;
    return false;
}

static bool agree(const CheckTable *table, RowList expected, RowList actual)
{
    if (!table->ragged || expected.mark.count != 1 || actual.mark.count != 1 || !expected.first ||
        !actual.first)
        return rows_mark_equal(expected.mark, actual.mark);
    for (unsigned i = 0; i < table->compared_count; i++)
        if (!row_values_equal(table, i, expected.first, actual.first))
            return false;
    return true;
}

Verdict verdict_of(const CheckTable *table, RowList expected, RowList actual)
{
    Verdict verdict = {
        .kind = VERDICT_DIFFERENT, .rows = 1, .expected = expected, .actual = actual};
    uint64_t wanted = expected.mark.count, found = actual.mark.count;
    bool keyless = check_table_is_keyless(table);
    if (agree(table, expected, actual)) {
        verdict.kind = VERDICT_EQUAL;
    } else if (wanted > 1 && !keyless) {
        verdict.kind = VERDICT_COLLISION;
    } else if (found < wanted) {
        verdict.kind = VERDICT_MISSING;
        verdict.rows = wanted - found;
    } else if (keyless || wanted == 0 || holds(actual, expected.mark.sum)) {
        verdict.kind = VERDICT_EXTRA;
        verdict.rows = found - wanted;
    }
    return verdict;
}

bool verdict_wants_repair(const Verdict *verdict)
{
    return verdict->kind == VERDICT_MISSING || verdict->kind == VERDICT_EXTRA ||
           verdict->kind == VERDICT_DIFFERENT;
}

const char *verdict_kind_name(VerdictKind kind)
{
    static const char *const NAMES[VERDICT_KIND_COUNT] = {
        [VERDICT_EQUAL] = "equal",
        [VERDICT_MISSING] = "missing",
        [VERDICT_EXTRA] = "extra",
        [VERDICT_DIFFERENT] = "different",
        [VERDICT_COLLISION] = "shard collision",
        [VERDICT_FILTERED] = "filtered",
        [VERDICT_UNDECIDED] = "undecided",
    };
    return NAMES[kind];
}
