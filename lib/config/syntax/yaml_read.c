/* libyaml's events to a tree. Aliases and merge keys are written out, within the tree's limits. */
#include <yaml.h>

#include "lib/base/error.h"
#include "lib/config/syntax/node.h"
#include "lib/config/syntax/syntax.h"

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    Slice text;
    Document *document;
    GHashTable *anchors; /* name to Node, once that is complete */
} YamlReader;

static const char MERGE_KEY[] = "<<";

static bool read_value(YamlReader *reader, Node *parent, const char *key, unsigned line,
                       GError **error);

static unsigned event_line(const YamlReader *reader)
{
    return (unsigned)reader->event.start_mark.line + 1;
}

static bool fail_here(const YamlReader *reader, const char *cause, GError **error)
{
    return document_fail(reader->document, event_line(reader), cause, error);
}

/* libyaml's messages are fixed texts, so they cannot hold a password. */
static bool report_syntax(const YamlReader *reader, GError **error)
{
    const yaml_parser_t *parser = &reader->parser;
    size_t line = parser->problem_mark.line + 1;
    g_autoptr(GString) cause = g_string_new("invalid YAML: ");
    g_string_append(cause, parser->problem ? parser->problem : "out of memory");
    if (parser->error == YAML_READER_ERROR) {
        line = syntax_line_at(reader->text, parser->problem_offset);
        g_string_append(cause, "; the file must be text in UTF-8");
    } else if (parser->context) {
        g_string_append_printf(cause, " %s from line %zu", parser->context,
                               parser->context_mark.line + 1);
    }
    syntax_note_tab(cause, reader->text);
    syntax_note_pasted(cause, reader->text);
    document_fail(reader->document, line, cause->str, error);
    return error_set_hint(error, "indent with spaces, and put values with special characters in "
                                 "single quotes");
}

static bool advance(YamlReader *reader, GError **error)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) || report_syntax(reader, error);
}

static bool is_null(const yaml_event_t *event)
{
    static const char *const SPELLINGS[] = {"", "~", "null", "Null", "NULL", NULL};
    if (event->type != YAML_SCALAR_EVENT)
        return false;
    if (event->data.scalar.tag)
        return g_str_equal(event->data.scalar.tag, YAML_NULL_TAG);
    return event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           g_strv_contains(SPELLINGS, (const char *)event->data.scalar.value);
}

/* Any other tag would be dropped, and with it the start of a value such as !secret. */
static bool is_known_tag(const yaml_char_t *tag)
{
    static const char *const TAGS[] = {YAML_NULL_TAG,  YAML_BOOL_TAG, YAML_STR_TAG, YAML_INT_TAG,
                                       YAML_FLOAT_TAG, YAML_SEQ_TAG,  YAML_MAP_TAG, NULL};
    return !tag || g_strv_contains(TAGS, (const char *)tag);
}

static bool merge_from(Node *map, const Node *other, GError **error)
{
    if (other->kind != NODE_MAP)
        return node_fail(other, error, "only sections can be merged");
    for (unsigned i = 0; i < node_count(other); i++) {
        const Node *entry = node_at(other, i);
        if (!node_find(map, entry->key) &&
            !node_add_copy(map, entry->key, entry->line, entry, error))
            return false;
    }
    return true;
}

/* The map's own keys win, wherever they stand, and then the earlier of the merged sections. */
static bool resolve_merge(Node *map, GError **error)
{
    Node *merged = node_find(map, MERGE_KEY);
    if (!merged)
        return true;
    bool several = merged->kind == NODE_LIST;
    for (unsigned i = 0; i < (several ? node_count(merged) : 1); i++)
        if (!merge_from(map, several ? node_at(merged, i) : merged, error))
            return false;
    g_hash_table_remove(map->by_key, MERGE_KEY);
    g_ptr_array_remove(map->children, merged);
    return true;
}

static bool read_entry(YamlReader *reader, Node *map, GError **error)
{
    const yaml_event_t *event = &reader->event;
    if (event->type != YAML_SCALAR_EVENT ||
        strlen((const char *)event->data.scalar.value) != event->data.scalar.length)
        return fail_here(reader, "a key must be plain text", error);
    g_autofree char *key = g_strdup((const char *)event->data.scalar.value);
    unsigned line = event_line(reader);
    return advance(reader, error) && read_value(reader, map, key, line, error);
}

static bool read_children(YamlReader *reader, Node *node, GError **error)
{
    while (advance(reader, error)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return resolve_merge(node, error);
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (node->kind == NODE_MAP ? !read_entry(reader, node, error)
                                   : !read_value(reader, node, NULL, event_line(reader), error))
            return false;
    }
    return false;
}

static bool read_alias(YamlReader *reader, Node *parent, const char *key, unsigned line,
                       GError **error)
{
    const Node *original = g_hash_table_lookup(reader->anchors, reader->event.data.alias.anchor);
    if (original)
        return node_add_copy(parent, key, line, original, error) != NULL;
    const Node *node = node_add(reader->document, parent, key, line, NODE_NULL, (Slice){0}, error);
    return node && node_fail(node, error,
                             "is an alias with no complete anchor before it; put a value that "
                             "starts with * in quotes");
}

/* What the event that starts a value says of it. */
typedef struct {
    NodeKind kind;
    const yaml_char_t *anchor;
    const yaml_char_t *tag;
    Slice text;
    bool plain;
} ValueStart;

static ValueStart opening_of(const yaml_event_t *event)
{
    if (event->type == YAML_MAPPING_START_EVENT)
        return (ValueStart){NODE_MAP, event->data.mapping_start.anchor,
                            .tag = event->data.mapping_start.tag};
    if (event->type == YAML_SEQUENCE_START_EVENT)
        return (ValueStart){NODE_LIST, event->data.sequence_start.anchor,
                            .tag = event->data.sequence_start.tag};
    if (is_null(event))
        return (ValueStart){NODE_NULL, .anchor = event->data.scalar.anchor};
    return (ValueStart){NODE_SCALAR, event->data.scalar.anchor, event->data.scalar.tag,
                        slice_of(event->data.scalar.value, event->data.scalar.length),
                        event->data.scalar.plain_implicit};
}

static bool read_value(YamlReader *reader, Node *parent, const char *key, unsigned line,
                       GError **error)
{
    if (reader->event.type == YAML_ALIAS_EVENT)
        return read_alias(reader, parent, key, line, error);

    ValueStart opening = opening_of(&reader->event);
    Node *node = node_add(reader->document, parent, key, line, opening.kind, opening.text, error);
    if (!node)
        return false;
    if (!is_known_tag(opening.tag))
        return node_fail(node, error, "has a YAML tag; put a value that starts with ! in quotes");
    /* Text pasted from a web page: [a, b] would name a schema that is not b. */
    if (opening.plain && (g_str_has_prefix(node->text, NO_BREAK_SPACE) ||
                          g_str_has_suffix(node->text, NO_BREAK_SPACE)))
        return node_fail(node, error, "has a no-break space at one end; remove it, or use quotes");
    node->style = opening.plain ? SCALAR_PLAIN : SCALAR_QUOTED;
    node->anchored = opening.anchor != NULL;

    g_autofree char *anchor = g_strdup((const char *)opening.anchor);
    if ((node->kind == NODE_MAP || node->kind == NODE_LIST) && !read_children(reader, node, error))
        return false;
    if (anchor)
        g_hash_table_replace(reader->anchors, g_steal_pointer(&anchor), node);
    return true;
}

/* Empty documents, as a stray --- makes, are passed over. */
static bool read_stream(YamlReader *reader, GError **error)
{
    while (advance(reader, error)) {
        yaml_event_type_t type = reader->event.type;
        if (type == YAML_STREAM_END_EVENT)
            return reader->document->root ||
                   document_fail(reader->document, 1, "the file is empty", error);
        if (type == YAML_STREAM_START_EVENT || type == YAML_DOCUMENT_START_EVENT ||
            type == YAML_DOCUMENT_END_EVENT || is_null(&reader->event))
            continue;
        if (reader->document->root)
            return fail_here(reader, "a second YAML document; give it a file of its own", error);
        if (!read_value(reader, NULL, NULL, event_line(reader), error))
            return false;
    }
    return false;
}

Document *document_read_yaml(Slice text, const char *origin, GError **error)
{
    g_autoptr(Document) document = document_new(origin, text.size, YAML_MAX_SIZE, error);
    if (!document)
        return NULL;
    g_autoptr(GHashTable) anchors = string_map_new(NULL);
    YamlReader reader = {.text = text, .document = document, .anchors = anchors};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, text.size ? text.data : (const uint8_t *)"",
                                 text.size);
    bool ok = read_stream(&reader, error);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return ok ? g_steal_pointer(&document) : NULL;
}
