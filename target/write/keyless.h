/* Writes the changes of tables that have no unique key, in linear time.
 *
 * Such a table is a bag of rows: an update adds one and takes one out, and their order does not
 * matter. A few changes are sent one by one, as are those that the target finds quickly. For the
 * rest the new rows are inserted at once, and the old ones go in one keyless_scan.h at the end of
 * the lane's transaction, however many pieces it has.
 *
 * One thread uses a KeylessWriter, for one transaction on one connection. */
#pragma once
#include "target/write/script.h"
#include "target/write/write_plan.h"

/* Whether the change's table is such a bag, and its images are whole. Pure. */
bool keyless_takes(const Change *change);

typedef struct KeylessWriter KeylessWriter;
/* Temporary tables go in schema, which outlives it. */
KeylessWriter *keyless_writer_new(const char *schema);
void keyless_writer_free(KeylessWriter *writer);

/* changes are Change for which keyless_takes holds, by table and then in source order. With
 * is_last, no piece of the transaction follows. */
bool keyless_write(KeylessWriter *writer, Script *script, const WriteMode *mode,
                   const GPtrArray *changes, bool is_last, GError **error);
/* Takes out the old rows that are still there: those that one of changes, which are about to be
 * written in another way, could meet; or with NULL, before the commit, all. */
bool keyless_settle(KeylessWriter *writer, Script *script, const GPtrArray *changes,
                    GError **error);
