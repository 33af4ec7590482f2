/* MySQL's DDL for TiDB. MariaDB's has been put into MySQL's words by now.
 * TiDB's latin1 is only a label, and it lacks most other character sets, so all of them become
 * utf8mb4. Its default collations tell upper from lower case, so none is left unsaid. */
#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/sql/definition/column_type.h"
#include "lib/sql/definition/table_def.h"
#include "lib/sql/dialect/translation.h"
#include "lib/sql/statement/clause.h"

enum {
    MAX_VARCHAR_CHARACTERS = 16383, /* of utf8mb4 */
    MEDIUM_TEXT_SIZE = 3,
};

static char *lower_name(const Cursor *cursor)
{
    g_autofree char *name = lexer_name(&cursor->list->lexer, cursor_peek(cursor, 0), NULL);
    return g_ascii_strdown(name ? name : "", -1);
}

/* The word CHARSET may also be a column's name, and USING has other uses. */
static bool is_charset(const char *name)
{
    static const char *const UNREADABLE[] = {"geostd8", "keybcs2", "swe7", NULL};
    return g_str_equal(charset_name(charset_find(name)), name) || g_strv_contains(UNREADABLE, name);
}

/* Older versions know utf8mb3 only as utf8. */
static char *spell_name(const char *name)
{
    return g_str_has_prefix(name, "utf8mb3") ? g_strconcat("utf8", name + strlen("utf8mb3"), NULL)
                                             : g_strdup(name);
}

static void respell_name(Translation *translation, unsigned token, const char *name)
{
    g_autofree char *spelt = spell_name(name);
    translation_replace(translation, token, token + 1, spelt);
}

static void note_change(Translation *translation, const char *what, const char *from,
                        const char *to)
{
    g_autofree char *note = g_strdup_printf("the %s %s becomes %s", what, from, to);
    if (translation->notes &&
        !g_ptr_array_find_with_equal_func(translation->notes, note, g_str_equal, NULL))
        translation_note(translation, note);
}

static void translate_collation(Translation *translation, Cursor at)
{
    g_autofree char *name = lower_name(&at);
    if (!strchr(name, '_') || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
        return;
    g_autofree char *nearest = dialect_collation(name, translation->target);
    respell_name(translation, at.at, nearest);
    if (g_strcmp0(strchr(name, '_'), strchr(nearest, '_')) != 0)
        note_change(translation, "collation", name, nearest);
}

/* ascii_bin is the only collation that TiDB has for ascii. */
static bool stays_ascii(Cursor rest)
{
    cursor_until(&rest, "COLLATE|,|)");
    cursor_accept(&rest, ", DEFAULT|,");
    if (!cursor_accept(&rest, "COLLATE =|COLLATE"))
        return false;
    g_autofree char *name = lower_name(&rest);
    return g_str_equal(name, "ascii_bin");
}

static void translate_charset(Translation *translation, Cursor at)
{
    g_autofree char *name = lower_name(&at);
    if (!is_charset(name) || (g_str_equal(name, "ascii") && stays_ascii(at)))
        return;
    if (!charset_is_foreign(name)) {
        if (g_str_equal(name, "utf8mb3"))
            respell_name(translation, at.at, name);
        return;
    }
    respell_name(translation, at.at, "utf8mb4");
    note_change(translation, "character set", name, "utf8mb4");
}

/* Takes the bytes of a literal, which may be several strings side by side. */
static GString *read_literal(Cursor *cursor)
{
    GString *bytes = g_string_new(NULL);
    bool joins = cursor_peek(cursor, 0).kind == TOKEN_STRING;
    do
        lexer_append_value(&cursor->list->lexer, cursor_next(cursor), bytes);
    while (joins && cursor_peek(cursor, 0).kind == TOKEN_STRING);
    return bytes;
}

static void write_hex(Translation *translation, Cursor tokens, const char *introducer,
                      const GString *bytes)
{
    g_autoptr(GString) text = g_string_new(introducer);
    quote_hex(text, slice_of(bytes->str, bytes->len));
    translation_replace(translation, tokens.at, tokens.end, text->str);
}

/* Has the tokens, whose bytes are text in charset, give the same text in UTF-8. */
static void write_converted(Translation *translation, Cursor tokens, const char *introducer,
                            const char *charset, const GString *bytes)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (charset_decode_exactly(charset, slice_of(bytes->str, bytes->len), text)) {
        write_hex(translation, tokens, introducer, text);
    } else if (!*translation->failure) {
        error_report(translation->failure, ERROR_UNSUPPORTED,
                     "a literal in %s cannot be converted to UTF-8", charset);
        error_set_hint(translation->failure, "replace the statement by the same one in UTF-8");
    }
}

static bool client_is_foreign(const Translation *translation)
{
    return charset_is_foreign(translation->context->charset);
}

/* _latin1'é' is bytes of latin1, whatever the client's character set. In hex, a literal also stays
 * as it is when the rest of the statement is converted. */
static void translate_introduced(Translation *translation, Cursor at)
{
    Token word = cursor_peek(&at, 0);
    TokenKind next = cursor_peek(&at, 1).kind;
    if (word.kind != TOKEN_WORD || word.text.data[0] != '_' ||
        (next != TOKEN_STRING && next != TOKEN_HEX && next != TOKEN_BITS))
        return;
    g_autofree char *name = lower_name(&at);
    const char *charset = name + 1;
    bool converts = charset_is_foreign(charset) && !g_str_equal(charset, "ascii");
    if (!is_charset(charset) || !(converts || client_is_foreign(translation)))
        return;
    Cursor literal = at;
    cursor_next(&at);
    g_autoptr(GString) bytes = read_literal(&at);
    literal.end = at.at;
    g_autofree char *introducer = g_strconcat(name, " ", NULL);
    if (converts)
        write_converted(translation, literal, "_utf8mb4 ", charset, bytes);
    else
        write_hex(translation, literal, introducer, bytes);
}

static void translate_tokens(Translation *translation, Cursor all)
{
    while (!cursor_done(&all) && !*translation->failure) {
        if (cursor_accept(&all, "COLLATE =|COLLATE")) {
            translate_collation(translation, all);
        } else if (cursor_accept(&all, CHARSET_PHRASES "|USING")) {
            cursor_accept(&all, "=");
            translate_charset(translation, all);
        } else {
            translate_introduced(translation, all);
            cursor_next(&all);
        }
    }
}

/* ASCII stands for latin1, UNICODE for ucs2, and NCHAR for utf8mb3, which TiDB overlooks. */
static void name_implied_charset(Translation *translation, Cursor column)
{
    const TypeName *type = type_name_read(&column);
    if (!type || !column_type_is_string(type->type))
        return;
    if (cursor_sees(&column, "("))
        cursor_skip(&column);
    bool has_collation = cursor_has(column, "COLLATE|BINARY");
    if (g_strcmp0(type->charset, "utf8mb3") == 0 && !has_collation)
        translation_append(translation, column.at - 1, " COLLATE utf8_general_ci ");
    cursor_accept(&column, "BINARY");
    translation_respell(translation, &column, "ASCII|UNICODE",
                        has_collation ? "CHARACTER SET utf8mb4"
                                      : "CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci");
}

/* tokens are a column's definition, or a list of options. */
static void name_collation(Translation *translation, Cursor tokens)
{
    if (cursor_has(tokens, "COLLATE|BINARY"))
        return;
    cursor_until(&tokens, CHARSET_PHRASES);
    cursor_accept(&tokens, CHARSET_PHRASES);
    cursor_accept(&tokens, "=");
    g_autofree char *charset = lower_name(&tokens);
    if (!is_charset(charset))
        return;
    const char *implied = g_str_equal(charset, "utf8") || g_str_equal(charset, "utf8mb3")
                              ? "utf8mb3_general_ci"
                          : g_str_equal(charset, "utf8mb4") && translation->context->utf8mb4_is_0900
                              ? "utf8mb4_0900_ai_ci"
                              : "utf8mb4_general_ci";
    g_autofree char *nearest = dialect_collation(implied, translation->target);
    g_autofree char *spelt = spell_name(nearest);
    g_autofree char *words = g_strconcat(" COLLATE ", spelt, " ", NULL);
    if (!g_str_equal(charset, "binary"))
        translation_append(translation, tokens.at, words);
}

static bool holds_bytes(const ColumnDef *source, Cursor column)
{
    return (source && g_strcmp0(source->charset, "binary") == 0) ||
           cursor_sees(&column,
                       "BINARY|VARBINARY|TINYBLOB|BLOB|MEDIUMBLOB|LONGBLOB|LONG VARBINARY") ||
           cursor_has(column, "CHARACTER SET BINARY|CHARSET BINARY|COLLATE BINARY");
}

/* The default of a column of bytes is the client's bytes, which must not be converted. */
static void keep_default_bytes(Translation *translation, Cursor column)
{
    if (!client_is_foreign(translation))
        return;
    cursor_until(&column, "DEFAULT");
    if (!cursor_accept(&column, "DEFAULT (|DEFAULT") ||
        cursor_peek(&column, 0).kind != TOKEN_STRING)
        return;
    Cursor literal = column;
    g_autoptr(GString) bytes = read_literal(&column);
    literal.end = column.at;
    write_hex(translation, literal, "", bytes);
}

/* The table as the statement leaves it; NULL if that cannot be told. */
static const TableDef *define_afterwards(Translation *translation)
{
    if (translation->afterwards)
        return translation->afterwards;
    /* MariaDB's CREATE OR REPLACE has become two statements. */
    Cursor all = cursor_of(translation->list);
    cursor_until(&all, ";");
    Slice text = translation->text;
    if (cursor_accept(&all, ";") && !cursor_done(&all)) {
        const uint8_t *start = cursor_peek(&all, 0).text.data;
        text = slice_of(start, text.size - (size_t)(start - text.data));
    }
    g_autoptr(Statement) statement = statement_parse(text, translation->context, NULL);
    g_autoptr(TableDef) before = statement && translation->definition
                                     ? table_def_parse(translation->definition, false, NULL)
                                     : NULL;
    if (statement && statement_kind(statement) == STATEMENT_CREATE_TABLE)
        translation->afterwards = table_def_create(statement, NULL, NULL);
    else if (before)
        translation->afterwards = table_def_alter(before, statement, NULL);
    return translation->afterwards;
}

/* The source's column of that name; NULL if it is not known. */
static const ColumnDef *find_original(Translation *translation, Token name)
{
    const TableDef *def =
        translation->original ? translation->original : define_afterwards(translation);
    g_autofree char *own = lexer_name(&translation->list->lexer, name, NULL);
    int index = def && own ? table_def_find_column(def, own) : -1;
    return index < 0 ? NULL : table_def_column(def, (unsigned)index);
}

static bool is_converted(const ColumnDef *source)
{
    return source && charset_is_foreign(source->charset) &&
           g_strcmp0(source->collation, "ascii_bin") != 0;
}

/* A TEXT's size is in bytes, of which UTF-8 may take three for one. The type that is written may be
 * the target's own, and larger than the source's. */
static void widen_text(Translation *translation, const ColumnDef *source, Cursor column)
{
    unsigned first = column.at, size = 0;
    const TypeName *type = type_name_read(&column);
    Cursor digits;
    uint32_t length = 0;
    if (cursor_group(&column, &digits))
        cursor_number(&digits, &length, NULL);
    if (type && type->type == COLUMN_VARCHAR && length > MAX_VARCHAR_CHARACTERS)
        size = MAX(MEDIUM_TEXT_SIZE, source->text_size);
    else if (type && type->type == COLUMN_TEXT && source->type == COLUMN_TEXT &&
             !g_str_equal(source->charset, "ascii") &&
             (length || type->length <= source->text_size))
        size = MIN(source->text_size + 1, LARGEST_TEXT_SIZE);
    const TypeName *wide = type_name_of(&(ColumnDef){.type = COLUMN_TEXT, .text_size = size});
    if (size == 0 || (wide == type && !length))
        return;
    translation_replace(translation, first, column.at, wide->name);
    note_change(translation, "type", type->name, wide->name);
}

/* A literal of bytes, as a label or a default, is text in the column's character set. */
static void convert_bytes(Translation *translation, const char *charset, Cursor at,
                          const char *introducer)
{
    Cursor literal = at;
    bool is_binary =
        cursor_accept(&at, "_BINARY") || g_strcmp0(translation->context->charset, "binary") == 0;
    TokenKind kind = cursor_peek(&at, 0).kind;
    if (kind != TOKEN_HEX && kind != TOKEN_BITS && !(is_binary && kind == TOKEN_STRING))
        return;
    g_autoptr(GString) bytes = read_literal(&at);
    literal.end = at.at;
    write_converted(translation, literal, introducer, charset, bytes);
}

static void convert_column(Translation *translation, const ColumnDef *source, Cursor column)
{
    widen_text(translation, source, column);
    Cursor labels;
    if (cursor_accept(&column, "ENUM|SET") && cursor_group(&column, &labels))
        for (Cursor label; cursor_item(&labels, &label);)
            convert_bytes(translation, source->charset, label, "");
    cursor_until(&column, "DEFAULT");
    if (cursor_accept(&column, "DEFAULT (|DEFAULT"))
        convert_bytes(translation, source->charset, column, "_utf8mb4 ");
}

static bool is_first_timestamp(Translation *translation, Token name)
{
    const TableDef *def = define_afterwards(translation);
    g_autofree char *own = lexer_name(&translation->list->lexer, name, NULL);
    if (!def || !own) {
        if (!*translation->failure)
            error_report(translation->failure, ERROR_SCHEMA_MISMATCH,
                         "the statement does not fit the target's table, so the default that the "
                         "source implies for a TIMESTAMP cannot be told");
        return error_set_hint(translation->failure,
                              "replace the statement by one that gives the default");
    }
    FOR_EACH (const ColumnDef, column, def->columns)
        if (column->type == COLUMN_TIMESTAMP)
            return name_equal(column->name, own);
    return false;
}

/* What explicit_defaults_for_timestamp=OFF implies, which TiDB cannot be set to. */
static void spell_out_timestamp(Translation *translation, Token name, Cursor column)
{
    Cursor digits;
    if (!translation->context->legacy_timestamps || !cursor_accept(&column, "TIMESTAMP"))
        return;
    g_autoptr(GString) now = g_string_new("CURRENT_TIMESTAMP");
    if (cursor_group(&column, &digits))
        translation_write(translation, (Cursor){column.list, digits.at - 1, digits.end + 1}, now);
    unsigned type_end = column.at - 1;
    Cursor attributes = cursor_until(&column, "REFERENCES");
    if (cursor_has(attributes, "AS"))
        return;
    bool not_null = cursor_has(attributes, "NOT NULL");
    for (Cursor rest = attributes; !not_null && !cursor_done(&rest);) {
        if (cursor_sees(&rest, "NULL"))
            return;
        if (!cursor_accept(&rest, "DEFAULT NULL"))
            cursor_skip(&rest);
    }
    g_autoptr(GString) words = g_string_new(not_null ? " " : " NOT NULL ");
    if (cursor_has(attributes, "DEFAULT"))
        g_string_truncate(words, not_null ? 0 : words->len);
    else if (!cursor_has(attributes, "ON UPDATE") && is_first_timestamp(translation, name))
        g_string_append_printf(words, "DEFAULT %s ON UPDATE %s ", now->str, now->str);
    else
        g_string_append(words, "DEFAULT '0000-00-00 00:00:00' ");
    translation_append(translation, type_end, words->str);
}

/* TiDB refuses a key inside the definition of a column that is added or changed. */
static void lift_key(Translation *translation, Cursor name, Cursor column)
{
    if (!translation->adding || cursor_has(column, "AUTO_INCREMENT"))
        return;
    g_autoptr(GString) keys = g_string_new(NULL);
    while (cursor_until(&column, "UNIQUE|PRIMARY KEY"), !cursor_done(&column)) {
        g_string_append(keys,
                        cursor_sees(&column, "UNIQUE") ? ", ADD UNIQUE (" : ", ADD PRIMARY KEY (");
        translation_respell(translation, &column, "UNIQUE KEY|UNIQUE|PRIMARY KEY", "");
        translation_write(translation, name, keys);
        g_string_append_c(keys, ')');
    }
    translation_append(translation, column.end - 1, keys->str);
}

static void translate_column(Translation *translation, Cursor column)
{
    Cursor name = {column.list, column.at - 1, column.at};
    const ColumnDef *source = find_original(translation, cursor_peek(&name, 0));
    if (holds_bytes(source, column))
        keep_default_bytes(translation, column);
    else if (is_converted(source))
        convert_column(translation, source, column);
    name_implied_charset(translation, column);
    name_collation(translation, column);
    for (Cursor rest = column; !cursor_done(&rest);)
        if (cursor_accept(&rest, "AFTER|REFERENCES|CONSTRAINT") ||
            !translation_drop_visibility(translation, &rest))
            cursor_skip(&rest);
    spell_out_timestamp(translation, cursor_peek(&name, 0), column);
    lift_key(translation, name, column);
}

static bool translate_key(Translation *translation, Cursor key)
{
    if (!cursor_sees(&key, "FULLTEXT"))
        return true;
    translation_note(translation, "a FULLTEXT index is left out, since TiDB has none");
    return false;
}

static bool translate_clause(Translation *translation, Cursor clause)
{
    Cursor rest = clause;
    if (cursor_sees(&rest, "ALTER INDEX") || !cursor_accept(&rest, "ALTER COLUMN|ALTER"))
        return false;
    Token name = cursor_next(&rest);
    const ColumnDef *source = find_original(translation, name);
    if (cursor_sees(&rest, "SET VISIBLE|SET INVISIBLE"))
        translation_replace(translation, clause.at, clause.end, "");
    else if (is_converted(source) && cursor_accept(&rest, "SET DEFAULT (|SET DEFAULT"))
        convert_bytes(translation, source->charset, rest, "_utf8mb4 ");
    return true;
}

/* In ALTER TABLE, the collation may be a clause of its own. */
static void translate_options(Translation *translation, Cursor options, G_GNUC_UNUSED bool of_table)
{
    Cursor all = cursor_of(options.list);
    for (Cursor clause; cursor_item(&all, &clause);) {
        if (cursor_accept(&clause, "ALTER TABLE")) {
            cursor_next(&clause);
            if (cursor_accept(&clause, "."))
                cursor_next(&clause);
        }
        if (clause_read(clause).kind == CLAUSE_COLLATION)
            return;
    }
    name_collation(translation, options);
}

const DialectRules FOR_TIDB = {translate_tokens, translate_column, translate_key, translate_clause,
                               translate_options};
