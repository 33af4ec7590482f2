/* Event filters. Every filter that matches a table has its say, and one that drops is enough. */
#include "lib/base/error.h"
#include "lib/rules/rule.h"

typedef struct {
    const TableName *table;
    EventClass class;       /* zeroed for a statement that is not parsed yet */
    const char *sql;        /* NULL for rows */
    const GPtrArray *parts; /* if sql is a raw text, those of its parts; else NULL */
} FilterInput;

/* A pattern that tells a statement's parts apart leaves the verdict to them, so the raw text gets
 * the answer that lets it pass. */
static bool pattern_matches(const Pattern *pattern, FilterAction action, const FilterInput *change,
                            bool *matched, GError **error)
{
    guint hits = 0;
    for (guint i = 0; change->parts && i < change->parts->len; i++) {
        if (!pattern_match(pattern, g_ptr_array_index(change->parts, i), matched, error))
            return false;
        hits += *matched;
    }
    *matched = action == ACTION_DO;
    return (hits > 0 && (action == ACTION_DO || hits < change->parts->len)) ||
           pattern_match(pattern, change->sql, matched, error);
}

static bool any_pattern_matches(const FilterRule *filter, const FilterInput *change, bool *matched,
                                GError **error)
{
    *matched = false;
    for (guint i = 0; i < filter->sql_patterns->len && !*matched; i++)
        if (!pattern_matches(filter->sql_patterns->pdata[i], filter->action, change, matched,
                             error))
            return false;
    return true;
}

/* Sets *objects: whether the filter drops the change or, with the action Error, stops at it. */
static bool filter_objects(const FilterRule *filter, const FilterInput *change, bool *objects,
                           GError **error)
{
    bool wants_match = filter->action == ACTION_DO;
    *objects = false;
    if (change->sql && filter->sql_patterns->len > 0) {
        bool matched = false;
        if (!any_pattern_matches(filter, change, &matched, error))
            return false;
        *objects = matched != wants_match;
    }
    if (*objects || !change->class.certain)
        return true;

    EventKinds stopping = filter->action == ACTION_ERROR ? change->class.stopping : 0;
    bool listed = filter->events.listed & (change->class.certain | stopping);
    if (!listed && (filter->events.listed & change->class.possible)) {
        error_report(error, ERROR_RULE,
                     "cannot tell whether \"%s\" is one of its events, because what the "
                     "statement changes in the table's definition is not known",
                     change->sql);
        return error_set_hint(error, "add an sql-pattern for this statement to the filter");
    }
    *objects = listed != wants_match;
    return true;
}

static bool stop_at(const Rule *rule, const FilterInput *change, GError **error)
{
    /* Unparsed text is not quoted: it may set a password. */
    if (!change->class.certain) {
        error_report(error, ERROR_RULE, "filter \"%s\" has the action Error for this statement",
                     rule->name);
    } else {
        g_autofree char *table = table_name_format(change->table);
        error_report(error, ERROR_RULE, "filter \"%s\" has the action Error for %s on %s",
                     rule->name, change->sql ? change->sql : "this change of rows", table);
    }
    return error_set_hint(error, "skip or replace the event, or change the filter");
}

/* As in DM, an Ignore that comes first hides an event from an Error. */
static bool keep_change(const Rules *rules, const FilterInput *change, bool *kept, GError **error)
{
    const GPtrArray *filters = rules->of_kind[RULE_FILTER];
    *kept = true;
    for (guint i = 0; i < filters->len && *kept; i++) {
        const Rule *rule = g_ptr_array_index(filters, i);
        bool applies = false;
        bool objects = false;
        if (!rule_matches(rules, rule, change->table, &applies, error))
            return false;
        if (applies && !filter_objects(&rule->filter, change, &objects, error)) {
            g_prefix_error(error, "filter \"%s\": ", rule->name);
            return false;
        }
        if (objects && rule->filter.action == ACTION_ERROR)
            return stop_at(rule, change, error);
        *kept = !objects;
    }
    return true;
}

bool rules_keep_rows(const Rules *rules, const TableName *table, FilterRowEvent event, bool *kept,
                     GError **error)
{
    return keep_change(rules, &(FilterInput){.table = table, .class = event_class_of_rows(event)},
                       kept, error);
}

typedef struct {
    const TableName *written;
    const TableName *meant;
} Alias;

static bool route_alias(const void *data, const TableName *from, TableName *to,
                        G_GNUC_UNUSED GError **error)
{
    const Alias *alias = data;
    const TableName *name = table_name_equal(from, alias->written) ? alias->meant : from;
    table_name_set(to, name->schema, name->table);
    return true;
}

bool rules_keep_part_as(const Rules *rules, const Statement *statement, unsigned index,
                        const TableName *name, const TableDef *before, bool *kept, GError **error)
{
    *kept = true;
    if (rules->of_kind[RULE_FILTER]->len == 0)
        return true;
    const StatementPart *part = statement_part(statement, index);
    const Router router = {route_alias, &(Alias){&part->table, name}};
    g_autofree char *sql = statement_part_text(statement, index, &router, PART_TEXT_BARE, error);
    if (!sql)
        return false;

    FilterInput change = {name, event_class_of_part(statement, index, before), sql, NULL};
    if (!keep_change(rules, &change, kept, error))
        return false;
    /* A rename or an exchange changes the other table too; LIKE only reads it. */
    if (!*kept || !part->other.schema || statement_kind(statement) == STATEMENT_CREATE_TABLE)
        return true;
    change.table = &part->other;
    return keep_change(rules, &change, kept, error);
}

bool rules_keep_part_of(const Rules *rules, const Statement *statement, unsigned index,
                        const TableDef *before, bool *kept, GError **error)
{
    const TableName *name = &statement_part(statement, index)->table;
    return rules_keep_part_as(rules, statement, index, name, before, kept, error);
}

bool rules_keep_part(const Rules *rules, const Statement *statement, unsigned index, bool *kept,
                     GError **error)
{
    return rules_keep_part_of(rules, statement, index, NULL, kept, error);
}

bool rules_keep_text(const Rules *rules, const char *default_schema, const char *sql,
                     const Statement *statement, bool *kept, GError **error)
{
    g_autoptr(GPtrArray) parts = strings_new();
    bool has_filters = rules->of_kind[RULE_FILTER]->len > 0;
    for (unsigned i = 0; has_filters && statement && i < statement_part_count(statement); i++) {
        char *text = statement_part_text(statement, i, NULL, PART_TEXT_BARE, NULL);
        if (text)
            g_ptr_array_add(parts, text);
    }
    /* The text may name any schema, so only the filters that match every name may judge it. */
    const TableName nameless = {.schema = ""};
    while (g_ascii_isspace(*sql))
        sql++;
    if (keep_change(rules, &(FilterInput){.table = &nameless, .sql = sql, .parts = parts}, kept,
                    error))
        return true;
    if (default_schema && *default_schema)
        g_prefix_error(error, "in schema `%s`: ", default_schema);
    return false;
}
