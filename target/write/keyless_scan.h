/* Deletes any number of rows from a table with no key, in two scans.
 *
 * The old rows are first written to a temporary table with the same column types, so the target
 * stores them as it stored the real ones. It then computes one digest of the exact bytes for both.
 * The first scan counts and locks the copies of each row, and the second deletes them. Where the
 * source kept some copies of a row, these are put back.
 *
 * One thread uses a KeylessScan, on one connection and within one transaction. */
#pragma once
#include "target/write/script.h"

typedef struct KeylessScan KeylessScan;

/* Creates its temporary tables in schema, under names that end in number. table_rows is an
 * estimate. ERROR_DB_REFUSED, which leaves the transaction as it was, if the target will not. */
KeylessScan *keyless_scan_new(Script *script, const char *schema, unsigned number,
                              const Binding *binding, uint64_t table_rows, GError **error);
void keyless_scan_free(KeylessScan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KeylessScan, keyless_scan_free)

/* Notes that the old row of each Change is to go. Each has one, in full. */
bool keyless_scan_add(KeylessScan *scan, Script *script, const GPtrArray *changes, GError **error);
/* Deletes them. ERROR_TARGET_DRIFT if the table has too few copies of one. Call it once. */
bool keyless_scan_run(KeylessScan *scan, Script *script, GError **error);
