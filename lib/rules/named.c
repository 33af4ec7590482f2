#include "lib/rules/named.h"

#include "lib/rules/rule.h"

static bool has_wild_schema(const GPtrArray *list)
{
    for (guint i = 0; i < list->len; i++)
        if (name_pattern_is_wild(((const Rule *)list->pdata[i])->schema))
            return true;
    return list->len == 0;
}

static void add_once(GPtrArray *texts, char *text)
{
    if (g_ptr_array_find_with_equal_func(texts, text, g_str_equal, NULL))
        g_free(text);
    else
        g_ptr_array_add(texts, text);
}

/* A table must pass both lists, so either of them is a bound. */
void rules_name_schemas(const Rules *rules, GPtrArray *names, GPtrArray *prefixes)
{
    const GPtrArray *list = rules->of_kind[RULE_DO_SCHEMA];
    if (list->len == 0 ||
        (has_wild_schema(list) && !has_wild_schema(rules->of_kind[RULE_DO_TABLE])))
        list = rules->of_kind[RULE_DO_TABLE];
    if (list->len == 0)
        add_once(prefixes, g_strdup(""));
    for (guint i = 0; i < list->len; i++) {
        const NamePattern *pattern = ((const Rule *)list->pdata[i])->schema;
        const char *text = name_pattern_text(pattern);
        if (name_pattern_is_wild(pattern))
            add_once(prefixes, g_strndup(text, *text == '~' ? 0 : strcspn(text, "*?[")));
        else
            add_once(names, g_strdup(text));
    }
}

bool rules_name_tables(const Rules *rules, const char *schema, GPtrArray *names, bool *any,
                       GError **error)
{
    bool allow_list = rules->of_kind[RULE_DO_TABLE]->len > 0;
    const GPtrArray *list = rules->of_kind[allow_list ? RULE_DO_TABLE : RULE_IGNORE_TABLE];
    *any = !allow_list;
    FOR_EACH (const Rule, rule, list) {
        const char *table = name_pattern_text(rule->table);
        bool matched = false, wild = !rule->table || name_pattern_is_wild(rule->table);
        if (!name_pattern_match(rule->schema, schema, rules->case_sensitive, &matched, error))
            return false;
        if (matched && allow_list && !wild)
            add_once(names, g_strdup(table));
        else if (matched && (allow_list || (wild && g_str_equal(table, "*"))))
            *any = allow_list;
    }
    return true;
}
