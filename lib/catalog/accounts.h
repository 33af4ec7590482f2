/* A server's accounts, without their passwords. One thread uses a connection. */
#pragma once
#include "lib/db/db.h"

/* It owns its strings. */
typedef struct {
    char *user;
    char *host; /* empty for a role of MariaDB */
} AccountName;

/* From user@host, as CURRENT_USER() and information_schema give it. */
AccountName account_name_of(const char *text);
AccountName account_name_copy(const AccountName *name);
void account_name_clear(AccountName *name);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AccountName, account_name_clear)
/* `user`@`host`, or `role`. Equal accounts give equal texts. g_free it. */
char *account_name_format(const AccountName *name);

/* Whether it came with the server, as root did. */
bool account_is_servers_own(const AccountName *name);
/* entries are a task's `accounts`: USER or USER@HOST, where *, ? and [..] are wildcards, and % is
 * not. The first is for one of them. */
bool account_matches(const AccountName *name, const char *entry);
bool account_matches_any(const AccountName *name, const GPtrArray *entries);

/* The names of the active authentication plugins. Empty if the server has its methods built in. */
GHashTable *accounts_read_plugins(Db *db, GError **error);
bool accounts_lack_plugin(GHashTable *plugins, const char *plugin);

/* Strings, as user@host and sorted: the accounts that have a grant on one of schemas, which ends in
 * NULL, or on something in it, directly or through roles. It needs SELECT on the mysql schema. */
GPtrArray *accounts_list_granted(Db *db, const char *const *schemas, GError **error);
