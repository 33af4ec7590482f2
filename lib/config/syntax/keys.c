#include "lib/config/syntax/keys.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "lib/config/syntax/scalar.h"

static bool check_section(Node *section, const Key *const *tables, GError **error);

/* NULL past the last. */
static const Key *key_at(const Key *const *tables, size_t index)
{
    for (; *tables; tables++)
        for (const Key *key = *tables; key->name; key++)
            if (index-- == 0)
                return key;
    return NULL;
}

const Key *keys_find(const Key *const *tables, const char *name)
{
    const Key *key = NULL;
    for (size_t i = 0; (key = key_at(tables, i)); i++)
        if (g_str_equal(key->name, name))
            return key;
    return NULL;
}

/* The section directly below that has this key, for one that lost its indentation. */
static const Key *find_home(const Key *const *tables, const char *name)
{
    const Key *key = NULL;
    for (size_t i = 0; (key = key_at(tables, i)); i++)
        if (keys_find(KEY_TABLES(key->keys), name))
            return key;
    return NULL;
}

static bool report_unknown(const Node *node, const Key *const *tables, GError **error)
{
    Nearest nearest = {.typo = node->key};
    g_autoptr(GString) names = g_string_new(NULL);
    const Key *key = NULL;
    for (size_t i = 0; (key = key_at(tables, i)); i++) {
        nearest_offer(&nearest, key->name);
        g_string_append_printf(names, "%s%s", i ? ", " : "", key->name);
    }
    const Key *home = find_home(tables, node->key);
    g_autofree char *suggestion =
        home && (!nearest.word || nearest.distance > 1)
            ? g_strdup_printf("; does it belong under \"%s\"?", home->name)
            : nearest_suggestion(&nearest);

    /* In {password: a,b} the rest of the password is a key without a value. */
    if (node->kind == NODE_NULL && node_find(node->parent, "password"))
        node_fail(node->parent, error,
                  "has an unknown key without a value in line %u; put a password with special "
                  "characters in quotes",
                  node->line);
    else
        node_fail(node, error, "unknown key%s", suggestion);
    return error_set_hint(error, "the keys here are %s", names->str);
}

bool keys_check_choice(Node *node, const char *const *choices, GError **error)
{
    for (size_t i = 0; choices[i]; i++) {
        if (g_ascii_strcasecmp(node->text, choices[i]) == 0) {
            node->number = (int64_t)i;
            return true;
        }
    }
    Nearest nearest = {.typo = node->text};
    for (size_t i = 0; choices[i]; i++)
        nearest_offer(&nearest, choices[i]);
    g_autofree char *suggestion = nearest_suggestion(&nearest);
    g_autofree char *all = g_strjoinv(", ", (char **)choices);
    enum {
        SHORT_LIST = 80
    };
    if (strlen(all) <= SHORT_LIST)
        return node_fail(node, error, "must be one of %s%s", all, suggestion);
    node_fail(node, error, "is not a known name%s", suggestion);
    return error_set_hint(error, "the names are %s", all);
}

static bool check_number(Node *node, const Key *key, GError **error)
{
    int64_t max = key->max ? key->max : INT64_MAX;
    if (scalar_read_number(node->text, &node->number) && node->number <= max)
        return true;
    g_autofree char *range = key->max ? g_strdup_printf("from 0 to %" PRId64, max) : NULL;
    return node_fail(node, error, "must be a whole number %s%s", range ? range : "of 0 or more",
                     node->text[0] == '0' ? ", without leading zeros" : "");
}

static bool check_value(Node *node, const Key *key, GError **error)
{
    if (key->type != KEY_SECTION && key->type != KEY_ANYTHING && node->kind != NODE_SCALAR)
        return node_fail(node, error,
                         node->kind == NODE_NULL ? "is empty"
                                                 : "must be one value, not a list or a section");
    switch (key->type) {
    case KEY_TEXT:
    case KEY_ANYTHING:
        return true;
    case KEY_PASSWORD:
        return node->style != SCALAR_RESPELT || node_fail(node, error, "must be in quotes");
    case KEY_BOOL:
        return scalar_read_bool(node->text, &node->number) ||
               node_fail(node, error, "must be true or false");
    case KEY_NUMBER:
        return check_number(node, key, error);
    case KEY_DURATION:
        return scalar_read_duration(node->text, &node->number) ||
               node_fail(node, error, "must be a duration with a unit, such as 200ms or 1m30s");
    case KEY_CHOICE:
        return keys_check_choice(node, key->choices, error);
    case KEY_SECTION:
        return check_section(node, KEY_TABLES(key->keys), error);
    }
    return false;
}

static bool check_shape(Node *node, const Key *key, GError **error)
{
    if (key->shape == SHAPE_ONE)
        return check_value(node, key, error);
    if (key->shape == SHAPE_LIST && node->kind != NODE_LIST)
        return node_fail(node, error, "must be a list");
    if (key->shape == SHAPE_NAMED && node->kind != NODE_MAP)
        return node_fail(node, error, "must be a section of entries, each under a name");
    for (unsigned i = 0; i < node_count(node); i++)
        if (!check_value(node_at(node, i), key, error))
            return false;
    return true;
}

/* Whether a checked value asks for anything. */
static bool is_set(const Node *node, const Key *key)
{
    if (node->kind != NODE_SCALAR)
        return node_count(node) > 0;
    return node->number != 0 || key->type == KEY_TEXT || key->type == KEY_ANYTHING;
}

static bool check_entry(Node *node, const Key *key, GError **error)
{
    if (key->type == KEY_PASSWORD && node->kind == NODE_NULL && node->anchored)
        return node_fail(node, error, "is read as a YAML anchor; put it in quotes");
    if (key->type == KEY_PASSWORD && node->kind == NODE_LIST)
        return node_fail(node, error, "is read as a list; put it in quotes");
    if (node_is_absent(node))
        return true;
    if (!check_shape(node, key, error))
        return false;
    if (key->refused && is_set(node, key))
        return node_fail(node, error, "not supported: %s", key->refused);
    if (key->no_effect && (key->warn_always || is_set(node, key)))
        node_warn(node, "no effect: %s", key->no_effect);
    return true;
}

static bool check_section(Node *section, const Key *const *tables, GError **error)
{
    if (section->kind != NODE_MAP && section->kind != NODE_NULL)
        return node_fail(section, error, "must be a section of keys and values");
    for (unsigned i = 0; i < node_count(section); i++) {
        Node *node = node_at(section, i);
        const Key *key = keys_find(tables, node->key);
        if (key ? !check_entry(node, key, error) : !report_unknown(node, tables, error))
            return false;
    }
    const Key *key = NULL;
    for (size_t i = 0; (key = key_at(tables, i)); i++) {
        if (!key->required || node_get(section, key->name))
            continue;
        const Node *empty = node_find(section, key->name);
        return empty ? node_fail(empty, error, "must not be empty")
                     : node_fail(section, error, "%s: is missing", key->name);
    }
    return true;
}

bool keys_check(Document *document, const Key *const *tables, GError **error)
{
    return check_section(document->root, tables, error);
}
