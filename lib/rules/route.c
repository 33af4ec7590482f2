#include "lib/rules/online_ddl.h"
#include "lib/rules/rule.h"

enum {
    NAME_CHARACTERS = 64,
    DIGEST_CHARACTERS = 8,
};

TableName route_rule_target(const Rule *route, const TableName *from)
{
    bool renames_table = route && route->route.table && from->table;
    return (TableName){route ? route->route.schema : from->schema,
                       renames_table ? route->route.table : from->table};
}

/* `_t_gho` with `u` for `t`. A name that would be too long has a digest in place of u's end. */
static char *derive_name(const char *tools, const char *real, const char *routed)
{
    const char *inside = strstr(tools, real);
    g_autofree char *prefix = g_strndup(tools, inside ? (size_t)(inside - tools) : strlen(tools));
    const char *suffix = inside ? inside + strlen(real) : "";
    g_autofree char *whole = g_strconcat(prefix, routed, suffix, NULL);
    glong excess = g_utf8_strlen(whole, -1) - NAME_CHARACTERS;
    if (excess <= 0)
        return g_steal_pointer(&whole);
    glong kept = MAX(g_utf8_strlen(routed, -1) - excess - DIGEST_CHARACTERS - 1, 0);
    g_autofree char *start = g_utf8_substring(routed, 0, kept);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);
    return g_strdup_printf("%s%s_%.*s%s", prefix, start, (int)DIGEST_CHARACTERS, digest, suffix);
}

/* Sets *to if a table of an online schema change goes beside its real table. That is so unless it
 * has a table route of its own, which must not make it a shard of the real table by a wildcard. */
static bool route_beside_real(const Rules *rules, const TableName *from, const Rule *own,
                              TableName *to, GError **error)
{
    g_auto(TableName) real = {0};
    const Rule *route = NULL;
    if (!rules_online_model(rules, from, &real, error))
        return false;
    if (!real.table || (own && rule_names_one_table(own)) ||
        !rules_find_deciding(rules, RULE_ROUTE, &real, &route, NULL) || !route)
        return true;
    TableName beside = route_rule_target(route, &real), alone = route_rule_target(own, from);
    bool follows = own && own->table
                       ? table_name_equal(&alone, &beside)
                       : !rules->asks_for_alters && !rules_shape_table(rules, &real, from);
    g_autofree char *table = follows ? derive_name(from->table, real.table, beside.table) : NULL;
    if (table)
        table_name_set(to, beside.schema, table);
    return true;
}

bool rules_route(const Rules *rules, const TableName *from, TableName *to, GError **error)
{
    const Rule *rule = NULL;
    g_auto(TableName) beside = {0};
    if (!rules_find_deciding(rules, RULE_ROUTE, from, &rule, error) ||
        (rules->of_kind[RULE_ROUTE]->len > 0 &&
         !route_beside_real(rules, from, rule, &beside, error)))
        return false;
    TableName target = beside.schema ? beside : route_rule_target(rule, from);
    table_name_set(to, target.schema, target.table);
    return true;
}

bool rules_merge_into(const Rules *rules, const TableName *target)
{
    const GPtrArray *routes = rules->of_kind[RULE_ROUTE];
    FOR_EACH (const Rule, rule, routes)
        if ((name_pattern_is_wild(rule->schema) ||
             (rule->route.table && name_pattern_is_wild(rule->table))) &&
            g_str_equal(rule->route.schema, target->schema) &&
            (!target->table || g_strcmp0(rule->route.table, target->table) == 0))
            return true;
    return false;
}

bool rules_have_routes(const Rules *rules)
{
    return rules->of_kind[RULE_ROUTE]->len > 0;
}

bool rules_have_mappings(const Rules *rules)
{
    return rules->of_kind[RULE_MAPPING]->len > 0;
}

static bool route_for_router(const void *rules, const TableName *from, TableName *to,
                             GError **error)
{
    return rules_route(rules, from, to, error);
}

Router rules_router(const Rules *rules)
{
    return (Router){.route = route_for_router, .data = rules};
}
