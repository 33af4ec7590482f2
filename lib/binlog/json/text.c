/* The paths '$**.*' and '$**[*]' visit containers in the order of their opening brackets, and list
 * all of one container's members together. So a member's number in either list follows from the
 * sizes of the containers that open before its own. */
#include "lib/binlog/json/text.h"

#include "lib/base/error.h"
#include "lib/binlog/column.h"
#include "lib/binlog/json/walk.h"
#include "lib/db/quote.h"

enum {
    MAX_DEPTH = 128, /* above the server's */
    /* Without JSON_TABLE, the server walks the whole document for each member. */
    MOST_SHORT_MEMBERS = 32,
    MEMBERS_PER_TEST = 4, /* of the list's length, which is another such walk */
};

#define SHORT_LIST "JSON_EXTRACT(%s,'%s')"
#define EVIDENT_TYPES "'OBJECT','ARRAY','STRING','BOOLEAN','NULL','DOUBLE','INTEGER'"

void json_text_append_types_query(GString *sql, const char *column)
{
    static const char LIST[] =
        ",(SELECT GROUP_CONCAT('%s',n,'=',JSON_TYPE(v)) FROM JSON_TABLE(%s,'%s' COLUMNS "
        "(n FOR ORDINALITY, v JSON PATH '$')) AS m WHERE JSON_TYPE(v) NOT IN (" EVIDENT_TYPES "))";
    sql_append(sql,
               "CONCAT_WS(',',IF(JSON_TYPE(%s) IN (" EVIDENT_TYPES "),NULL,"
               "CONCAT('r0=',JSON_TYPE(%s)))",
               column, column);
    sql_append(sql, LIST, "o", column, "$**.*");
    sql_append(sql, LIST, "a", column, "$**[*]");
    g_string_append_c(sql, ')');
}

static void append_short_list(GString *sql, const char *column, const char *list, const char *path)
{
    for (uint64_t i = 0; i < MOST_SHORT_MEMBERS; i++) {
        if (i % MEMBERS_PER_TEST == 0)
            sql_append(sql, ",IF(IFNULL(JSON_LENGTH(" SHORT_LIST "),0)<=%u,NULL,CONCAT_WS(','",
                       column, path, i);
        sql_append(sql, ",CONCAT('%s%u=',JSON_TYPE(JSON_EXTRACT(" SHORT_LIST ",'$[%u]')))", list,
                   i + 1, column, path, i);
    }
    for (unsigned i = 0; i < MOST_SHORT_MEMBERS / MEMBERS_PER_TEST; i++)
        g_string_append(sql, "))");
}

void json_text_append_short_types_query(GString *sql, const char *column)
{
    uint64_t most = MOST_SHORT_MEMBERS;
    sql_append(sql,
               "IF(JSON_LENGTH(" SHORT_LIST ")>%u OR JSON_LENGTH(" SHORT_LIST ")>%u,NULL,"
               "CONCAT_WS(',',CONCAT('r0=',JSON_TYPE(%s))",
               column, "$**.*", most, column, "$**[*]", most, column);
    append_short_list(sql, column, "o", "$**.*");
    append_short_list(sql, column, "a", "$**[*]");
    g_string_append(sql, "))");
}

typedef struct {
    const char *at;
    bool types_known;
    GHashTable *types;    /* "o12" to "DECIMAL"; NULL if there are none */
    GArray *first_member; /* for each container, the number of its first member in its list */
    unsigned containers;  /* opened so far */
    GString *value;
    JsonVisitor *visit;
    void *context;
} TextWalk;

static bool malformed(GError **error)
{
    return error_set(error, ERROR_UNSUPPORTED, "the text of a JSON document cannot be read");
}

static bool emit(TextWalk *walk, JsonTokenKind kind, uint8_t sql_type, GError **error)
{
    JsonToken token = {kind, sql_type, slice_of(walk->value->str, walk->value->len)};
    return walk->visit(walk->context, &token, error);
}

static bool accept(TextWalk *walk, char c)
{
    walk->at += strspn(walk->at, " ");
    bool found = *walk->at == c;
    walk->at += found;
    return found;
}

/* The server escapes only quotes, backslashes and control characters. */
static bool read_string(TextWalk *walk, GError **error)
{
    static const char LETTERS[] = "btnfr\"\\/";
    static const char MEANINGS[] = "\b\t\n\f\r\"\\/";
    g_string_truncate(walk->value, 0);
    for (const char *at = walk->at;;) {
        size_t plain = strcspn(at, "\"\\");
        g_string_append_len(walk->value, at, (gssize)plain);
        at += plain;
        if (*at == '"') {
            walk->at = at + 1;
            return true;
        }
        const char *letter = *at && at[1] ? strchr(LETTERS, at[1]) : NULL;
        if (letter) {
            g_string_append_c(walk->value, MEANINGS[letter - LETTERS]);
            at += 2;
        } else if (strncmp(at, "\\u00", 4) == 0 && g_ascii_isxdigit(at[4]) &&
                   g_ascii_isxdigit(at[5])) {
            g_string_append_unichar(walk->value, (gunichar)(g_ascii_xdigit_value(at[4]) * 16 +
                                                            g_ascii_xdigit_value(at[5])));
            at += 6;
        } else {
            return malformed(error);
        }
    }
}

static bool consists_of(const GString *text, const char *characters)
{
    return text->len > 0 && strspn(text->str, characters) == text->len;
}

static bool emit_opaque(TextWalk *walk, GError **error)
{
    static const char PREFIX[] = "base64:type";
    if (!g_str_has_prefix(walk->value->str, PREFIX))
        return malformed(error);
    char *end = NULL;
    uint64_t sql_type = g_ascii_strtoull(walk->value->str + strlen(PREFIX), &end, 10);
    if (*end != ':' || sql_type > UINT8_MAX)
        return malformed(error);
    gsize size = 0;
    g_autofree guchar *bytes = g_base64_decode(end + 1, &size);
    g_string_append_len(g_string_truncate(walk->value, 0), (const char *)bytes, (gssize)size);
    return emit(walk, JSON_TOKEN_OPAQUE, (uint8_t)sql_type, error);
}

static bool emit_string(TextWalk *walk, const char *type, GError **error)
{
    static const struct {
        const char *name;
        WireType sql_type;
        size_t longest;
    } TEMPORALS[] = {{"DATE", WIRE_DATE, 10},
                     {"TIME", WIRE_OLD_TIME, 17},
                     {"DATETIME", WIRE_OLD_DATETIME, 26},
                     {"TIMESTAMP", WIRE_OLD_TIMESTAMP, 26}};
    if (!type)
        return emit(walk, JSON_TOKEN_STRING, 0, error);
    for (size_t i = 0; i < G_N_ELEMENTS(TEMPORALS); i++)
        if (g_str_equal(type, TEMPORALS[i].name))
            return consists_of(walk->value, "0123456789-:. ") && walk->value->len >= 8 &&
                           walk->value->len <= TEMPORALS[i].longest
                       ? emit(walk, JSON_TOKEN_TEMPORAL, TEMPORALS[i].sql_type, error)
                       : malformed(error);
    return emit_opaque(walk, error);
}

static bool emit_word(TextWalk *walk, const char *type, GError **error)
{
    static const char *const LITERALS[] = {"true", "false", "null", NULL};
    size_t size = strcspn(walk->at, ",]} ");
    GString *word = g_string_append_len(g_string_truncate(walk->value, 0), walk->at, (gssize)size);
    walk->at += size;
    if (!type && g_strv_contains(LITERALS, word->str))
        return emit(walk, JSON_TOKEN_LITERAL, 0, error);
    if (!consists_of(word, "0123456789+-.e"))
        return malformed(error);
    if (g_strcmp0(type, "DOUBLE") == 0)
        return emit(walk, JSON_TOKEN_DOUBLE, 0, error);
    if (g_strcmp0(type, "DECIMAL") == 0)
        return emit(walk, JSON_TOKEN_DECIMAL, 0, error);
    if (!consists_of(word, "0123456789-"))
        return type ? malformed(error) : emit(walk, JSON_TOKEN_DOUBLE, 0, error);
    if (type && !g_str_equal(type, "UNSIGNED INTEGER"))
        return malformed(error);
    bool is_unsigned =
        walk->types_known ? type != NULL : json_parses_as_unsigned(slice_of(word->str, word->len));
    return emit(walk, is_unsigned ? JSON_TOKEN_UNSIGNED : JSON_TOKEN_SIGNED, 0, error);
}

static bool walk_value(TextWalk *walk, char list, unsigned number, unsigned depth, GError **error);

static bool walk_container(TextWalk *walk, bool object, unsigned depth, GError **error)
{
    char closer = object ? '}' : ']';
    unsigned first =
        walk->types ? g_array_index(walk->first_member, unsigned, walk->containers) : 0;
    walk->containers++;
    if (!emit(walk, object ? JSON_TOKEN_OBJECT : JSON_TOKEN_ARRAY, 0, error))
        return false;
    for (unsigned i = 0; !accept(walk, closer); i++) {
        if (i > 0 &&
            !(accept(walk, ',') ? emit(walk, JSON_TOKEN_COMMA, 0, error) : malformed(error)))
            return false;
        if (object &&
            !((accept(walk, '"') || malformed(error)) && read_string(walk, error) &&
              emit(walk, JSON_TOKEN_KEY, 0, error) && (accept(walk, ':') || malformed(error))))
            return false;
        if (!walk_value(walk, object ? 'o' : 'a', first + i, depth + 1, error))
            return false;
    }
    return emit(walk, object ? JSON_TOKEN_OBJECT_END : JSON_TOKEN_ARRAY_END, 0, error);
}

static bool walk_value(TextWalk *walk, char list, unsigned number, unsigned depth, GError **error)
{
    bool object = accept(walk, '{');
    if (object || accept(walk, '['))
        return depth < MAX_DEPTH ? walk_container(walk, object, depth, error) : malformed(error);
    const char *type = NULL;
    if (walk->types) {
        char key[16];
        g_snprintf(key, sizeof key, "%c%u", list, number);
        type = g_hash_table_lookup(walk->types, key);
    }
    if (accept(walk, '"'))
        return read_string(walk, error) && emit_string(walk, type, error);
    return emit_word(walk, type, error);
}

typedef struct {
    bool object;
    unsigned members;
} ContainerSize;

typedef struct {
    GArray *containers;
    unsigned open[MAX_DEPTH];
    unsigned depth;
} ContainerSizes;

static bool count_token(void *context, const JsonToken *token, G_GNUC_UNUSED GError **error)
{
    ContainerSizes *sizes = context;
    JsonTokenKind kind = token->kind;
    if (kind == JSON_TOKEN_OBJECT_END || kind == JSON_TOKEN_ARRAY_END)
        sizes->depth--;
    else if (kind != JSON_TOKEN_COMMA && kind != JSON_TOKEN_KEY && sizes->depth > 0)
        g_array_index(sizes->containers, ContainerSize, sizes->open[sizes->depth - 1]).members++;
    if (kind == JSON_TOKEN_OBJECT || kind == JSON_TOKEN_ARRAY) {
        sizes->open[sizes->depth++] = sizes->containers->len;
        g_array_append_vals(sizes->containers, &(ContainerSize){kind == JSON_TOKEN_OBJECT, 0}, 1);
    }
    return true;
}

static bool number_members(const TextWalk *walk, GError **error)
{
    g_autoptr(GArray) containers = ARRAY_OF(ContainerSize);
    ContainerSizes sizes = {.containers = containers};
    TextWalk counting = {
        .at = walk->at, .value = walk->value, .visit = count_token, .context = &sizes};
    if (!walk_value(&counting, 'r', 0, 0, error))
        return false;
    unsigned next[2] = {1, 1};
    FOR_EACH_ELEMENT (const ContainerSize, container, containers) {
        g_array_append_val(walk->first_member, next[container->object]);
        next[container->object] += container->members;
    }
    return true;
}

static bool walk_text(Slice text, const char *types, JsonVisitor *visit, void *context,
                      GError **error)
{
    static const char *const EVIDENT[] = {"OBJECT", "ARRAY",   "STRING", "BOOLEAN",
                                          "NULL",   "INTEGER", NULL};
    bool typed = types && *types;
    g_autoptr(GString) value = g_string_new(NULL);
    g_auto(GStrv) entries = typed ? g_strsplit_set(types, ",=", -1) : NULL;
    g_autoptr(GHashTable) by_member = typed ? g_hash_table_new(g_str_hash, g_str_equal) : NULL;
    g_autoptr(GArray) first_member = typed ? ARRAY_OF(unsigned) : NULL;
    for (char **entry = entries; entry && entry[0] && entry[1]; entry += 2)
        if (!g_strv_contains(EVIDENT, entry[1]))
            g_hash_table_insert(by_member, entry[0], entry[1]);
    TextWalk walk = {.at = (const char *)text.data,
                     .types_known = types != NULL,
                     .types = by_member,
                     .first_member = first_member,
                     .value = value,
                     .visit = visit,
                     .context = context};
    return (!typed || number_members(&walk, error)) && walk_value(&walk, 'r', 0, 0, error) &&
           (walk.at == (const char *)text.data + text.size || malformed(error));
}

static bool check_token(G_GNUC_UNUSED void *context, const JsonToken *token,
                        G_GNUC_UNUSED GError **error)
{
    /* MySQL 5.7 prints a whole double as an integer. The value is followed by a NUL byte. */
    if (token->kind == JSON_TOKEN_DOUBLE && !strpbrk((const char *)token->value.data, ".e"))
        return false;
    return json_survives_as_text(token);
}

bool json_text_is_exact(Slice text, const char *types)
{
    return walk_text(text, types, check_token, NULL, NULL);
}

bool json_text_append_sql(GString *sql, Slice text, const char *types, GError **error)
{
    g_string_append(sql, "CAST(");
    if (json_text_is_exact(text, types))
        quote_bytes(sql, text);
    else if (!walk_text(text, types, json_build_token, sql, error))
        return false;
    g_string_append(sql, " AS JSON)");
    return true;
}
