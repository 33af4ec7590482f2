#include "lib/rules/online_ddl.h"

#include "lib/rules/expression.h"
#include "lib/rules/rule.h"

/* Leaves *real_name NULL if no rule matches. */
static bool find_real_name(const GPtrArray *candidates, const char *table, char **real_name,
                           GError **error)
{
    for (guint i = 0; table && i < candidates->len && !*real_name; i++) {
        const Rule *rule = g_ptr_array_index(candidates, i);
        if (!pattern_capture(rule->real_name, table, real_name, error))
            return false;
    }
    return true;
}

/* Spirit puts a time after _old. */
static bool is_named_as_old_table(const char *name)
{
    return g_str_has_suffix(name, "_old") || g_str_has_suffix(name, "_del") ||
           (strstr(name, "_old_") && g_ascii_isdigit(name[strlen(name) - 1]));
}

bool rules_online_role(const Rules *rules, const TableName *table, OnlineRole *role,
                       TableName *real, GError **error)
{
    g_autofree char *real_name = NULL;
    if (!find_real_name(rules->of_kind[RULE_SHADOW], table->table, &real_name, error))
        return false;
    bool shadow = real_name != NULL;
    if (!find_real_name(rules->of_kind[RULE_TRASH], table->table, &real_name, error))
        return false;

    *role = !real_name                            ? ONLINE_REAL
            : shadow                              ? ONLINE_SHADOW
            : is_named_as_old_table(table->table) ? ONLINE_TRASH
                                                  : ONLINE_LOG;
    table_name_set(real, table->schema, real_name ? real_name : table->table);
    return true;
}

bool online_next_real(const TableName *table, TableName *real)
{
    if (!g_str_has_prefix(table->table, "__") || real->table[0] != '_' || !real->table[1] ||
        !(g_str_has_suffix(table->table, "_new") || g_str_has_suffix(table->table, "_old")))
        return false;
    memmove(real->table, real->table + 1, strlen(real->table));
    return true;
}

static bool applies(const Rules *rules, const Rule *rule, const TableName *name)
{
    bool matched = false;
    return rule_matches(rules, rule, name, &matched, NULL) && matched;
}

static bool is_named_exactly(const Rules *rules, const TableName *name)
{
    static const RuleKind KINDS[] = {RULE_DO_TABLE, RULE_IGNORE_TABLE, RULE_ROUTE, RULE_MAPPING};
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++) {
        const GPtrArray *list = rules->of_kind[KINDS[i]];
        for (guint k = 0; k < list->len; k++)
            if (rule_names_one_table(list->pdata[k]) && applies(rules, list->pdata[k], name))
                return true;
    }
    return false;
}

bool rules_online_model(const Rules *rules, const TableName *table, TableName *real, GError **error)
{
    OnlineRole role = ONLINE_REAL;
    if (!rules_online_role(rules, table, &role, real, error))
        return false;
    if (role == ONLINE_REAL)
        table_name_clear(real);
    while (real->table && *real->table == '_' && !is_named_exactly(rules, real))
        if (!online_next_real(table, real))
            break;
    return true;
}

OnlineRole rules_online_role_among(const Rules *rules, const TableName *table, TableSet present,
                                   TableName *real)
{
    OnlineRole role = ONLINE_REAL;
    bool included = false;
    if (!rules_online_role(rules, table, &role, real, NULL) || role == ONLINE_REAL)
        return ONLINE_REAL;
    while (present.has && !present.has(present.data, real))
        if (!online_next_real(table, real))
            return ONLINE_REAL;
    return rules_include(rules, real, &included, NULL) && included ? role : ONLINE_REAL;
}

bool rules_ask_for_alters(const Rules *rules)
{
    return rules->asks_for_alters;
}

static bool has_table_filter(const Rules *rules, const TableName *name)
{
    const EventKinds of_tables =
        (KIND_BIT(KIND_COUNT) - 1) &
        ~(KIND_BIT(KIND_CREATE_DATABASE) | KIND_BIT(KIND_ALTER_DATABASE) |
          KIND_BIT(KIND_DROP_DATABASE) | KIND_BIT(KIND_CREATE_VIEW) | KIND_BIT(KIND_DROP_VIEW));
    const GPtrArray *filters = rules->of_kind[RULE_FILTER];
    FOR_EACH (const Rule, rule, filters) {
        EventKinds listed = rule->filter.events.listed;
        EventKinds stopped = rule->filter.action == ACTION_DO ? ~listed : listed;
        if ((rule->filter.sql_patterns->len > 0 || (stopped & of_tables)) &&
            applies(rules, rule, name))
            return true;
    }
    return rules_filter_rows(rules, name);
}

/* Whether a route other than own leads to the table, or to its whole schema. */
static bool has_route_to(const Rules *rules, const Rule *own, const TableName *target,
                         bool whole_schemas)
{
    const GPtrArray *routes = rules->of_kind[RULE_ROUTE];
    FOR_EACH (const Rule, rule, routes)
        if (rule != own && g_str_equal(rule->route.schema, target->schema) &&
            (rule->route.table
                 ? g_str_equal(rule->route.table, target->table)
                 : whole_schemas && (!rule->table || !rule_names_one_table(rule) ||
                                     name_equal(name_pattern_text(rule->table), target->table))))
            return true;
    return false;
}

bool rules_shape_table(const Rules *rules, const TableName *real, const TableName *tools)
{
    const Rule *route = NULL;
    if (has_table_filter(rules, real) || has_table_filter(rules, tools) ||
        !rules_find_deciding(rules, RULE_ROUTE, real, &route, NULL))
        return true;
    for (size_t i = 0; route && i < EXTRACT_COUNT; i++)
        if (route->route.extractors[i].pattern)
            return true;
    TableName target = route_rule_target(route, real);
    return rules_merge_into(rules, &target) || has_route_to(rules, route, &target, false);
}

static bool may_feed(const Rules *rules, const TableName *name, const TableName *target)
{
    bool included = false;
    g_auto(TableName) routed = {0};
    return rules_include(rules, name, &included, NULL) && included &&
           rules_route(rules, name, &routed, NULL) && table_name_equal(&routed, target);
}

bool rules_may_replay_alters(const Rules *rules, const TableName *real, const TableName *tools)
{
    const Rule *route = NULL;
    if (rules->asks_for_alters || rules_shape_table(rules, real, tools) ||
        !rules_find_deciding(rules, RULE_ROUTE, real, &route, NULL))
        return true;
    TableName target = route_rule_target(route, real);
    if ((route && name_pattern_is_wild(route->schema)) || has_route_to(rules, route, &target, true))
        return true;
    FOR_EACH (const Rules, peer, rules->peers)
        if (may_feed(peer, &target, &target) || has_route_to(peer, NULL, &target, true))
            return true;
    return false;
}

bool rules_online_leaves_out(const Rules *rules, const TableName *table, TableSet present)
{
    g_auto(TableName) real = {0};
    OnlineRole role = rules_online_role_among(rules, table, present, &real);
    return (role == ONLINE_SHADOW || role == ONLINE_LOG) &&
           rules_may_replay_alters(rules, &real, table);
}
