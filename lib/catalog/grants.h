/* The privileges of a connection's account, with its active roles, as SHOW GRANTS lists them. It is
 * for privileges that cannot be tested by a query. Where the server's rule is in doubt, a privilege
 * counts as missing. One thread uses a Grants. */
#pragma once
#include "lib/db/db.h"
#include "lib/sql/table_name.h"

typedef struct {
    const char *account;  /* as CURRENT_USER() gives it */
    bool partial_revokes; /* which makes _ and % plain characters in a schema's name */
    bool fold_names;
} GrantsOptions;

typedef struct Grants Grants;
Grants *grants_read(Db *db, GError **error);
/* For building one with no server. A line of another shape, such as a role's, is passed over. */
Grants *grants_new(const GrantsOptions *options);
void grants_add_line(Grants *grants, Slice text);
void grants_free(Grants *grants);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grants, grants_free)

/* privilege is as in "SHOW VIEW". object is a table, a whole schema, or NULL for *.* itself. */
bool grants_allow(const Grants *grants, const char *privilege, const TableName *object);
/* Appends copies of the schemas that are taken out of a global grant of the privilege. */
void grants_list_revoked(const Grants *grants, const char *privilege, GPtrArray *schemas);
/* Whether a grant on the schemas of that pattern, with its _ and %, covers the name. */
bool grants_pattern_matches(const char *name, const char *pattern);
/* The pattern that covers that schema alone. g_free it. */
char *grants_schema_pattern(const char *schema, bool partial_revokes);
/* Whether they are that account's. */
bool grants_are_of(const Grants *grants, const char *user, const char *host);
/* The statement that gives the account privileges on object, and takes none away. g_free it. */
char *grants_format(const Grants *grants, const char *privileges, const TableName *object);
