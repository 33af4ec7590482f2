#include "lib/config/defaults.h"
#include "lib/config/sections.h"
#include "lib/db/security.h"

static const char INLINE_PEM[] = "name the files with ssl-ca, ssl-cert and ssl-key";

static const Key SECURITY_KEYS[] = {
    {"mode", .type = KEY_TEXT},
    {"ssl-ca", .type = KEY_TEXT},
    {"ssl-cert", .type = KEY_TEXT},
    {"ssl-key", .type = KEY_TEXT},
    {"cert-allowed-cn", KEY_TEXT, .shape = SHAPE_LIST},
    {"cert-fingerprints", KEY_TEXT, .shape = SHAPE_LIST},
    {"ssl-ca-bytes", KEY_ANYTHING, .refused = INLINE_PEM},
    {"ssl-cert-bytes", KEY_ANYTHING, .refused = INLINE_PEM},
    {"ssl-key-bytes", KEY_ANYTHING, .refused = INLINE_PEM},
    {"ssl-ca-base64", KEY_ANYTHING, .refused = INLINE_PEM},
    {"ssl-cert-base64", KEY_ANYTHING, .refused = INLINE_PEM},
    {"ssl-key-base64", KEY_ANYTHING, .refused = INLINE_PEM},
    {0},
};

const Key DATABASE_KEYS[] = {
    {"host", KEY_TEXT, .required = true},
    {"port", KEY_NUMBER, .max = UINT16_MAX},
    {"user", KEY_TEXT, .required = true},
    {"password", .type = KEY_PASSWORD},
    {"max-allowed-packet", .type = KEY_NUMBER},
    {"session", KEY_TEXT, .shape = SHAPE_NAMED},
    {"security", KEY_SECTION, .keys = SECURITY_KEYS},
    {0},
};

static bool read_session(const Node *session, DbConfig *db, GError **error)
{
    if (node_count(session) > 0)
        db->session = string_map_new(g_free);
    for (unsigned i = 0; i < node_count(session); i++) {
        const Node *variable = node_at(session, i);
        const char *name = variable->key;
        if (!*name || name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.")])
            return node_fail(variable, error, "is not the name of a session variable");
        if (db_session_variable_is_fixed(name))
            node_warn(variable, "no effect: an exact copy depends on Sluice's own setting");
        else if (!g_hash_table_insert(db->session, g_ascii_strdown(name, -1),
                                      g_strdup(variable->text)))
            return node_fail(variable, error, "repeats a variable in another case");
    }
    return true;
}

static bool read_fingerprints(const Node *list, DbConfig *db, GError **error)
{
    if (list)
        db->cert_fingerprints = strings_new();
    for (unsigned i = 0; i < node_count(list); i++) {
        char *fingerprint = db_fingerprint_parse(node_at(list, i)->text);
        if (!fingerprint)
            return node_fail(node_at(list, i), error, "must be a SHA-256 of %d hexadecimal digits",
                             DB_FINGERPRINT_DIGITS);
        g_ptr_array_add(db->cert_fingerprints, fingerprint);
    }
    return true;
}

static bool read_mode(const Node *security, DbConfig *db, GError **error)
{
    static const char *const VERIFYING[] = {"ssl-ca", "cert-allowed-cn", "cert-fingerprints"};
    const Node *mode = node_get(security, "mode");
    if (!mode)
        return true;
    if (!db_tls_mode_parse(mode->text, &db->tls_mode, error) || !db_security_check(db, error))
        return node_blame(mode, error);
    for (size_t i = 0; db->tls_mode < DB_TLS_VERIFY_CA && i < G_N_ELEMENTS(VERIFYING); i++)
        if (node_get(security, VERIFYING[i]))
            node_warn(node_get(security, VERIFYING[i]), "no effect: mode %s verifies nothing",
                      db_tls_mode_name(db->tls_mode));
    return true;
}

static bool read_security(const Node *security, DbConfig *db, GError **error)
{
    db->ssl_ca = node_dup(security, "ssl-ca");
    db->ssl_cert = node_dup(security, "ssl-cert");
    db->ssl_key = node_dup(security, "ssl-key");
    if (!db->ssl_cert != !db->ssl_key)
        return node_fail(security, error, "ssl-cert and ssl-key must be given together");
    const Node *names = node_get(security, "cert-allowed-cn");
    if (names && !db->ssl_ca)
        return node_fail(names, error,
                         "needs ssl-ca, since anyone can put a name in a certificate");
    db->cert_allowed_cn = names ? node_strings(names) : NULL;
    return read_fingerprints(node_get(security, "cert-fingerprints"), db, error) &&
           read_mode(security, db, error);
}

static char *read_password(const Node *node, const PasswordKey *key)
{
    char *decrypted = node ? password_decrypt(node->text, key) : NULL;
    return decrypted ? decrypted : g_strdup(node ? node->text : "");
}

bool database_read(const Node *section, const PasswordKey *key, DbConfig *db, GError **error)
{
    const Node *host = node_get(section, "host");
    const char *colon = strchr(host->text, ':');
    if (strpbrk(host->text, " \t\n@/") || (colon && !strchr(colon + 1, ':')))
        return node_fail(host, error, "must be a host name or an address alone, without a port");
    /* A line that is indented too far continues the one above, and errors show the user's name. */
    const Node *user = node_get(section, "user");
    if (strstr(user->text, " password"))
        return node_fail(user, error, "runs on into the password; check the indentation");

    db->host = g_strdup(host->text);
    db->port = (unsigned)node_number(section, "port", DEFAULT_MYSQL_PORT);
    if (db->port == 0)
        return node_fail(node_get(section, "port"), error, "must be from 1 to %d", UINT16_MAX);
    db->user = g_strdup(user->text);
    db->password = read_password(node_get(section, "password"), key);
    db->max_allowed_packet = (uint64_t)node_number(section, "max-allowed-packet", 0);
    return read_session(node_get(section, "session"), db, error) &&
           read_security(node_get(section, "security"), db, error);
}

void database_clear(DbConfig *db)
{
    g_free(db->host);
    g_free(db->user);
    g_free(db->password);
    g_clear_pointer(&db->session, g_hash_table_unref);
    g_free(db->ssl_ca);
    g_free(db->ssl_cert);
    g_free(db->ssl_key);
    g_clear_pointer(&db->cert_allowed_cn, g_ptr_array_unref);
    g_clear_pointer(&db->cert_fingerprints, g_ptr_array_unref);
}
