#include "checker/row/json_hash.h"

#include "checker/row/value.h"

enum {
    MAX_DEPTH = 512,
};

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
    Arena *arena;
} JsonParser;

typedef struct {
    XXH128_hash_t key;
    XXH128_hash_t value;
} JsonMember;

static bool accept(JsonParser *parser, char c)
{
    while (parser->at < parser->end && *parser->at && strchr(" \t\r\n", *parser->at))
        parser->at++;
    bool found = parser->at < parser->end && *parser->at == (uint8_t)c;
    parser->at += found;
    return found;
}

static bool read_code_unit(JsonParser *parser, gunichar *unit)
{
    *unit = 0;
    for (int i = 0; i < 4; i++) {
        if (parser->at == parser->end || !g_ascii_isxdigit(*parser->at))
            return false;
        *unit = *unit * 16 + (gunichar)g_ascii_xdigit_value((char)*parser->at++);
    }
    return true;
}

/* What follows a backslash. */
static bool read_escape(JsonParser *parser, GString *text)
{
    static const char LETTERS[] = "btnfr\"\\/";
    static const char MEANINGS[] = "\b\t\n\f\r\"\\/";
    if (parser->at == parser->end)
        return false;
    const char *letter = memchr(LETTERS, *parser->at, sizeof LETTERS - 1);
    gunichar unit = 0, low = 0;
    if (*parser->at++ != 'u') {
        if (letter)
            g_string_append_c(text, MEANINGS[letter - LETTERS]);
        return letter != NULL;
    }
    if (!read_code_unit(parser, &unit))
        return false;
    if ((unit & 0xfc00) == 0xd800) {
        if (parser->end - parser->at < 2 || memcmp(parser->at, "\\u", 2) != 0)
            return false;
        parser->at += 2;
        if (!read_code_unit(parser, &low) || (low & 0xfc00) != 0xdc00)
            return false;
        unit = 0x10000 + ((unit & 0x3ff) << 10) + (low & 0x3ff);
    }
    g_string_append_unichar(text, unit);
    return true;
}

/* What follows the opening quote. */
static bool hash_string(JsonParser *parser, XXH128_hash_t *hash)
{
    g_autoptr(GString) text = NULL;
    for (;;) {
        const uint8_t *start = parser->at;
        while (parser->at < parser->end && *parser->at != '"' && *parser->at != '\\')
            parser->at++;
        if (parser->at == parser->end)
            return false;
        Slice run = slice_of(start, (size_t)(parser->at - start));
        bool ends = *parser->at++ == '"';
        if (text || !ends) {
            text = g_string_append_len(text ? text : g_string_new(NULL), (const char *)run.data,
                                       (gssize)run.size);
            run = slice_of(text->str, text->len);
        }
        if (ends) {
            *hash = XXH3_128bits_withSeed(run.data, run.size, '"');
            return true;
        }
        if (!read_escape(parser, text))
            return false;
    }
}

static bool hash_word(JsonParser *parser, XXH128_hash_t *hash)
{
    const uint8_t *start = parser->at;
    while (parser->at < parser->end &&
           (g_ascii_isalnum(*parser->at) || (*parser->at && strchr("+-.", *parser->at))))
        parser->at++;
    Slice word = slice_of(start, (size_t)(parser->at - start));
    if (!slice_equal(word, slice_of_string("true")) &&
        !slice_equal(word, slice_of_string("false")) && !slice_equal(word, slice_of_string("null")))
        word = value_plain_number(word, false, parser->arena);
    if (word.data)
        *hash = XXH3_128bits_withSeed(word.data, word.size, '0');
    return word.data != NULL;
}

static bool hash_value(JsonParser *parser, unsigned depth, XXH128_hash_t *hash);

static bool hash_array(JsonParser *parser, unsigned depth, XXH128_hash_t *hash)
{
    XXH128_hash_t pair[2] = {{'[', 0}};
    for (bool first = true; !accept(parser, ']'); first = false) {
        if ((!first && !accept(parser, ',')) || !hash_value(parser, depth + 1, &pair[1]))
            return false;
        pair[0] = XXH3_128bits(pair, sizeof pair);
    }
    *hash = pair[0];
    return true;
}

static bool hash_object(JsonParser *parser, unsigned depth, XXH128_hash_t *hash)
{
    g_autoptr(GArray) members = ARRAY_OF(JsonMember);
    while (!accept(parser, '}')) {
        JsonMember member;
        if ((members->len > 0 && !accept(parser, ',')) || !accept(parser, '"') ||
            !hash_string(parser, &member.key) || !accept(parser, ':') ||
            !hash_value(parser, depth + 1, &member.value))
            return false;
        g_array_append_val(members, member);
    }
    g_array_sort(members, XXH128_cmp); /* by key, and stable */
    JsonMember *sorted = (JsonMember *)members->data;
    size_t kept = 0;
    for (guint i = 0; i < members->len; i++)
        if (i + 1 == members->len || !XXH128_isEqual(sorted[i].key, sorted[i + 1].key))
            sorted[kept++] = sorted[i];
    *hash = XXH3_128bits_withSeed(sorted, kept * sizeof *sorted, '{');
    return true;
}

static bool hash_value(JsonParser *parser, unsigned depth, XXH128_hash_t *hash)
{
    if (depth > MAX_DEPTH)
        return false;
    if (accept(parser, '{'))
        return hash_object(parser, depth, hash);
    if (accept(parser, '['))
        return hash_array(parser, depth, hash);
    return accept(parser, '"') ? hash_string(parser, hash) : hash_word(parser, hash);
}

bool json_hash(Slice text, Arena *arena, XXH128_hash_t *hash)
{
    JsonParser parser = {text.data, text.data + text.size, arena};
    return hash_value(&parser, 0, hash) && !accept(&parser, '\0') && parser.at == parser.end;
}
