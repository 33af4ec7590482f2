#include "relay/source/hidden_changes.h"

#include "lib/base/error.h"
#include "lib/catalog/binlog_status.h"
#include "lib/rules/system_schema.h"

#define HINT_ACCEPT "add `accept-server-filters: true` to the source's file"
/* Stands for the schemas and tables that only the primary has, whose names are not known. */
#define ANY_OTHER_NAME "any other"

enum {
    STATUS_DO_DB = 2,
    STATUS_IGNORE_DB = 3,
};

static bool names_user_schema(const char *list)
{
    g_auto(GStrv) entries = g_strsplit(list, ",", -1);
    for (char **entry = entries; *entry; entry++) {
        g_autofree char *schema = g_strndup(*entry, strcspn(*entry, "."));
        if (!schema_is_system(schema))
            return true;
    }
    return false;
}

/* Whether a channel has a filter of one of those kinds that can touch a user's table. */
static bool has_filters(const ReplicaStatus *replica, ReplicateFilter first, ReplicateFilter last)
{
    for (guint i = 0; i < replica->channels->len; i++)
        for (ReplicateFilter kind = first; kind <= last; kind++) {
            const char *list = replica_status_channel(replica, i)->filters[kind];
            bool selects = kind == REPLICATE_DO_DB || kind == REPLICATE_DO_TABLE ||
                           kind == REPLICATE_WILD_DO_TABLE;
            if (selects ? *list : names_user_schema(list))
                return true;
        }
    return false;
}

static bool list_objects(Db *db, SourceSettings *settings, GError **error)
{
    const ReplicaStatus *replica = settings->replica;
    bool judges_channels = !settings->accepts_filters;
    bool tables =
        judges_channels && has_filters(replica, REPLICATE_DO_TABLE, REPLICATE_WILD_IGNORE_TABLE);
    if (!tables && !*settings->binlog_do_db && !*settings->binlog_ignore_db &&
        !(judges_channels && has_filters(replica, REPLICATE_DO_DB, REPLICATE_IGNORE_DB)))
        return true;
    g_autoptr(DbResult) rows = db_query(
        db, error, "SELECT schema_name, NULL FROM information_schema.schemata%s",
        tables ? " UNION ALL SELECT table_schema, table_name FROM information_schema.tables" : "");
    while (rows && db_result_next(rows))
        g_ptr_array_add(settings->objects,
                        table_name_copy(&(TableName){(char *)db_result_text(rows, 0),
                                                     (char *)db_result_text(rows, 1)}));
    return rows != NULL;
}

bool source_settings_read(const SourceConfig *source, Db *db, SourceSettings *settings,
                          GError **error)
{
    settings->folds_names = db_server(db)->lower_case_table_names != 0;
    settings->accepts_filters = source->accepts_filters;
    settings->objects = table_names_new();
    g_autoptr(DbResult) status = db_query(db, error, "%s", source_status_statement(db));
    settings->replica = status ? replica_status_read(db, error) : NULL;
    if (!settings->replica)
        return false;
    replica_status_drop_channels(settings->replica, source->ignored_channels);
    db_result_next(status);
    const char *logged = db_result_text(status, STATUS_DO_DB);
    const char *ignored = db_result_text(status, STATUS_IGNORE_DB);
    settings->binlog_do_db = g_strdup(logged ? logged : "");
    settings->binlog_ignore_db = g_strdup(ignored ? ignored : "");
    return list_objects(db, settings, error);
}

void source_settings_clear(SourceSettings *settings)
{
    g_clear_pointer(&settings->replica, replica_status_free);
    g_clear_pointer(&settings->binlog_do_db, g_free);
    g_clear_pointer(&settings->binlog_ignore_db, g_free);
    g_clear_pointer(&settings->objects, g_ptr_array_unref);
}

/* As SQL's LIKE, in bytes. */
static bool is_like(const char *text, const char *pattern)
{
    const char *retry_text = NULL;
    const char *retry_pattern = NULL;
    while (*text) {
        bool escaped = pattern[0] == '\\' && pattern[1];
        if (*pattern == '%') {
            retry_pattern = ++pattern;
            retry_text = text;
        } else if (pattern[escaped] == *text || *pattern == '_') {
            text = *pattern == '_' ? g_utf8_find_next_char(text, NULL) : text + 1;
            pattern += escaped + 1;
        } else if (retry_text) {
            text = ++retry_text;
            pattern = retry_pattern;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "%")] == '\0';
}

static bool is_listed(const SourceSettings *settings, const char *list, const char *name, bool wild)
{
    g_autofree char *entries_text = settings->folds_names ? name_fold(list) : g_strdup(list);
    g_autofree char *wanted = settings->folds_names ? name_fold(name) : g_strdup(name);
    g_auto(GStrv) entries = g_strsplit(entries_text, ",", -1);
    for (char **entry = entries; *entry; entry++)
        if (wild ? is_like(wanted, *entry) : g_str_equal(wanted, *entry))
            return true;
    return false;
}

/* A rule that cannot be judged stops the task elsewhere. */
static bool is_included(const Rules *rules, const TableName *name)
{
    bool included = false;
    return rules_include(rules, name, &included, NULL) && included;
}

/* The first of the source's objects, and of those that a list names, for which hides holds. */
typedef bool Hides(const SourceSettings *settings, const TableName *name);
static char *find_hidden(const SourceSettings *settings, const Rules *rules, const char *list,
                         Hides *hides)
{
    FOR_EACH (const TableName, name, settings->objects)
        if (hides(settings, name) && is_included(rules, name))
            return table_name_format(name);
    g_auto(GStrv) entries = g_strsplit(list, ",", -1);
    for (char **entry = entries; *entry; entry++) {
        g_auto(GStrv) parts = g_strsplit(*entry, ".", 2);
        TableName name = {parts[0], parts[0] ? parts[1] : NULL};
        if (name.schema && hides(settings, &name) && is_included(rules, &name))
            return table_name_format(&name);
    }
    return NULL;
}

/* As in the server, a list of schemas to log makes the list to ignore count for nothing. */
static bool binlog_hides(const SourceSettings *settings, const TableName *name)
{
    return *settings->binlog_do_db
               ? !is_listed(settings, settings->binlog_do_db, name->schema, false)
               : is_listed(settings, settings->binlog_ignore_db, name->schema, false);
}

bool hidden_check_binlog_filters(const SourceSettings *settings, const Rules *rules, GError **error)
{
    bool selects = *settings->binlog_do_db;
    const char *option = selects ? "binlog-do-db" : "binlog-ignore-db";
    g_autofree char *hidden = find_hidden(settings, rules, "", binlog_hides);
    if (hidden) {
        error_report(error, ERROR_PRECHECK,
                     "the source does not log changes to %s, because of its %s", hidden, option);
        return error_set_hint(error, "restart the source without that option, or leave the schema "
                                     "out of the task's block-allow-list");
    }
    /* Applications do not work from the system schemas, which many servers leave out. */
    if (settings->accepts_filters || !(selects || names_user_schema(settings->binlog_ignore_db)))
        return true;
    error_report(error, ERROR_PRECHECK,
                 "the source has %s=%s, so it does not log a TRUNCATE, an ALTER or other DDL on "
                 "the task's tables from a session whose default database is %s",
                 option, selects ? settings->binlog_do_db : settings->binlog_ignore_db,
                 selects ? "another one, or none" : "in that list");
    return error_set_hint(error, "restart the source without that option. If no such session "
                                 "changes the task's tables, " HINT_ACCEPT);
}

/* The server's own order of rules. */
static bool channel_passes(const SourceSettings *settings, const ReplicaChannel *channel,
                           const TableName *name)
{
    const char *const *filters = channel->filters;
    if (*filters[REPLICATE_DO_DB]
            ? !is_listed(settings, filters[REPLICATE_DO_DB], name->schema, false)
            : is_listed(settings, filters[REPLICATE_IGNORE_DB], name->schema, false))
        return false;
    if (!name->table)
        return true;
    g_autofree char *full = g_strconcat(name->schema, ".", name->table, NULL);
    for (ReplicateFilter kind = REPLICATE_DO_TABLE; kind <= REPLICATE_WILD_IGNORE_TABLE; kind++)
        if (is_listed(settings, filters[kind], full, kind >= REPLICATE_WILD_DO_TABLE))
            return kind == REPLICATE_DO_TABLE || kind == REPLICATE_WILD_DO_TABLE;
    return !*filters[REPLICATE_DO_TABLE] && !*filters[REPLICATE_WILD_DO_TABLE];
}

/* Channels that each select their own schemas are usual. So a table is hidden if no channel brings
 * it, or if one that does not select has a filter against it. */
static bool channels_hide(const SourceSettings *settings, const TableName *name)
{
    bool brought = false;
    for (guint i = 0; i < settings->replica->channels->len; i++) {
        const ReplicaChannel *channel = replica_status_channel(settings->replica, i);
        bool passes = channel_passes(settings, channel, name);
        if (!passes && !*channel->filters[REPLICATE_DO_DB] &&
            !*channel->filters[REPLICATE_DO_TABLE] && !*channel->filters[REPLICATE_WILD_DO_TABLE])
            return true;
        brought |= passes;
    }
    return !brought;
}

/* A schema's table of no known name. */
static bool channels_hide_new_table(const SourceSettings *settings, const Rules *rules,
                                    const char *schema)
{
    TableName name = {(char *)schema, ANY_OTHER_NAME};
    return channels_hide(settings, &name) && is_included(rules, &name);
}

static char *find_filtered(const SourceSettings *settings, const Rules *rules)
{
    g_autoptr(GString) named = g_string_new(NULL);
    for (guint i = 0; i < settings->replica->channels->len; i++) {
        const char *const *filters = replica_status_channel(settings->replica, i)->filters;
        for (ReplicateFilter kind = REPLICATE_IGNORE_SERVER_IDS; kind < REPLICATE_FILTER_COUNT;
             kind++)
            if (*filters[kind])
                return g_strdup("any table that are made on certain servers");
        /* A pattern, taken as a name, matches itself. */
        g_string_append_printf(named, "%s,%s,%s,", filters[REPLICATE_IGNORE_DB],
                               filters[REPLICATE_IGNORE_TABLE],
                               filters[REPLICATE_WILD_IGNORE_TABLE]);
    }
    char *hidden = find_hidden(settings, rules, named->str, channels_hide);
    for (guint i = 0; !hidden && i < settings->objects->len; i++) {
        const TableName *name = settings->objects->pdata[i];
        if (!name->table && channels_hide_new_table(settings, rules, name->schema))
            hidden = g_strdup_printf("other tables of `%s`", name->schema);
    }
    if (!hidden && channels_hide_new_table(settings, rules, ANY_OTHER_NAME))
        hidden = g_strdup("other schemas");
    return hidden;
}

static char *format_filters(const ReplicaStatus *replica)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < replica->channels->len; i++)
        for (int kind = 0; kind < REPLICATE_FILTER_COUNT; kind++) {
            const char *list = replica_status_channel(replica, i)->filters[kind];
            if (*list)
                g_string_append_printf(text, "%s%s: %s", text->len ? "; " : "",
                                       REPLICATE_FILTER_NAMES[kind], list);
        }
    return g_string_free(text, false);
}

bool hidden_report_unlogged_updates(GError **error)
{
    error_report(error, ERROR_PRECHECK,
                 "the source replicates from another server without log_replica_updates "
                 "(log_slave_updates), so its binlog lacks all that it replicates");
    return error_set_hint(error, "restart it with --log-slave-updates, or make its primary the "
                                 "source. If nothing that it replicates is the task's, list its "
                                 "channels under ignore-channels in the source's file");
}

bool hidden_check_replication(const SourceSettings *settings, const Rules *rules, GError **error)
{
    const ReplicaStatus *replica = settings->replica;
    if (!replica->logs_updates && replica_status_is_applying(replica))
        return hidden_report_unlogged_updates(error);
    if (settings->accepts_filters ||
        !has_filters(replica, REPLICATE_DO_DB, REPLICATE_IGNORE_DOMAIN_IDS))
        return true;
    g_autofree char *hidden = find_filtered(settings, rules);
    if (!hidden)
        return true;
    g_autofree char *filters = format_filters(replica);
    error_report(error, ERROR_PRECHECK,
                 "the source is a replica whose filters (%s) drop its primary's changes to %s",
                 filters, hidden);
    return error_set_hint(error, "remove the filter, or leave what it drops out of the task's "
                                 "block-allow-list. To copy the replica as it is, " HINT_ACCEPT);
}
