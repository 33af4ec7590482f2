/* The machine's users and groups. They are looked up anew each time, so a change of a group's
 * members counts at once. A list is "NAME,.." or NULL, and a name may be a number. Callable from
 * any thread. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

/* Its number if it has no name. g_free it. */
char *local_user_name(uid_t user);
/* Whether it is one of users, or a member of one of groups. */
bool local_user_is_listed(uid_t user, const char *users, const char *groups);
/* Whether it is a service's account, as `useradd --system` makes. `nobody` is none. */
bool local_user_is_system(uid_t user);
/* Logs each name that the machine does not know. */
void local_user_warn_of_unknown(const char *users, const char *groups);
