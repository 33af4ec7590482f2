#include "ctl/init/texts.h"

#include <inttypes.h>

#include "lib/config/defaults.h"
#include "lib/config/password.h"
#include "lib/db/security.h"

/* What YAML could take for the end of a line is escaped, so this is safe in a comment too. */
static void append_quoted(GString *text, const char *value)
{
    g_string_append_c(text, '"');
    for (const char *at = value; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (character == '"' || character == '\\')
            g_string_append_c(text, '\\');
        if (character == ' ' || (g_unichar_isgraph(character) && !g_unichar_isspace(character)))
            g_string_append_unichar(text, character);
        else
            g_string_append_printf(text, "\\U%08X", character);
    }
    g_string_append_c(text, '"');
}

/* With a NULL value there is no line. */
static void append_line(GString *text, const char *before, const char *value, const char *comment)
{
    if (!value)
        return;
    g_string_append(text, before);
    append_quoted(text, value);
    g_string_append_printf(text, "%s%s\n", *comment ? "  # " : "", comment);
}

/* A wildcard that matches this name alone. */
static void append_pattern(GString *text, const char *before, const char *name, const char *comment)
{
    g_autoptr(GString) pattern = g_string_new(NULL);
    for (const char *at = name; *at; at++)
        g_string_append_printf(pattern, strchr(at == name ? "*?[~" : "*?[", *at) ? "[%c]" : "%c",
                               *at);
    append_line(text, before, pattern->str, comment);
}

static char *describe_server(const DbServer *server)
{
    return g_strdup_printf("%s %u.%u.%u", server_kind_name(server), server->version / 10000,
                           server->version / 100 % 100, server->version % 100);
}

/* A password with control characters cannot be encrypted. */
static void append_password(GString *text, const char *password)
{
    g_autofree char *sealed = *password ? password_encrypt(password, NULL, NULL) : NULL;
    if (sealed)
        g_string_append(text, "  # Encrypted with DM's well-known key, so keep this file private. "
                              "Plain text works too.\n");
    append_line(text, "  password: ", sealed ? sealed : password, "");
}

static void append_security(GString *text, const DbConfig *db)
{
    if (db->tls_mode == DB_TLS_NOT_GIVEN)
        return;
    g_string_append_printf(text, "  security:\n    mode: %s\n", db_tls_mode_name(db->tls_mode));
    append_line(text, "    ssl-ca: ", db->ssl_ca, "");
    append_line(text, "    ssl-cert: ", db->ssl_cert, "");
    append_line(text, "    ssl-key: ", db->ssl_key, "");
    if (db->cert_fingerprints)
        g_string_append(text, "    # The certificate that the server showed to init. Add those of "
                              "the servers that may take\n    # its place, or give ssl-ca "
                              "instead.\n    cert-fingerprints:\n");
    for (guint i = 0; db->cert_fingerprints && i < db->cert_fingerprints->len; i++)
        append_line(text, "      - ", db->cert_fingerprints->pdata[i], "");
}

static void append_database(GString *text, const char *key, const DbConfig *db,
                            const DbServer *server)
{
    g_autofree char *version = describe_server(server);
    g_string_append_printf(text, "\n%s:  # %s\n", key, version);
    append_line(text, "  host: ", db->host, "");
    g_string_append_printf(text, "  port: %u\n", db->port);
    append_line(text, "  user: ", db->user, "");
    append_password(text, db->password);
    append_security(text, db);
}

static const char *boolean(bool value)
{
    return value ? "true" : "false";
}

char *init_source_text(const InitSource *source)
{
    GString *text = g_string_new(NULL);
    g_string_append_printf(
        text,
        "# One server to replicate from. The manual's reference/keys.md lists every key.\n\n"
        "source-id: %s  # what task files call it\n\n"
        "# With GTIDs a task goes on after a failover. This server %s them.\n"
        "enable-gtid: %s\n\n"
        "# Whether rules tell names apart by case, as this server does%s.\n"
        "case-sensitive: %s\n",
        source->id, source->logs_gtids ? "logs" : "does not log", boolean(source->logs_gtids),
        source->server.lower_case_table_names ? " not" : "",
        boolean(!source->server.lower_case_table_names));
    append_database(text, "from", &source->url.db, &source->server);
    return g_string_free(text, false);
}

static void append_mode(GString *text, const Discovery *found)
{
    bool follows = true;
    for (size_t i = 0; i < found->source_count; i++)
        follows &= found->sources[i].has_binlog;
    g_string_append_printf(text,
                           "\n# all copies the rows and then follows the binlog. full only copies, "
                           "and incremental only follows.\ntask-mode: %s\n",
                           follows ? "all" : "full  # a source keeps no binlog");
    if (found->merges)
        g_string_append(text, "\n# Several sources share a database, so tables of one name are "
                              "merged. A schema change\n# then runs once, when every source has "
                              "had it. See merging.md.\nshard-mode: pessimistic\n");
}

static void append_instances(GString *text, const Discovery *found)
{
    g_string_append(text, "\n# Each source, with its entries of the sections below.\n"
                          "mysql-instances:\n");
    for (size_t i = 0; i < found->source_count; i++) {
        const char *id = found->sources[i].id;
        g_string_append_printf(text, "  - source-id: %s\n    block-allow-list: %s\n", id, id);
        g_string_append_printf(text, "    %sroute-rules: [%s]\n",
                               found->target.database ? "" : "# ", id);
    }
}

/* With no database in the URL, a list would leave out those created later, and say nothing. */
static void append_list(GString *text, const InitSource *source)
{
    g_string_append_printf(text, "  %s:\n", source->id);
    g_string_append(
        text, source->url.database
                  ? "    do-dbs:\n"
                  : "    # Every other database that the account can see is copied, "
                    "and those created later follow.\n    ignore-dbs: [" DEFAULT_META_SCHEMA "]\n"
                    "    # To choose among those that the account sees now:\n"
                    "    # do-dbs:\n");
    for (size_t i = 0; i < source->schema_count; i++) {
        const InitSchema *schema = &source->schemas[i];
        g_autofree char *size = g_format_size_full(schema->bytes, G_FORMAT_SIZE_IEC_UNITS);
        g_autofree char *comment = g_strdup_printf("%" PRIu64 " table%s, about %s", schema->tables,
                                                   schema->tables == 1 ? "" : "s", size);
        append_pattern(text, source->url.database ? "      - " : "    #   - ", schema->name,
                       comment);
    }
    g_string_append(text,
                    "    # ignore-tables:\n    #   - {db-name: \"*\", tbl-name: \"tmp_*\"}\n");
}

static void append_routes(GString *text, const Discovery *found)
{
    g_string_append(text, "\n# Other names on the target.\n");
    if (!found->target.database) {
        g_string_append_printf(text,
                               "# routes:\n#   %s: {schema-pattern: old, target-schema: new}\n",
                               found->sources[0].id);
        return;
    }
    g_string_append(text, "routes:\n");
    for (size_t i = 0; i < found->source_count; i++) {
        g_string_append_printf(text, "  %s:\n", found->sources[i].id);
        append_pattern(text, "    schema-pattern: ", found->sources[i].schemas[0].name, "");
        append_line(text, "    target-schema: ", found->target.database, "");
    }
}

static void append_accounts(GString *text, const Discovery *found)
{
    g_string_append(text, "\n# The accounts that switchover creates on the target, with their "
                          "passwords and grants.\n");
    g_string_append(text, found->n_accounts
                              ? "# These have grants on the databases above.\naccounts:\n"
                              : "# accounts: [app]\n");
    for (size_t i = 0; i < found->n_accounts; i++)
        append_pattern(text, "  - ", found->accounts[i], "");
}

char *init_task_text(const Discovery *found)
{
    GString *text = g_string_new(
        "# What to replicate, and where to. The manual's reference/keys.md lists every key.\n\n");
    append_line(text, "name: ", found->task, "the target keeps the task's progress under it");
    append_mode(text, found);
    append_database(text, "target-database", &found->target.db, &found->target_server);
    append_instances(text, found);
    g_string_append(text, "\n# Which tables to replicate. Names are wildcards, or regular "
                          "expressions after a ~.\nblock-allow-list:\n");
    for (size_t i = 0; i < found->source_count; i++)
        append_list(text, &found->sources[i]);
    append_routes(text, found);
    append_accounts(text, found);
    return g_string_free(text, false);
}
