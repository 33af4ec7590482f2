/* What a snapshot must show of the rows that a few transactions change, if it has the first so many
 * of them. Asking the snapshot then tells which of them it has.
 *
 * Example: transaction 0 sets v of row 7 from 1 to 2. Then "row 7 has v = 1" holds with 0
 * transactions, and "row 7 has v = 2" with 1 or more. No I/O; one thread uses it. */
#pragma once
#include "target/row/binding.h"

typedef struct RowFacts RowFacts;
RowFacts *row_facts_new(void);
void row_facts_free(RowFacts *facts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowFacts, row_facts_free)

/* Adds a change, in the binlog's order. binding leads from a table to that same table, and outlives
 * facts. False if the facts do not say all that the change did, as in a table with no key. */
bool row_facts_add(RowFacts *facts, unsigned transaction, const Binding *binding,
                   const Cell *before, const Cell *after);

/* How many rows it knows of, and the size of all their queries. */
unsigned row_facts_count(const RowFacts *facts);
size_t row_facts_bytes(const RowFacts *facts);
/* Appends a SELECT that gives no row if the row at index is absent, and else a column for each
 * fact. */
void row_facts_append_query(const RowFacts *facts, unsigned index, GString *sql);
/* holds has a value for each of those columns, and is NULL for no row. Clears possible[n], for n
 * up to most, if a snapshot with n of the transactions would have given another answer. */
void row_facts_rule_out(const RowFacts *facts, unsigned index, const bool *holds, bool *possible,
                        unsigned most);
