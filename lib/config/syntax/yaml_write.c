#include <yaml.h>

#include "lib/config/syntax/node.h"

static int append_output(void *text, unsigned char *bytes, size_t size)
{
    g_string_append_len(text, (const char *)bytes, (gssize)size);
    return 1;
}

static int add_scalar(yaml_document_t *yaml, const char *text, bool quoted)
{
    return yaml_document_add_scalar(yaml, NULL, (const yaml_char_t *)text, -1,
                                    quoted ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                           : YAML_PLAIN_SCALAR_STYLE);
}

/* Returns the new node's ID, or 0. */
static int add_tree(yaml_document_t *yaml, const Node *node)
{
    if (node->kind == NODE_NULL)
        return add_scalar(yaml, "null", false);
    if (node->kind == NODE_SCALAR)
        return add_scalar(yaml, node->text, node->style == SCALAR_QUOTED);

    int id = node->kind == NODE_MAP
                 ? yaml_document_add_mapping(yaml, NULL, YAML_BLOCK_MAPPING_STYLE)
                 : yaml_document_add_sequence(yaml, NULL, YAML_BLOCK_SEQUENCE_STYLE);
    for (unsigned i = 0; id && i < node_count(node); i++) {
        const Node *child = node_at(node, i);
        int key = child->key ? add_scalar(yaml, child->key, false) : 0;
        int value = add_tree(yaml, child);
        if (!value || (child->key && !key) ||
            !(key ? yaml_document_append_mapping_pair(yaml, id, key, value)
                  : yaml_document_append_sequence_item(yaml, id, value)))
            return 0;
    }
    return id;
}

char *node_format_yaml(const Node *root, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    yaml_emitter_t emitter;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, append_output, text);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);

    yaml_document_t yaml = {0};
    bool ok =
        yaml_document_initialize(&yaml, NULL, NULL, NULL, true, true) && add_tree(&yaml, root);
    if (ok)
        ok = yaml_emitter_dump(&emitter, &yaml); /* which consumes the document */
    else
        yaml_document_delete(&yaml);
    yaml_emitter_delete(&emitter);
    if (ok)
        return g_string_free(g_steal_pointer(&text), false);
    node_fail(root, error, "cannot be written as YAML");
    return NULL;
}
