/* What a source could be hiding from its account.
 * A server lists only the databases, tables, columns and stored programs that the account has a
 * privilege on, and gives no sign of the rest. So a list is whole only if the privileges cover
 * every name that the task could include. Nothing is written to the server. */
#pragma once
#include "lib/config/copy.h"
#include "lib/db/db.h"
#include "lib/rules/rules.h"

typedef struct {
    const Rules *rules;          /* NULL for a task that is yet to be written */
    const char *database;        /* the only one of such a task; NULL for all */
    const CopyConfig *selection; /* narrows a task that only copies; else NULL */
    const char *meta_schema;
    bool for_cutover; /* also triggers, routines, events and open transactions */
} VisibilityScope;

typedef struct {
    char *unseen; /* completes "the account may not see", as in "every table of `shop`" */
    char *grant;  /* the statement that ends the doubt */
    bool only_for_cutover;
} MissingGrant;

/* MissingGrant, owned by the array. Empty if nothing in scope can be hidden. */
GPtrArray *visibility_check(Db *source, const VisibilityScope *scope, GError **error);
