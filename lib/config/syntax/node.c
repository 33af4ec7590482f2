#include "lib/config/syntax/node.h"

#include "lib/base/error.h"

static void free_node(void *data)
{
    Node *node = data;
    g_clear_pointer(&node->children, g_ptr_array_unref);
    g_clear_pointer(&node->by_key, g_hash_table_unref);
    g_free(node);
}

Document *document_new(const char *origin, size_t size, size_t max_size, GError **error)
{
    enum {
        CHUNK_SIZE = 4096
    };
    if (size > max_size) {
        error_report(error, ERROR_CONFIG, "%s: the file is larger than the limit of %zu KiB",
                     origin, max_size >> 10);
        return NULL;
    }
    Document *document = g_new0(Document, 1);
    document->origin = g_strdup(origin);
    document->warnings = strings_new();
    document->nodes = g_ptr_array_new_with_free_func(free_node);
    document->strings = g_string_chunk_new(CHUNK_SIZE);
    return document;
}

void document_free(Document *document)
{
    if (!document)
        return;
    g_free(document->origin);
    g_ptr_array_unref(document->warnings);
    g_ptr_array_unref(document->nodes);
    g_string_chunk_free(document->strings);
    g_free(document);
}

bool document_fail(const Document *document, size_t line, const char *cause, GError **error)
{
    return error_set(error, ERROR_CONFIG, "%s:%zu: %s", document->origin, line, cause);
}

static bool check_limits(Document *document, const Node *parent, unsigned line, GError **error)
{
    unsigned depth = 0;
    for (; parent; parent = parent->parent)
        depth++;
    g_autofree char *cause = NULL;
    if (depth >= DOCUMENT_MAX_DEPTH)
        cause = g_strdup_printf("nested deeper than the limit of %d levels", DOCUMENT_MAX_DEPTH);
    else if (document->nodes->len >= DOCUMENT_MAX_NODES || document->text_size > DOCUMENT_MAX_TEXT)
        cause = g_strdup_printf("the file, with aliases written out, exceeds the limit of %d "
                                "values or %d MiB",
                                DOCUMENT_MAX_NODES, DOCUMENT_MAX_TEXT >> 20);
    return !cause || document_fail(document, line, cause, error);
}

static bool attach(Node *node, GError **error)
{
    Node *parent = node->parent;
    if (!parent) {
        node->document->root = node;
        return true;
    }
    if (node->key) {
        const Node *earlier = node_find(parent, node->key);
        if (earlier)
            return node_fail(node, error, "repeats the key of line %u", earlier->line);
        if (!parent->by_key)
            parent->by_key = g_hash_table_new(g_str_hash, g_str_equal);
        g_hash_table_insert(parent->by_key, (char *)node->key, node);
    }
    if (!parent->children)
        parent->children = g_ptr_array_new();
    g_ptr_array_add(parent->children, node);
    return true;
}

Node *node_add(Document *document, Node *parent, const char *key, unsigned line, NodeKind kind,
               Slice text, GError **error)
{
    document->text_size += text.size + (key ? strlen(key) : 0);
    if (!check_limits(document, parent, line, error))
        return NULL;
    Node *node = g_new(Node, 1);
    *node = (Node){.document = document, .parent = parent, .line = line, .kind = kind, .text = ""};
    g_ptr_array_add(document->nodes, node);
    if (key)
        node->key = g_string_chunk_insert(document->strings, key);
    if (text.size > 0)
        node->text = g_string_chunk_insert_len(document->strings, (const char *)text.data,
                                               (gssize)text.size);
    if (!attach(node, error))
        return NULL;
    if (strlen(node->text) == text.size)
        return node;
    node_fail(node, error, "holds a NUL character");
    return NULL;
}

Node *node_add_copy(Node *parent, const char *key, unsigned line, const Node *original,
                    GError **error)
{
    Node *copy = node_add(parent->document, parent, key, line, original->kind,
                          slice_of_string(original->text), error);
    if (!copy)
        return NULL;
    copy->style = original->style;
    for (unsigned i = 0; i < node_count(original); i++) {
        const Node *child = node_at(original, i);
        if (!node_add_copy(copy, child->key, child->line, child, error))
            return NULL;
    }
    return copy;
}

void node_set_text(Node *node, const char *text)
{
    node->text = g_string_chunk_insert(node->document->strings, text);
    node->style = SCALAR_QUOTED;
}

unsigned node_count(const Node *node)
{
    return node && node->children ? node->children->len : 0;
}

Node *node_at(const Node *node, unsigned index)
{
    return g_ptr_array_index(node->children, index);
}

bool node_is_absent(const Node *node)
{
    return !node || (node->kind != NODE_MAP && !*node->text && node_count(node) == 0);
}

Node *node_find(const Node *map, const char *key)
{
    return map && map->by_key ? g_hash_table_lookup(map->by_key, key) : NULL;
}

Node *node_get(const Node *map, const char *key)
{
    Node *node = node_find(map, key);
    return node_is_absent(node) ? NULL : node;
}

const char *node_text(const Node *map, const char *key)
{
    const Node *node = node_get(map, key);
    return node ? node->text : NULL;
}

char *node_dup(const Node *map, const char *key)
{
    return g_strdup(node_text(map, key));
}

int64_t node_number(const Node *map, const char *key, int64_t otherwise)
{
    const Node *node = node_get(map, key);
    return node ? node->number : otherwise;
}

GPtrArray *node_strings(const Node *list)
{
    GPtrArray *strings = strings_new();
    for (unsigned i = 0; i < node_count(list); i++)
        g_ptr_array_add(strings, g_strdup(node_at(list, i)->text));
    return strings;
}

/* A slip such as "password:secret" makes the secret part of a key, so that part is left out. */
static void append_key(GString *path, const char *key)
{
    enum {
        SHOWN_CHARACTERS = 80
    };
    bool secret = g_ascii_strncasecmp(key, "pass", strlen("pass")) == 0;
    glong length = g_utf8_strlen(key, secret ? (gssize)strcspn(key, ":= \t\n") : -1);
    const char *end = g_utf8_offset_to_pointer(key, MIN(length, SHOWN_CHARACTERS));
    g_string_append_len(path, key, end - key);
    if (*end)
        g_string_append(path, "...");
}

static void append_path(GString *path, const Node *node)
{
    if (node->parent->parent)
        append_path(path, node->parent);
    if (node->key) {
        if (node->parent->parent)
            g_string_append_c(path, '.');
        append_key(path, node->key);
    } else {
        guint index = 0;
        g_ptr_array_find(node->parent->children, node, &index);
        g_string_append_printf(path, "[%u]", index);
    }
}

/* A password in braces is read as a section, whose keys must not be shown. */
static const Node *outside_password(const Node *node)
{
    for (const Node *above = node; above; above = above->parent)
        if (g_strcmp0(above->key, "password") == 0)
            node = above;
    return node;
}

G_GNUC_PRINTF(2, 0) static char *describe(const Node *node, const char *format, va_list args)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s:%u: ", node->document->origin, node->line);
    if (node->parent) {
        append_path(text, outside_password(node));
        g_string_append(text, ": ");
    }
    g_string_append_vprintf(text, format, args);
    return g_string_free(text, false);
}

bool node_fail(const Node *node, GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = describe(node, format, args);
    va_end(args);
    return error_set(error, ERROR_CONFIG, "%s", text);
}

bool node_blame(const Node *node, GError **error)
{
    g_autoptr(GError) cause = error ? g_steal_pointer(error) : NULL;
    return cause && node_fail(node, error, "%s", cause->message);
}

void node_warn(const Node *node, const char *format, ...)
{
    enum {
        MAX_WARNINGS = 200
    };
    GPtrArray *warnings = node->document->warnings;
    if (warnings->len == MAX_WARNINGS)
        g_ptr_array_add(
            warnings, g_strdup_printf("%s: further warnings are left out", node->document->origin));
    if (warnings->len > MAX_WARNINGS)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *text = describe(node, format, args);
    va_end(args);
    /* A named section is read once for each instance that uses it. */
    if (!g_ptr_array_find_with_equal_func(warnings, text, g_str_equal, NULL))
        g_ptr_array_add(warnings, g_steal_pointer(&text));
}
