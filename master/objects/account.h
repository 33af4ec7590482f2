/* An account or a role, from what SHOW CREATE USER and SHOW GRANTS print. It owns its memory, and
 * holds the hash of a password. Pure. */
#pragma once
#include "lib/catalog/accounts.h"
#include "lib/sql/table_name.h"

/* One privilege on one object. */
typedef struct {
    char *name;       /* in upper case, as "SHOW VIEW" */
    char *columns;    /* one, in its brackets; empty for the whole object */
    char *type;       /* TABLE, also for a schema or all of them; or PROCEDURE and the like */
    TableName object; /* zeroed for *.* */
    bool may_grant;
    bool is_revoked; /* the schema is taken out of a global privilege */
} Privilege;

typedef struct {
    AccountName name;
    bool is_admin;
    bool is_default;
} HeldRole;

typedef struct {
    AccountName name;
    char *plugin; /* NULL for a role of MariaDB */
    GString *hash;
    char *further_methods;      /* from OR or AND on; empty if it has one */
    GPtrArray *further_plugins; /* strings: of those */
    char *options;              /* those that all servers have, as "REQUIRE SSL ACCOUNT LOCK" */
    char *policies;             /* those of HAS_PASSWORD_POLICIES that are not at their defaults */
    GArray *privileges;         /* Privilege */
    GArray *roles;              /* HeldRole */
    bool has_proxies;
} Account;

Account *account_new(const AccountName *name);
void account_free(Account *account);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Account, account_free)

/* False if the text has an unknown form. */
bool account_parse_creation(Account *account, Slice shown);
/* A line of SHOW GRANTS. One about another account is passed over. */
void account_parse_grant(Account *account, Slice line);

/* What follows the name in CREATE USER or ALTER USER there. Unless with_hash is set, it is only fit
 * to be shown. g_free it. */
char *account_format_login(const Account *account, const DbServer *target, bool with_hash);

/* As "`shop`.*" or "PROCEDURE `shop`.`ring`". g_free it. */
char *privilege_format_object(const Privilege *privilege);
/* Whether the account has that privilege, by a grant on the same object. */
bool account_has(const Account *account, const Privilege *privilege);
/* Appends a copy, unless the account has it. */
void account_add(Account *account, const Privilege *privilege);
/* Appends to statements, which are strings, those that give its privileges to the grantee; or with
 * `undoes`, those that take them away again. */
void account_format_grants(const Account *account, const char *grantee, bool undoes,
                           GPtrArray *statements);
