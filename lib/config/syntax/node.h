/* A file as a tree in JSON's shape, with line numbers. Private to lib/config. Scalars stay text
 * until keys.h gives them a type, so a password such as 012345 survives. A Document owns its nodes
 * and their strings; one thread uses it at a time. */
#pragma once
#include <glib.h>

#include "lib/base/bytes.h"

enum {
    DOCUMENT_MAX_DEPTH = 32,
    DOCUMENT_MAX_NODES = 250 * 1000, /* this and the next count what aliases stand for */
    DOCUMENT_MAX_TEXT = 8 << 20,
    YAML_MAX_SIZE = 2 << 20,
    TOML_MAX_SIZE = 256 << 10,
};

typedef enum {
    NODE_NULL,
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAP,
} NodeKind;

typedef enum {
    SCALAR_QUOTED,
    SCALAR_PLAIN,
    SCALAR_RESPELT, /* TOML's numbers and booleans, whose own spelling is lost */
} ScalarStyle;

typedef struct Node Node;

typedef struct {
    char *origin;
    Node *root;
    GPtrArray *warnings; /* strings */
    GPtrArray *nodes;
    GStringChunk *strings;
    size_t text_size;
} Document;

struct Node {
    Document *document;
    Node *parent;
    const char *key; /* NULL unless the parent is a map */
    unsigned line;   /* the key's, if there is one */
    NodeKind kind;
    ScalarStyle style;
    bool anchored;
    const char *text; /* empty unless it is a scalar */
    int64_t number;   /* set by keys_check: a number, 0 or 1, milliseconds or a choice's index */
    GPtrArray *children;
    GHashTable *by_key;
};

/* Both fail with ERROR_CONFIG, and never quote the file. */
Document *document_read_yaml(Slice text, const char *origin, GError **error);
Document *document_read_toml(Slice text, const char *origin, GError **error);
/* A tree as YAML, without the comments and anchors that it was read with. */
char *node_format_yaml(const Node *root, GError **error);

/* Refuses text longer than max_size. */
Document *document_new(const char *origin, size_t size, size_t max_size, GError **error);
void document_free(Document *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, document_free)
/* Reports "ORIGIN:LINE: cause" and returns false. */
bool document_fail(const Document *document, size_t line, const char *cause, GError **error);

/* Appends a node to parent, or makes the root if that is NULL. Fails on a repeated key, a NUL
 * byte or a limit. */
Node *node_add(Document *document, Node *parent, const char *key, unsigned line, NodeKind kind,
               Slice text, GError **error);
/* node_add for a deep copy of original, which may be in another document. */
Node *node_add_copy(Node *parent, const char *key, unsigned line, const Node *original,
                    GError **error);
void node_set_text(Node *node, const char *text);

/* Readers take a NULL node as an empty one. A key whose value is null, "" or [] is absent. */
unsigned node_count(const Node *node);
Node *node_at(const Node *node, unsigned index);
bool node_is_absent(const Node *node);
/* Finds a key even if its value is empty. */
Node *node_find(const Node *map, const char *key);
Node *node_get(const Node *map, const char *key);
const char *node_text(const Node *map, const char *key);
char *node_dup(const Node *map, const char *key);
int64_t node_number(const Node *map, const char *key, int64_t otherwise);
/* A list's texts, copied. */
GPtrArray *node_strings(const Node *list);

/* Reports "ORIGIN:LINE: KEY: cause" and returns false. */
bool node_fail(const Node *node, GError **error, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Puts an error from another module into that form. Returns false. */
bool node_blame(const Node *node, GError **error);
void node_warn(const Node *node, const char *format, ...) G_GNUC_PRINTF(2, 3);
