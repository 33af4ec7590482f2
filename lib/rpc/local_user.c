#include "lib/rpc/local_user.h"

#include <errno.h>
#include <glib.h>
#include <grp.h>
#include <pwd.h>

#include "lib/base/log.h"

enum {
    RECORD_BYTES = 16 << 10,
    MAX_GROUP_RECORD_BYTES = 16 << 20, /* it holds the names of all members */
    MAX_GROUPS = 65536,
    DEFAULT_UID_MIN = 1000,
};

typedef struct {
    struct passwd fields;
    char strings[RECORD_BYTES];
} LocalAccount;

static bool find_account(uid_t user, LocalAccount *account)
{
    struct passwd *found = NULL;
    getpwuid_r(user, &account->fields, account->strings, sizeof account->strings, &found);
    return found != NULL;
}

static bool read_number(const char *name, unsigned *id)
{
    guint64 number = 0;
    bool is_number = g_ascii_string_to_unsigned(name, 10, 0, G_MAXUINT, &number, NULL);
    *id = (unsigned)number;
    return is_number;
}

static bool find_user(const char *name, uid_t *user)
{
    LocalAccount account;
    struct passwd *found = NULL;
    getpwnam_r(name, &account.fields, account.strings, sizeof account.strings, &found);
    if (found)
        *user = found->pw_uid;
    return found || read_number(name, user);
}

static bool find_group(const char *name, gid_t *group)
{
    struct group fields;
    struct group *found = NULL;
    for (size_t size = RECORD_BYTES; size <= MAX_GROUP_RECORD_BYTES; size *= 2) {
        g_autofree char *strings = g_malloc(size);
        if (getgrnam_r(name, &fields, strings, size, &found) != ERANGE)
            break;
    }
    if (found)
        *group = found->gr_gid;
    return found || read_number(name, group);
}

static char **split(const char *list)
{
    char **names = g_strsplit(list ? list : "", ",", 0);
    for (char **name = names; *name; name++)
        g_strstrip(*name);
    return names;
}

char *local_user_name(uid_t user)
{
    LocalAccount account;
    return find_account(user, &account) ? g_strdup(account.fields.pw_name)
                                        : g_strdup_printf("%u", user);
}

static bool is_member(uid_t user, gid_t group)
{
    LocalAccount account;
    g_autofree gid_t *groups = g_new(gid_t, MAX_GROUPS);
    int count = MAX_GROUPS;
    if (!find_account(user, &account) ||
        getgrouplist(account.fields.pw_name, account.fields.pw_gid, groups, &count) < 0)
        return false;
    for (int i = 0; i < count; i++)
        if (groups[i] == group)
            return true;
    return false;
}

bool local_user_is_listed(uid_t user, const char *users, const char *groups)
{
    g_auto(GStrv) user_names = split(users);
    g_auto(GStrv) group_names = split(groups);
    unsigned id = 0;
    for (char **name = user_names; *name; name++)
        if (find_user(*name, &id) && id == user)
            return true;
    for (char **name = group_names; *name; name++)
        if (find_group(*name, &id) && is_member(user, id))
            return true;
    return false;
}

bool local_user_is_system(uid_t user)
{
    g_autofree char *text = NULL;
    g_file_get_contents("/etc/login.defs", &text, NULL, NULL);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", 0);
    unsigned first_ordinary = DEFAULT_UID_MIN, id = 0;
    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(g_strstrip(*line), "UID_MIN") &&
            read_number(g_strchug(*line + strlen("UID_MIN")), &id))
            first_ordinary = id;
    return user < first_ordinary;
}

void local_user_warn_of_unknown(const char *users, const char *groups)
{
    g_auto(GStrv) user_names = split(users);
    g_auto(GStrv) group_names = split(groups);
    unsigned id = 0;
    for (char **name = user_names; *name; name++)
        if (!find_user(*name, &id))
            log_warn("allowed-users: this machine has no user \"%s\"", *name);
    for (char **name = group_names; *name; name++)
        if (!find_group(*name, &id))
            log_warn("allowed-groups: this machine has no group \"%s\"", *name);
}
