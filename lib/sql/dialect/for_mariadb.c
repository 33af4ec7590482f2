/* MySQL's DDL for MariaDB. */
#include "lib/sql/dialect/translation.h"
#include "lib/sql/statement/clause.h"

static void translate_json_arrows(Translation *translation, Cursor all)
{
    for (unsigned i = all.at + 1; i + 1 < all.end; i++) {
        bool unquotes = token_is(token_list_at(all.list, i), "->>");
        if (!unquotes && !token_is(token_list_at(all.list, i), "->"))
            continue;
        unsigned first = i - 1;
        while (first >= all.at + 2 && token_is(token_list_at(all.list, first - 1), "."))
            first -= 2;
        unsigned path = i + 1;
        if (path + 1 < all.end && token_list_at(all.list, path).kind == TOKEN_WORD)
            path++; /* after its introducer */
        translation_prepend(translation, first,
                            unquotes ? " JSON_UNQUOTE(JSON_EXTRACT(" : " JSON_EXTRACT(");
        translation_replace(translation, i, i + 1, ",");
        translation_append(translation, path, unquotes ? "))" : ")");
    }
}

static bool translate_encryption(Translation *translation, Cursor *cursor, bool of_table)
{
    Cursor ahead = *cursor;
    if (!cursor_accept(&ahead, "DEFAULT ENCRYPTION|ENCRYPTION"))
        return false;
    cursor_accept(&ahead, "=");
    Token value = cursor_next(&ahead);
    if (value.kind != TOKEN_STRING)
        return false;
    bool on = g_ascii_toupper((char)value.text.data[1]) == 'Y';
    if (of_table)
        translation_replace(translation, cursor->at, ahead.at,
                            on ? "ENCRYPTED=YES" : "ENCRYPTED=DEFAULT");
    else if (!on)
        translation_replace(translation, cursor->at, ahead.at, "");
    *cursor = ahead;
    return true;
}

/* One that is not enforced keeps its name, for the statement that drops it. */
static bool translate_check(Translation *translation, Cursor *cursor)
{
    Cursor condition;
    if (!cursor_accept(cursor, "CHECK"))
        return false;
    if (!cursor_group(cursor, &condition) ||
        translation_respell(translation, cursor, "ENFORCED", "") ||
        !translation_respell(translation, cursor, "NOT ENFORCED", ""))
        return true;
    translation_replace(translation, condition.at, condition.end, "TRUE");
    translation_note(translation, "a CHECK that is not enforced becomes CHECK (TRUE)");
    return true;
}

/* MariaDB takes one only with no name, and as a column's last words. */
static bool lift_check(Translation *translation, Cursor *column)
{
    Cursor ahead = *column;
    if (cursor_accept(&ahead, "CONSTRAINT") && !cursor_sees(&ahead, "CHECK"))
        cursor_next(&ahead);
    bool named = ahead.at > column->at;
    if (!translate_check(translation, &ahead))
        return false;
    if (named || !(cursor_done(&ahead) || cursor_sees(&ahead, "FIRST|AFTER")))
        translation_lift(translation, (Cursor){column->list, column->at, ahead.at}, column->end);
    *column = ahead;
    return true;
}

static void translate_column(Translation *translation, Cursor column)
{
    translation_name_default_collation(translation, column);
    bool generated = cursor_has(column, "AS (");
    bool needs_value = !generated && cursor_has(column, "NOT NULL|PRIMARY KEY") &&
                       !cursor_has(column, "DEFAULT|AUTO_INCREMENT");
    translation_respell(translation, &column, "GEOMCOLLECTION", "GEOMETRYCOLLECTION");
    while (!cursor_done(&column)) {
        if (cursor_accept(&column, "AFTER|REFERENCES|SET")) {
            cursor_skip(&column);
        } else if (needs_value && translation_respell(translation, &column, "INVISIBLE", "")) {
            translation_note(translation, "an INVISIBLE column with no default becomes visible");
        } else if (!translation_drop_srid(translation, &column) &&
                   !lift_check(translation, &column) &&
                   !translation_respell(translation, &column, "VISIBLE", "") &&
                   !(generated && translation_respell(translation, &column, "NOT NULL|NULL", ""))) {
            cursor_skip(&column);
        }
    }
}

static bool drop_ngram(Translation *translation, Cursor *cursor)
{
    g_autofree char *parser = lexer_name(&cursor->list->lexer, cursor_peek(cursor, 2), NULL);
    if (!cursor_sees(cursor, "WITH PARSER") || !parser || !name_equal(parser, "ngram"))
        return false;
    translation_replace(translation, cursor->at, cursor->at + 3, "");
    cursor->at += 3;
    translation_note(translation, "a FULLTEXT index loses its ngram parser");
    return true;
}

static void translate_key_options(Translation *translation, Cursor options)
{
    while (!cursor_done(&options)) {
        if (!drop_ngram(translation, &options) &&
            !translation_respell(translation, &options, "INVISIBLE", "IGNORED") &&
            !translation_respell(translation, &options, "VISIBLE", "NOT IGNORED"))
            cursor_skip(&options);
    }
}

/* MariaDB cannot index an expression, and a plain index only makes queries faster. */
static bool translate_key(Translation *translation, Cursor key)
{
    if (translation_drops_expression_index(translation, key))
        return false;
    cursor_until(&key, "(|CHECK|FOREIGN");
    Cursor parts;
    if (!translate_check(translation, &key) && cursor_group(&key, &parts))
        translate_key_options(translation, key);
    return true;
}

static bool translate_clause(Translation *translation, Cursor clause)
{
    Cursor rest = clause;
    /* The index may be one that was left out. */
    if (cursor_accept(&rest, "DROP INDEX|DROP KEY|RENAME INDEX|RENAME KEY|ALTER INDEX")) {
        translation_append(translation, rest.at - 1, " IF EXISTS ");
        cursor_next(&rest);
        if (cursor_sees(&clause, "ALTER"))
            translate_key_options(translation, rest);
        return true;
    }
    if (!cursor_accept(&rest, "ALTER COLUMN|ALTER"))
        return translation_respell(translation, &rest, "DROP CHECK", "DROP CONSTRAINT");
    cursor_next(&rest);
    if (cursor_sees(&rest, "SET VISIBLE|SET INVISIBLE")) {
        translation_replace(translation, clause.at, clause.end, "");
        translation_note(translation, "a column keeps its visibility");
    }
    return true;
}

static void translate_options(Translation *translation, Cursor options, bool of_table)
{
    translation_name_table_collation(translation, options);
    while (!cursor_done(&options))
        if (!translate_encryption(translation, &options, of_table) &&
            !translation_drop_option(translation, &options,
                                     "COMPRESSION|AUTOEXTEND_SIZE|SECONDARY_ENGINE"))
            cursor_skip(&options);
}

const DialectRules FOR_MARIADB = {translate_json_arrows, translate_column, translate_key,
                                  translate_clause, translate_options};
