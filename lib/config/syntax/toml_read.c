#include "lib/config/syntax/node.h"
#include "lib/config/syntax/syntax.h"
#include "lib/config/syntax/toml_walk.h"

typedef struct {
    Document *document;
    Slice text;
    GError **error;
} TomlBuilder;

static void *add_value(void *data, void *parent, const TomlValue *value)
{
    static const NodeKind KINDS[] = {
        [TOML_VALUE_TABLE] = NODE_MAP,
        [TOML_VALUE_ARRAY] = NODE_LIST,
        [TOML_VALUE_STRING] = NODE_SCALAR,
        [TOML_VALUE_OTHER] = NODE_SCALAR,
    };
    const TomlBuilder *builder = data;
    Node *node = node_add(builder->document, parent, value->key, MAX(value->line, 1),
                          KINDS[value->kind], slice_of(value->text, value->size), builder->error);
    if (node && value->kind == TOML_VALUE_OTHER)
        node->style = SCALAR_RESPELT;
    return node;
}

static bool report(void *data, unsigned line, const char *cause)
{
    const TomlBuilder *builder = data;
    g_autoptr(GString) explained = g_string_new(cause);
    syntax_note_pasted(explained, builder->text);
    return document_fail(builder->document, line, explained->str, builder->error);
}

Document *document_read_toml(Slice text, const char *origin, GError **error)
{
    g_autoptr(Document) document = document_new(origin, text.size, TOML_MAX_SIZE, error);
    TomlBuilder builder = {document, text, error};
    if (!document || !toml_walk(text.size ? (const char *)text.data : "", text.size,
                                &(TomlSink){add_value, report, &builder}))
        return NULL;
    return g_steal_pointer(&document);
}
