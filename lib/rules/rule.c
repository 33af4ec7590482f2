#include "lib/rules/rule.h"

#include "lib/base/error.h"
#include "lib/base/shared.h"

static void free_pattern(void *pattern)
{
    pattern_free(pattern);
}

Rule *rule_new(RuleKind kind, const char *name)
{
    Rule *rule = shared_new(sizeof(Rule));
    rule->kind = kind;
    rule->name = g_strdup(name);
    if (kind == RULE_FILTER)
        rule->filter.sql_patterns = g_ptr_array_new_with_free_func(free_pattern);
    if (kind == RULE_MAPPING)
        rule->mapping.arguments = strings_new();
    return rule;
}

static void clear_route(RouteRule *route)
{
    g_free(route->schema);
    g_free(route->table);
    for (size_t i = 0; i < EXTRACT_COUNT; i++) {
        pattern_free(route->extractors[i].pattern);
        g_free(route->extractors[i].column);
    }
}

static void clear_rule(void *data)
{
    Rule *rule = data;
    g_free(rule->name);
    name_pattern_free(rule->schema);
    name_pattern_free(rule->table);
    switch (rule->kind) {
    case RULE_DO_SCHEMA:
    case RULE_IGNORE_SCHEMA:
    case RULE_DO_TABLE:
    case RULE_IGNORE_TABLE:
        break;
    case RULE_ROUTE:
        clear_route(&rule->route);
        break;
    case RULE_FILTER:
        g_ptr_array_unref(rule->filter.sql_patterns);
        break;
    case RULE_MAPPING:
        g_free(rule->mapping.column);
        g_ptr_array_unref(rule->mapping.arguments);
        break;
    case RULE_EXPRESSION:
        g_free(rule->expression.before);
        g_free(rule->expression.after);
        break;
    case RULE_SHADOW:
    case RULE_TRASH:
        pattern_free(rule->real_name);
        break;
    }
}

void rule_unref(Rule *rule)
{
    shared_unref(rule, clear_rule);
}

GPtrArray *rule_array_new(void)
{
    return POINTERS_FREED_BY(rule_unref);
}

Rules *rules_new(const char *source_id, bool case_sensitive)
{
    Rules *rules = g_new0(Rules, 1);
    rules->source_id = g_strdup(source_id);
    rules->case_sensitive = case_sensitive;
    for (size_t kind = 0; kind < RULE_KIND_COUNT; kind++)
        rules->of_kind[kind] = rule_array_new();
    rules->peers = g_ptr_array_new();
    return rules;
}

void rules_free(Rules *rules)
{
    if (!rules)
        return;
    for (size_t kind = 0; kind < RULE_KIND_COUNT; kind++)
        g_ptr_array_unref(rules->of_kind[kind]);
    g_ptr_array_unref(rules->peers);
    g_free(rules->source_id);
    g_free(rules);
}

void rules_add(Rules *rules, Rule *rule)
{
    g_ptr_array_add(rules->of_kind[rule->kind], shared_ref(rule));
}

bool rule_matches(const Rules *rules, const Rule *rule, const TableName *name, bool *matched,
                  GError **error)
{
    bool sensitive = rules->case_sensitive;
    const char *table = name->table ? name->table : "";
    if (name_pattern_match(rule->schema, name->schema, sensitive, matched, error) &&
        (!*matched || !rule->table ||
         name_pattern_match(rule->table, table, sensitive, matched, error)))
        return true;
    g_prefix_error(error, "rule \"%s\": ", rule->name);
    return false;
}

bool rule_names_one_table(const Rule *rule)
{
    return rule->table && !name_pattern_is_wild(rule->table);
}

static bool find_at_level(const Rules *rules, RuleKind kind, bool table_level,
                          const TableName *name, const Rule **found, GError **error)
{
    const GPtrArray *candidates = rules->of_kind[kind];
    FOR_EACH (const Rule, rule, candidates) {
        bool matched = false;
        if ((rule->table != NULL) == table_level &&
            !rule_matches(rules, rule, name, &matched, error))
            return false;
        if (matched && *found) {
            g_autofree char *text = table_name_format(name);
            error_report(error, ERROR_RULE, "%s matches both the %s \"%s\" and \"%s\"", text,
                         kind == RULE_ROUTE ? "routes" : "column mappings", (*found)->name,
                         rule->name);
            return error_set_hint(error, "narrow the patterns of one of them in the task file");
        }
        if (matched)
            *found = rule;
    }
    return true;
}

bool rules_find_deciding(const Rules *rules, RuleKind kind, const TableName *name,
                         const Rule **deciding, GError **error)
{
    *deciding = NULL;
    if (name->table && !find_at_level(rules, kind, true, name, deciding, error))
        return false;
    return *deciding || find_at_level(rules, kind, false, name, deciding, error);
}
