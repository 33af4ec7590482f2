/* One row's change, routed and filtered. It borrows all that it points to.
 */
#pragma once
#include "target/row/binding.h"

typedef struct {
    const Binding *binding; /* NULL if the change is a statement */
    const char *statement;  /* SQL to run in place of a row's change */
    const Cell *before;     /* NULL for an insert */
    const Cell *after;      /* NULL for a delete */
    uint64_t event_end;
    uint32_t inner;       /* which of the events that share that end; 0 if it has it alone */
    uint32_t transaction; /* its index in the batch */
    bool foreign_key_checks;
    bool cascades_logged;       /* the source logs the rows that its foreign keys change */
    bool ends_statement;        /* it is in the last rows event of its statement */
    bool follows_parent_delete; /* its statement has already deleted a row that may have children */
    bool keeps_others;          /* other shards write its table, so it must not overwrite a row */
    bool checks_collation; /* it must not overwrite a row that is equal only by the collation */
    bool unprotected;      /* a statement on a table that cannot roll back */
    bool partial;          /* an image may lack columns, or hold a JSON diff */
    bool may_be_gone;      /* filters drop some of the table's changes, so the row may be missing */
    bool inserts_if_absent; /* an update with a full new image, which a missing row is to become */
    /* Its table may have wrong rows. If it does not fit them, it is passed over and counted. */
    bool tolerant;
} Change;
