#include "master/objects/default_collations.h"

#include "lib/db/quote.h"
#include "lib/sql/dialect/dialect.h"
#include "lib/sql/statement/clause.h"

GHashTable *default_collations_changed(const TargetTraits *source, const TargetTraits *target)
{
    GHashTable *changed = string_map_new(g_free);
    GHashTableIter each;
    g_hash_table_iter_init(&each, source->default_collations);
    for (void *charset, *collation; g_hash_table_iter_next(&each, &charset, &collation);) {
        g_autofree char *nearest = dialect_collation(collation, &target->server);
        if (g_strcmp0(nearest, g_hash_table_lookup(target->default_collations, charset)) != 0)
            g_hash_table_insert(changed, g_strdup(charset), g_steal_pointer(&nearest));
    }
    return changed;
}

typedef struct {
    GHashTable *changed;
    GString *out;
    const char *copied; /* how far the text is in out */
    bool converts;
} CollationWriter;

/* Of the character set that comes next; NULL unless its default changes. */
static const char *find_collation(const CollationWriter *writer, const Cursor *cursor)
{
    Token token = cursor_peek(cursor, 0);
    if (!token_is_name(token) && token.kind != TOKEN_STRING)
        return NULL;
    g_autoptr(GString) name = g_string_new(NULL);
    lexer_append_value(&cursor->list->lexer, token, name);
    g_autofree char *charset = encoding_name_normalize(name->str);
    return g_hash_table_lookup(writer->changed, charset);
}

/* item starts with a parameter, a variable, a column or a table's options. */
static bool has_collation(Cursor item, bool is_variable)
{
    /* After a variable's DEFAULT, a COLLATE belongs to the value. */
    Cursor own = cursor_until(&item, is_variable ? ";|DEFAULT" : ",|;|SELECT");
    return cursor_has(own, "COLLATE|BINARY") || cursor_sees(&item, ", COLLATE|, DEFAULT COLLATE");
}

static void append_collation(CollationWriter *writer, Token charset, const char *collation)
{
    const char *end = (const char *)charset.text.data + charset.text.size;
    g_string_append_len(writer->out, writer->copied, end - writer->copied);
    sql_append(writer->out, " COLLATE %s", collation);
    writer->copied = end;
}

/* Recursion is bounded by SQL_MAX_NESTING. */
static void write_level(CollationWriter *writer, Cursor cursor, bool is_conversion)
{
    Cursor item = cursor;
    bool is_variable = false, defines = false;
    while (!cursor_done(&cursor)) {
        Cursor inside;
        bool converts = cursor_sees(&cursor, "CAST (|CONVERT (|CHAR (");
        if (converts)
            cursor_next(&cursor);
        if (cursor_group(&cursor, &inside)) {
            if (!converts || !cursor_sees(&cursor, "COLLATE"))
                write_level(writer, inside, converts);
        } else if (cursor_accept(&cursor,
                                 "INTO OUTFILE|SET CHARACTER SET|SET CHAR SET|SET CHARSET")) {
            /* The character set of a file or of the session declares nothing. */
            cursor_next(&cursor);
            cursor_accept(&cursor, CHARSET_PHRASES);
        } else if (cursor_accept(&cursor, CHARSET_PHRASES) ||
                   (is_conversion && cursor_accept(&cursor, "USING"))) {
            bool is_option = cursor_accept(&cursor, "=");
            /* A column may be called charset. */
            const char *collation = is_option && !defines ? NULL : find_collation(writer, &cursor);
            writer->converts |= collation && is_conversion;
            if (collation && !is_conversion && !has_collation(item, is_variable))
                append_collation(writer, cursor_next(&cursor), collation);
        } else if (cursor_sees(&cursor, is_variable ? ";|DECLARE|CREATE|ALTER"
                                                    : ",|;|DECLARE|CREATE|ALTER")) {
            defines =
                cursor_sees(&cursor, "CREATE|ALTER") || (defines && cursor_sees(&cursor, ","));
            is_variable = token_is(cursor_next(&cursor), "DECLARE");
            item = cursor;
        } else {
            defines &= !token_is(cursor_next(&cursor), "SELECT");
        }
    }
}

char *default_collations_name(const char *text, const SqlContext *context, GHashTable *changed,
                              bool *converts)
{
    g_autoptr(TokenList) list = token_list_new(slice_of_string(text), context);
    g_autoptr(GString) out = g_string_new(NULL);
    CollationWriter writer = {changed, out, .copied = text};
    if (token_list_complete(list, NULL))
        write_level(&writer, cursor_of(list), false);
    *converts |= writer.converts;
    return g_strconcat(out->str, writer.copied, NULL);
}

bool default_collations_name_in(Program *program, const SqlContext *context, GHashTable *changed)
{
    bool converts = false;
    char **texts[] = {&program->parameters, &program->body};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autofree char *text = *texts[i];
        *texts[i] = text ? default_collations_name(text, context, changed, &converts) : NULL;
    }
    return converts;
}
