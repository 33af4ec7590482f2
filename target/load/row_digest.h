/* SQL for digests of a row that the source and the target compute alike, if its generated columns
 * are equal. No I/O. */
#pragma once
#include "target/row/binding.h"

typedef struct {
    const Binding *binding;
    unsigned own; /* how many of its cells, from the first, are columns of the source's table */
    int mapped;   /* the cell that a column mapping changes, or -1 */
} DigestColumns;

typedef enum {
    DIGEST_OF_SOURCE,
    DIGEST_OF_TARGET,
} DigestSide;

/* Appends a list of expressions, none of which is NULL. The first tells the row from others by its
 * written columns. Then there is one for each compared column, in the order of the cells. */
void row_digest_append(GString *sql, const DigestColumns *columns, DigestSide side);
