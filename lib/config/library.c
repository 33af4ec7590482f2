#include "lib/config/library.h"

#include "lib/config/syntax/scalar.h"

/* A reference multiplies an entry as an alias does, so it has a limit too. */
enum {
    MAX_REFERENCED_SIZE = 64 << 20
};

struct Library {
    const Node *root;
    GHashTable *rules_of; /* an entry's Node, or the root, to an array of Rule */
    GHashTable *used;     /* Node */
    size_t referenced_size;
};

/* The top-level sections of named entries, and the instance's key that names them. */
static const struct {
    const char *section;
    const char *reference;
    RuleReader *read;
} SECTIONS[] = {
    {"routes", "route-rules", route_read},
    {"filters", "filter-rules", filter_read},
    {"column-mappings", "column-mapping-rules", mapping_read},
    {"expression-filter", "expression-filters", expression_read},
    {"block-allow-list", .read = table_list_read},
    {"black-white-list", .read = table_list_read},
    {.section = "mydumpers"},
    {.section = "loaders"},
    {.section = "syncers"},
    {.section = "validators"},
};

static bool compile(Library *library, const Node *entry, RuleReader *read, GError **error)
{
    GPtrArray *rules = rule_array_new();
    g_hash_table_insert(library->rules_of, (Node *)entry, rules);
    return read(entry, rules, error);
}

Library *library_read(const Node *root, GError **error)
{
    g_autoptr(Library) library = g_new0(Library, 1);
    library->root = root;
    library->rules_of = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    library->used = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++) {
        const Node *section = node_get(root, SECTIONS[i].section);
        for (unsigned j = 0; SECTIONS[i].read && j < node_count(section); j++)
            if (!compile(library, node_at(section, j), SECTIONS[i].read, error))
                return NULL;
    }
    return compile(library, root, online_ddl_read, error) ? g_steal_pointer(&library) : NULL;
}

void library_free(Library *library)
{
    g_hash_table_unref(library->rules_of);
    g_hash_table_unref(library->used);
    g_free(library);
}

static size_t written_size(const Node *node)
{
    size_t size = strlen(node->text) + (node->key ? strlen(node->key) : 0) + strlen(": \n");
    for (unsigned i = 0; i < node_count(node); i++)
        size += written_size(node_at(node, i));
    return size;
}

static bool use_entry(Library *library, const Node *entry, const Node *user, GError **error)
{
    g_hash_table_add(library->used, (Node *)entry);
    library->referenced_size += written_size(entry);
    return library->referenced_size <= MAX_REFERENCED_SIZE ||
           node_fail(user, error, "the entries that instances name exceed the limit of %d MiB",
                     MAX_REFERENCED_SIZE >> 20);
}

static const Node *resolve(Library *library, const Node *reference, const char *section_name,
                           GError **error)
{
    const Node *section = node_get(library->root, section_name);
    Node *entry = node_find(section, reference->text);
    if (entry)
        return use_entry(library, entry, reference, error) ? entry : NULL;
    Nearest nearest = {.typo = reference->text};
    for (unsigned i = 0; i < node_count(section); i++)
        nearest_offer(&nearest, node_at(section, i)->key);
    g_autofree char *suggestion = nearest_suggestion(&nearest);
    node_fail(reference, error, "%s has no entry \"%s\"%s", section_name, reference->text,
              suggestion);
    return NULL;
}

static void add_rules_of(const Library *library, const Node *entry, Rules *rules)
{
    const GPtrArray *compiled = g_hash_table_lookup(library->rules_of, entry);
    for (guint i = 0; i < compiled->len; i++)
        rules_add(rules, g_ptr_array_index(compiled, i));
}

char *selector_key(const Rules *rules, const Rule *rule)
{
    const char *schema = name_pattern_text(rule->schema);
    const char *table = name_pattern_text(rule->table);
    g_autofree char *key = g_strdup_printf("%zu:%s%s", strlen(schema), schema, table);
    /* \d and \D differ even where case is ignored. */
    bool keep_case = rules->case_sensitive || strchr(key, '\\');
    return keep_case ? g_steal_pointer(&key) : g_ascii_strdown(key, -1);
}

/* Two routes or mappings with the same patterns would stop the task at the first table they match.
 */
static bool check_distinct(const Node *references, const Rules *rules, RuleKind kind,
                           GError **error)
{
    g_autoptr(GHashTable) seen = string_map_new(NULL);
    const GPtrArray *list = rules->of_kind[kind];
    for (guint i = 0; i < list->len; i++) {
        Rule *rule = g_ptr_array_index(list, i);
        g_autofree char *key = selector_key(rules, rule);
        const Rule *earlier = g_hash_table_lookup(seen, key);
        if (earlier)
            return node_fail(node_at(references, i), error,
                             "\"%s\" has the same patterns as \"%s\"", rule->name, earlier->name);
        g_hash_table_insert(seen, g_steal_pointer(&key), rule);
    }
    return true;
}

/* Either key of an instance may name an entry of either section; the newer names come first. */
static bool add_table_list(Library *library, const Node *instance, Rules *rules, GError **error)
{
    const Node *newer = node_get(instance, "block-allow-list");
    const Node *older = node_get(instance, "black-white-list");
    if (!newer && !older)
        return true;
    if (newer && older && !g_str_equal(newer->text, older->text))
        node_warn(older, "no effect: block-allow-list is given");
    const Node *reference = newer ? newer : older;
    const Node *new_lists = node_get(library->root, "block-allow-list");
    const Node *old_lists = node_get(library->root, "black-white-list");
    bool in_old = !node_find(new_lists, reference->text) &&
                  (node_find(old_lists, reference->text) || (old_lists && !new_lists));
    const Node *entry =
        resolve(library, reference, in_old ? "black-white-list" : "block-allow-list", error);
    if (entry)
        add_rules_of(library, entry, rules);
    return entry != NULL;
}

bool library_add_rules(Library *library, const Node *instance, Rules *rules, GError **error)
{
    for (size_t i = 0; SECTIONS[i].reference; i++) {
        const Node *references = node_get(instance, SECTIONS[i].reference);
        for (unsigned j = 0; j < node_count(references); j++) {
            const Node *entry =
                resolve(library, node_at(references, j), SECTIONS[i].section, error);
            if (!entry)
                return false;
            add_rules_of(library, entry, rules);
        }
    }
    add_rules_of(library, library->root, rules);
    return add_table_list(library, instance, rules, error) &&
           check_distinct(node_get(instance, "route-rules"), rules, RULE_ROUTE, error) &&
           check_distinct(node_get(instance, "column-mapping-rules"), rules, RULE_MAPPING, error);
}

bool library_find_unit(Library *library, const Node *instance, const char *unit,
                       const Node **section, GError **error)
{
    g_autofree char *reference_key = g_strconcat(unit, "-config-name", NULL);
    g_autofree char *section_name = g_strconcat(unit, "s", NULL);
    const Node *reference = node_get(instance, reference_key);
    *section = node_get(instance, unit);
    if (!reference)
        return true;
    if (*section)
        return node_fail(*section, error, "cannot be given together with %s", reference_key);
    *section = resolve(library, reference, section_name, error);
    return *section != NULL;
}

void library_warn_unused(const Library *library)
{
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++) {
        const Node *section = node_get(library->root, SECTIONS[i].section);
        for (unsigned j = 0; j < node_count(section); j++)
            if (!g_hash_table_contains(library->used, node_at(section, j)))
                node_warn(node_at(section, j), "no effect: no entry of mysql-instances uses it");
    }
}
