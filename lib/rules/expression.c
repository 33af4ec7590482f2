#include "lib/rules/expression.h"

#include "lib/rules/rule.h"

GArray *rules_row_conditions(const Rules *rules, const TableName *table, FilterRowEvent event,
                             GError **error)
{
    g_autoptr(GArray) conditions = ARRAY_OF(RowCondition);
    const GPtrArray *candidates = rules->of_kind[RULE_EXPRESSION];
    FOR_EACH (const Rule, rule, candidates) {
        bool matched = false;
        if (rule->expression.event == event && !rule_matches(rules, rule, table, &matched, error))
            return NULL;
        if (matched) {
            RowCondition condition = {rule->name, rule->expression.before, rule->expression.after};
            g_array_append_val(conditions, condition);
        }
    }
    return g_steal_pointer(&conditions);
}

bool rules_have_filters(const Rules *rules)
{
    return rules->of_kind[RULE_FILTER]->len + rules->of_kind[RULE_EXPRESSION]->len > 0;
}

bool rules_filter_rows(const Rules *rules, const TableName *table)
{
    for (FilterRowEvent event = FILTER_INSERT; event <= FILTER_DELETE; event++) {
        bool kept = true;
        g_autoptr(GArray) conditions = rules_row_conditions(rules, table, event, NULL);
        if ((rules_keep_rows(rules, table, event, &kept, NULL) && !kept) ||
            (conditions && conditions->len > 0))
            return true;
    }
    return false;
}
