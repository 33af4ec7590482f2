#include "ctl/parse/url.h"

#include "lib/base/error.h"
#include "lib/config/defaults.h"
#include "lib/db/security.h"
#include "lib/rpc/message.h"
#include "lib/rpc/text_file.h"

static const char SCHEME_END[] = "://";

static bool refuse(GError **error, const char *cause)
{
    error_report(error, ERROR_ARGUMENT, "%s", cause);
    return error_set_hint(error, "write mysql://USER@HOST:PORT/DATABASE, where the port and the "
                                 "database are optional, and %%25 stands for %%");
}

/* NULL unless the result is UTF-8 text. */
static char *unescape(Arena *arena, const char *start, const char *end)
{
    g_autofree char *text = g_uri_unescape_segment(start, end, NULL);
    return text && g_utf8_validate(text, -1, NULL) ? message_string(arena, text) : NULL;
}

static bool read_account(Arena *arena, const char *start, const char *end, DbConfig *db,
                         GError **error)
{
    const char *colon = memchr(start, ':', (size_t)(end - start));
    db->user = unescape(arena, start, colon ? colon : end);
    db->password = colon ? unescape(arena, colon + 1, end) : NULL;
    if (!db->user || (colon && !db->password))
        return refuse(error, "the account has a % that does not encode a character");
    return *db->user || refuse(error, "the URL names no user");
}

static char *absolute_path(Arena *arena, const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    return message_string(arena, absolute);
}

static bool read_option(Arena *arena, const char *key, const char *value, DbConfig *db,
                        GError **error)
{
    if (!g_utf8_validate(value, -1, NULL))
        return refuse(error, "a file's name is not UTF-8");
    if (g_str_equal(key, "ssl-mode")) {
        bool known = db_tls_mode_parse(value, &db->tls_mode, error);
        if (!known)
            g_prefix_error(error, "ssl-mode ");
        return known;
    }
    if (g_str_equal(key, "ssl-ca"))
        db->ssl_ca = absolute_path(arena, value);
    else if (g_str_equal(key, "ssl-cert"))
        db->ssl_cert = absolute_path(arena, value);
    else if (g_str_equal(key, "ssl-key"))
        db->ssl_key = absolute_path(arena, value);
    else if (!g_str_equal(key, "password-file"))
        return refuse(error,
                      "the keys after ? are password-file, ssl-mode, ssl-ca, ssl-cert and ssl-key");
    else if (db->password)
        return refuse(error, "the URL has both a password and a password-file");
    else
        return (db->password = file_read_password(arena, value, error)) != NULL;
    return true;
}

static bool read_options(Arena *arena, const char *query, DbConfig *db, GError **error)
{
    g_autoptr(GHashTable) options = g_uri_parse_params(query, -1, "&", G_URI_PARAMS_NONE, NULL);
    if (!options)
        return refuse(error, "what follows ? is not KEY=VALUE&..");
    FOR_EACH_ENTRY (key, value, options)
        if (!read_option(arena, key, value, db, error))
            return false;
    return !db->ssl_cert == !db->ssl_key || refuse(error, "ssl-cert and ssl-key go together");
}

/* text is what follows the account. */
static bool read_place(Arena *arena, const char *text, ServerUrl *url, GError **error)
{
    g_autofree char *whole = g_strconcat("mysql://", text, NULL);
    g_autoptr(GUri) uri = g_uri_parse(whole, G_URI_FLAGS_ENCODED_QUERY, NULL);
    const char *host = uri ? g_uri_get_host(uri) : NULL;
    if (!host || !*host || g_uri_get_port(uri) == 0 || g_uri_get_fragment(uri) ||
        !g_utf8_validate(g_uri_get_path(uri), -1, NULL))
        return refuse(error, "what follows the last @ is not HOST[:PORT][/DATABASE]");
    url->db.host = message_string(arena, host);
    url->db.port = g_uri_get_port(uri) < 0 ? DEFAULT_MYSQL_PORT : (unsigned)g_uri_get_port(uri);
    const char *path = g_uri_get_path(uri);
    url->database = *path && path[1] ? message_string(arena, path + 1) : NULL;
    return !g_uri_get_query(uri) || read_options(arena, g_uri_get_query(uri), &url->db, error);
}

bool url_parse(Arena *arena, const char *text, ServerUrl *url, GError **error)
{
    static const char *const SCHEMES[] = {"mysql", "mariadb", "tidb", NULL};
    *url = (ServerUrl){0};
    const char *scheme = g_uri_peek_scheme(text);
    if (!scheme || !g_strv_contains(SCHEMES, scheme) ||
        !g_str_has_prefix(text + strlen(scheme), SCHEME_END))
        return refuse(error, "the URL does not start with mysql://, mariadb:// or tidb://");
    const char *account = text + strlen(scheme) + strlen(SCHEME_END);
    const char *at = strrchr(account, '@');
    return read_account(arena, account, at ? at : account, &url->db, error) &&
           read_place(arena, at + 1, url, error);
}

bool url_mask_password(char *text)
{
    char *colon = strchr(text, ':');
    if (colon && g_str_has_prefix(colon, SCHEME_END))
        colon = strchr(colon + 1, ':');
    const char *at = colon ? strrchr(colon, '@') : NULL;
    if (at)
        memset(colon + 1, '*', (size_t)(at - colon - 1));
    return at != NULL;
}
