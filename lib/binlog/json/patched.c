/* A server parses a document's text many times faster than it builds one member by member. So where
 * text would change only a few members, it is sent all the same, and those are put right by path.
 */
#include "lib/binlog/json/walk.h"
#include "lib/db/quote.h"

enum {
    MAX_DEPTH = 128,       /* above the server's */
    MEMBERS_PER_PATCH = 4, /* building this many costs about as much */
    FREE_PATCHES = 2,
};

typedef struct {
    bool object;
    unsigned index; /* of the current member */
    Slice key;      /* likewise; it points into the document */
} PathStep;

typedef struct {
    GString *text;
    GString *patches; /* a path and a value for each, as further arguments */
    unsigned patch_count;
    unsigned member_count;
    unsigned depth;
    PathStep levels[MAX_DEPTH];
} Patcher;

/* Servers differ in how they read other keys in a path. */
static bool is_plain_key(Slice key)
{
    for (size_t i = 0; i < key.size; i++)
        if (!g_ascii_isalnum(key.data[i]) && key.data[i] != '_' && key.data[i] != '-')
            return false;
    return key.size > 0;
}

static bool append_path(const Patcher *patcher)
{
    GString *sql = g_string_append(patcher->patches, ",'$");
    for (const PathStep *level = patcher->levels; level < patcher->levels + patcher->depth;
         level++) {
        if (!level->object)
            g_string_append_printf(sql, "[%u]", level->index);
        else if (is_plain_key(level->key))
            g_string_append_printf(sql, ".\"%.*s\"", (int)level->key.size, level->key.data);
        else
            return false;
    }
    g_string_append(sql, "',");
    return true;
}

static bool patch(Patcher *patcher, const JsonToken *token, GError **error)
{
    g_string_append_c(patcher->text, '0');
    return patcher->depth > 0 &&
           ++patcher->patch_count <= FREE_PATCHES + patcher->member_count / MEMBERS_PER_PATCH &&
           append_path(patcher) && json_build_token(patcher->patches, token, error);
}

static bool visit(void *context, const JsonToken *token, GError **error)
{
    Patcher *patcher = context;
    switch (token->kind) {
    case JSON_TOKEN_OBJECT:
    case JSON_TOKEN_ARRAY:
        if (patcher->depth == MAX_DEPTH)
            return false;
        patcher->levels[patcher->depth++] = (PathStep){.object = token->kind == JSON_TOKEN_OBJECT};
        break;
    case JSON_TOKEN_OBJECT_END:
    case JSON_TOKEN_ARRAY_END:
        patcher->depth--;
        break;
    case JSON_TOKEN_COMMA:
        patcher->levels[patcher->depth - 1].index++;
        break;
    case JSON_TOKEN_KEY:
        patcher->levels[patcher->depth - 1].key = token->value;
        break;
    default:
        patcher->member_count++;
        if (!json_survives_as_text(token))
            return patch(patcher, token, error);
    }
    return json_print_token(patcher->text, token, error);
}

bool json_append_patched(GString *sql, Slice document)
{
    g_autoptr(GString) text = g_string_sized_new(document.size);
    g_autoptr(GString) patches = g_string_new(NULL);
    Patcher patcher = {.text = text, .patches = patches};
    if (!json_walk(document, visit, &patcher, NULL))
        return false;
    g_string_append(sql, patches->len ? "JSON_REPLACE(" : "CAST(");
    quote_bytes(sql, slice_of(text->str, text->len));
    g_string_append_len(sql, patches->str, (gssize)patches->len);
    g_string_append(sql, patches->len ? ")" : " AS JSON)");
    return true;
}
