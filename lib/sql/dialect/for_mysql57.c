/* The DDL of later servers for MySQL 5.7. MariaDB's has been put into MySQL's words by now. */
#include "lib/sql/definition/show_create.h"
#include "lib/sql/dialect/translation.h"
#include "lib/sql/lex/charset.h"
#include "lib/sql/statement/clause.h"

#define LOST_CHECK "a CHECK is left out, since MySQL 5.7 has none"
#define ENGINE_ATTRIBUTES "ENGINE_ATTRIBUTE|SECONDARY_ENGINE_ATTRIBUTE"

/* DEFAULT ('a') is DEFAULT 'a'. A server shows DEFAULT (-1) as (-(1)). Any other expression has no
 * counterpart. */
static void unwrap_default(Translation *translation, Cursor *cursor, bool is_moment)
{
    Cursor inside;
    if (!cursor_group(cursor, &inside))
        return;
    Cursor value = inside, number = inside;
    bool is_bracketed = cursor_accept(&number, "- (") &&
                        cursor_next(&number).kind == TOKEN_NUMBER && cursor_accept(&number, ")") &&
                        cursor_done(&number);
    if (is_bracketed) {
        translation_replace(translation, inside.at + 1, inside.at + 2, "");
        translation_replace(translation, inside.end - 1, inside.end, "");
    } else if (is_moment && cursor_accept(&value, NOW_PHRASES)) {
        if (cursor_sees(&value, "("))
            cursor_skip(&value);
    } else {
        Token first = cursor_peek(&value, 0);
        if (token_is(first, "-") || (first.kind == TOKEN_WORD && first.text.data[0] == '_'))
            cursor_next(&value);
        if (!cursor_accept(&value, "NULL|TRUE|FALSE") && token_is_name(cursor_next(&value)))
            return;
    }
    if (!is_bracketed && !cursor_done(&value))
        return;
    translation_replace(translation, inside.at - 1, inside.at, "");
    translation_replace(translation, inside.end, inside.end + 1, "");
}

static void translate_column(Translation *translation, Cursor column)
{
    bool is_moment = cursor_sees(&column, "DATETIME|TIMESTAMP");
    translation_name_default_collation(translation, column);
    if (translation_drop_checks(translation, column))
        translation_note(translation, LOST_CHECK);
    translation_respell(translation, &column, "GEOMCOLLECTION", "GEOMETRYCOLLECTION");
    while (!cursor_done(&column)) {
        if (cursor_accept(&column, "AFTER|REFERENCES|CHARACTER SET|CONSTRAINT"))
            cursor_skip(&column);
        else if (cursor_accept(&column, "DEFAULT"))
            unwrap_default(translation, &column, is_moment);
        else if (!translation_drop_srid(translation, &column) &&
                 !translation_drop_visibility(translation, &column) &&
                 !translation_drop_option(translation, &column, ENGINE_ATTRIBUTES))
            cursor_skip(&column);
    }
}

static bool translate_key(Translation *translation, Cursor key)
{
    if (translation_drops_expression_index(translation, key))
        return false;
    cursor_until(&key, "(|CHECK|FOREIGN");
    if (cursor_sees(&key, "CHECK")) {
        translation_note(translation, LOST_CHECK);
        return false;
    }
    while (!cursor_done(&key) && !cursor_sees(&key, "FOREIGN")) {
        if (translation_respell(translation, &key, "INVISIBLE", ""))
            translation_note(translation, "an INVISIBLE index becomes visible");
        else if (!translation_respell(translation, &key, "VISIBLE", "") &&
                 !translation_drop_option(translation, &key, ENGINE_ATTRIBUTES))
            cursor_skip(&key);
    }
    return true;
}

/* The element of the target's table that opens with those words and that name; else NULL. */
static char *find_element(const Translation *translation, const char *words, Token name)
{
    g_autofree char *wanted = lexer_name(&translation->list->lexer, name, NULL);
    g_auto(GStrv) elements = show_create_elements(translation->definition);
    for (char **element = elements; wanted && *element; element++) {
        g_autoptr(TokenList) list = token_list_new(slice_of_string(*element), &(SqlContext){0});
        Cursor cursor = cursor_of(list);
        if (words ? !cursor_accept(&cursor, words) : cursor_peek(&cursor, 0).kind != TOKEN_NAME)
            continue;
        g_autofree char *own = cursor_name(&cursor, NULL);
        if (own && name_equal(own, wanted))
            return g_strdup((const char *)cursor_peek(&cursor, 0).text.data);
    }
    return NULL;
}

static bool has_element(const Translation *translation, const char *words, Token name)
{
    g_autofree char *element = find_element(translation, words, name);
    return element != NULL;
}

static bool names_primary_key(const Translation *translation, Token name)
{
    g_autofree char *text = lexer_name(&translation->list->lexer, name, NULL);
    return text && name_equal(text, "PRIMARY");
}

/* A server makes up such a name, and the target may have given that key another. If the key stayed,
 * its cascades would delete rows that the source keeps. */
static bool names_foreign_key(const Translation *translation, Token name)
{
    g_autofree char *text = lexer_name(&translation->list->lexer, name, NULL);
    return text && g_regex_match_simple("_ibfk_[0-9]+$", text, G_REGEX_CASELESS, 0);
}

/* A column that names no collation would then get the table's new one. */
static bool changes_table_charset(const Translation *translation)
{
    Cursor clauses = cursor_of(translation->list);
    for (Cursor clause; cursor_item(&clauses, &clause);) {
        cursor_until(&clause, "ADD|MODIFY|CHANGE|COLLATE|" CHARSET_PHRASES);
        if (cursor_sees(&clause, "COLLATE|" CHARSET_PHRASES))
            return true;
    }
    return false;
}

/* MySQL 5.7 shows '?' for bytes that are not UTF-8, and may garble the text in an expression. The
 * default of a TIMESTAMP is shown in the reader's time zone. */
static bool is_shown_exactly(const ColumnDef *column, const ShownLiteral *literal)
{
    const char *value = literal->value->str;
    if (column->type == COLUMN_TIMESTAMP && literal->place == LITERAL_DEFAULT)
        return !strpbrk(value, "123456789");
    if (literal->place == LITERAL_IN_EXPRESSION ||
        (literal->place == LITERAL_DEFAULT && g_strcmp0(column->charset, "binary") == 0))
        for (size_t i = 0; i < literal->value->len; i++)
            if (value[i] == '?' || (uint8_t)value[i] > INT8_MAX)
                return false;
    return !show_create_may_alter(column, literal);
}

/* Whether the target's text for a column would mean the same in this statement and its session. */
static bool can_repeat(const Translation *translation, Token name, const char *text)
{
    g_autofree char *own = lexer_name(&translation->list->lexer, name, NULL);
    g_autoptr(TableDef) def = table_def_parse(translation->definition, false, NULL);
    g_autoptr(GArray) literals = show_create_literals(translation->definition, false, NULL);
    int index = def && literals ? table_def_find_column(def, own) : -1;
    if (index < 0)
        return false;
    const ColumnDef *column = table_def_column(def, (unsigned)index);
    FOR_EACH_ELEMENT (const ShownLiteral, literal, literals)
        if (literal->column == (unsigned)index && !is_shown_exactly(column, literal))
            return false;
    const SqlContext *context = translation->context;
    bool gains_default = context->legacy_timestamps && column->type == COLUMN_TIMESTAMP &&
                         !column->nullable && !column->default_value;
    bool escapes = !(context->sql_mode & SQL_MODE_NO_BACKSLASH_ESCAPES);
    return !gains_default && (escapes || !strchr(text, '\\')) &&
           !(column->charset && changes_table_charset(translation));
}

/* RENAME COLUMN a TO b is CHANGE COLUMN a b, with all of the column's definition. */
static void rename_column(Translation *translation, Cursor clause)
{
    Token name = cursor_peek(&clause, 2);
    g_autofree char *definition = find_element(translation, NULL, name);
    g_autoptr(GString) encoded = g_string_new(" ");
    if (!definition || !can_repeat(translation, name, definition) ||
        !charset_encode(translation->list->lexer.charset, definition, encoded, NULL))
        return;
    translation_replace(translation, clause.at, clause.at + 1, "CHANGE");
    translation_replace(translation, clause.at + 3, clause.at + 4, "");
    translation_append(translation, clause.at + 4, encoded->str);
}

/* A name that the target lacks is that of a CHECK or an index that was left out. */
static bool resolve_on_target(Translation *translation, Cursor clause)
{
    static const char KEYS[] = "KEY|UNIQUE KEY|FULLTEXT KEY|SPATIAL KEY";
    Token name = cursor_peek(&clause, 2);
    if (cursor_sees(&clause, "RENAME COLUMN")) {
        rename_column(translation, clause);
    } else if (cursor_sees(&clause, "DROP CONSTRAINT")) {
        if (has_element(translation, "CONSTRAINT", name) || names_foreign_key(translation, name))
            translation_replace(translation, clause.at + 1, clause.at + 2, "FOREIGN KEY");
        else if (has_element(translation, "UNIQUE KEY", name) ||
                 names_primary_key(translation, name))
            translation_replace(translation, clause.at + 1, clause.at + 2, "INDEX");
        else
            return false;
    } else if (cursor_sees(&clause, "DROP INDEX|DROP KEY|RENAME INDEX|RENAME KEY")) {
        return has_element(translation, KEYS, name) || names_primary_key(translation, name);
    }
    return true;
}

static bool translate_clause(Translation *translation, Cursor clause)
{
    Cursor rest = clause;
    bool stays = !translation->definition || resolve_on_target(translation, clause);
    if (cursor_accept(&rest, "DROP CHECK|ALTER CHECK|ALTER CONSTRAINT|ALTER INDEX")) {
        stays = false;
    } else if (cursor_accept(&rest, "ALTER COLUMN|ALTER")) {
        cursor_next(&rest);
        stays = !cursor_sees(&rest, "SET VISIBLE|SET INVISIBLE");
        if (cursor_accept(&rest, "SET DEFAULT"))
            unwrap_default(translation, &rest, false);
    }
    if (!stays)
        translation_replace(translation, clause.at, clause.end, "");
    return !stays;
}

static void translate_options(Translation *translation, Cursor options, bool of_table)
{
    translation_name_table_collation(translation, options);
    while (!cursor_done(&options)) {
        Cursor ahead = options;
        /* A schema has no such option, so only one that changes nothing can go. */
        if (!of_table && cursor_accept(&ahead, "DEFAULT ENCRYPTION|ENCRYPTION|READ ONLY")) {
            cursor_accept(&ahead, "=");
            Token value = cursor_next(&ahead);
            if (value.kind != TOKEN_END &&
                !strchr("1Yy", value.text.data[value.kind == TOKEN_STRING]))
                translation_replace(translation, options.at, ahead.at, "");
            options = ahead;
        } else if (!translation_drop_option(
                       translation, &options,
                       "AUTOEXTEND_SIZE|SECONDARY_ENGINE|" ENGINE_ATTRIBUTES)) {
            cursor_skip(&options);
        }
    }
}

const DialectRules FOR_MYSQL57 = {NULL, translate_column, translate_key, translate_clause,
                                  translate_options};
