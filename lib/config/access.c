#include "lib/config/access.h"

const Flag ACCESS_FLAGS[] = {
    {"ssl-ca", 0, "FILE", "mutual TLS: the authority that signs every program's certificate"},
    {"ssl-cert", 0, "FILE", "mutual TLS: this program's certificate"},
    {"ssl-key", 0, "FILE", "mutual TLS: its key"},
    {"cert-allowed-cn", 0, "NAME,..", "talk only to certificates with these common names"},
    {"allowed-users", 0, "NAME,..", "without TLS, talk to these users besides its own and root"},
    {"allowed-groups", 0, "NAME,..", "without TLS, talk to the members of these groups too"},
    {"insecure", 0, NULL, "allow clear text beyond loopback, and authenticate nobody"},
    {0},
};

static void apply_path(const char **path, const Flags *flags, const char *name)
{
    const char *value = flags_value(flags, name, *path);
    *path = value && *value ? g_intern_string(value) : NULL;
}

static void apply_list(const char **list, const Flags *flags, const char *name)
{
    g_auto(GStrv) names = flags_list(flags, name);
    g_autofree char *joined = g_strjoinv(",", names);
    if (*joined)
        *list = g_intern_string(joined);
}

void access_settings_apply(AccessSettings *settings, const Flags *flags)
{
    apply_path(&settings->ssl_ca, flags, "ssl-ca");
    apply_path(&settings->ssl_cert, flags, "ssl-cert");
    apply_path(&settings->ssl_key, flags, "ssl-key");
    apply_list(&settings->allowed_names, flags, "cert-allowed-cn");
    apply_list(&settings->allowed_users, flags, "allowed-users");
    apply_list(&settings->allowed_groups, flags, "allowed-groups");
    settings->insecure = flags_value(flags, "insecure", settings->insecure ? "true" : NULL) != NULL;
}

void access_settings_set_defaults(const AccessSettings *settings, Flags *flags)
{
    flags_set_default(flags, "ssl-ca", settings->ssl_ca);
    flags_set_default(flags, "ssl-cert", settings->ssl_cert);
    flags_set_default(flags, "ssl-key", settings->ssl_key);
    flags_set_default(flags, "insecure", settings->insecure ? "true" : NULL);
    /* The values of a list add up, so a file can admit more than the systemd unit does. */
    flags_set_default(flags, "allowed-users", settings->allowed_users);
    flags_set_default(flags, "allowed-groups", settings->allowed_groups);
    /* This flag is to replace the default. */
    if (!*flags_value(flags, "cert-allowed-cn", ""))
        flags_set_default(flags, "cert-allowed-cn", settings->allowed_names);
}

static void add_flag(GStrvBuilder *words, const char *flag, const char *value)
{
    if (value)
        g_strv_builder_add_many(words, flag, value, NULL);
}

void access_settings_add_words(const AccessSettings *settings, GStrvBuilder *words)
{
    add_flag(words, "--ssl-ca", settings->ssl_ca);
    add_flag(words, "--ssl-cert", settings->ssl_cert);
    add_flag(words, "--ssl-key", settings->ssl_key);
    add_flag(words, "--cert-allowed-cn", settings->allowed_names);
    add_flag(words, "--allowed-users", settings->allowed_users);
    add_flag(words, "--allowed-groups", settings->allowed_groups);
    if (settings->insecure)
        g_strv_builder_add(words, "--insecure");
}
