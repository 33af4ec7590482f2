/* The GRANT statements that an account lacks, gathered from many checks.
 * No privilege is listed twice for one object, and those with one object and purpose share a
 * statement. No I/O. One thread uses it. */
#pragma once
#include "lib/catalog/grants.h"

typedef struct {
    const char *purpose; /* a constant, such as "for views" */
    GString *privileges; /* as in "SELECT, SHOW VIEW" */
    char *rest;          /* of the statement, from " ON " */
} ListedGrant;

/* An array that owns its ListedGrant. */
GPtrArray *grant_list_new(void);
/* statement is as from grants_format. */
void grant_list_add(GPtrArray *list, const char *purpose, const char *statement);
/* g_free it. */
char *listed_grant_format(const ListedGrant *grant);

/* Those of privileges, as in "SELECT, INSERT", that grants do not allow on object, in the same
 * form; empty if there are none. g_free it. */
char *grants_find_missing(const Grants *grants, const char *privileges, const TableName *object);
