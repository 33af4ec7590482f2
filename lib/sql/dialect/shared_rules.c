/* The edits that more than one target needs. */
#include "lib/sql/dialect/translation.h"
#include "lib/sql/statement/clause.h"

/* Left unsaid, it would be one that takes 'a' and 'a ', or any two emoji, for the same key. */
void translation_name_default_collation(Translation *translation, Cursor cursor)
{
    if (!translation->context->utf8mb4_is_0900 || cursor_has(cursor, "COLLATE|BINARY"))
        return;
    cursor_until(&cursor, CHARSET_PHRASES);
    cursor_accept(&cursor, CHARSET_PHRASES);
    cursor_accept(&cursor, "=");
    g_autofree char *charset = lexer_name(&cursor.list->lexer, cursor_peek(&cursor, 0), NULL);
    if (!charset || !name_equal(charset, "utf8mb4"))
        return;
    g_autofree char *collation = dialect_collation("utf8mb4_0900_ai_ci", translation->target);
    g_autofree char *words = g_strconcat(" COLLATE ", collation, " ", NULL);
    translation_append(translation, cursor.at, words);
}

/* In ALTER TABLE, the collation may be a clause of its own. */
void translation_name_table_collation(Translation *translation, Cursor options)
{
    if (!cursor_has(cursor_of(options.list), ", COLLATE|, DEFAULT COLLATE"))
        translation_name_default_collation(translation, options);
}

bool translation_drop_checks(Translation *translation, Cursor column)
{
    bool dropped = false;
    while (cursor_until(&column, "CONSTRAINT|CHECK"), !cursor_done(&column)) {
        unsigned first = column.at;
        if (cursor_accept(&column, "CONSTRAINT") && !cursor_sees(&column, "CHECK"))
            cursor_next(&column);
        if (!cursor_accept(&column, "CHECK"))
            continue;
        cursor_skip(&column);
        cursor_accept(&column, "NOT ENFORCED|ENFORCED");
        translation_replace(translation, first, column.at, "");
        dropped = true;
    }
    return dropped;
}

bool translation_drop_visibility(Translation *translation, Cursor *column)
{
    if (cursor_sees(column, "INVISIBLE"))
        translation_note(translation, "an INVISIBLE column becomes visible");
    return translation_respell(translation, column, "INVISIBLE|VISIBLE", "");
}

bool translation_drop_srid(Translation *translation, Cursor *cursor)
{
    if (cursor_peek(cursor, 1).kind != TOKEN_NUMBER ||
        !translation_drop_option(translation, cursor, "SRID"))
        return false;
    translation_note(translation,
                     "a column loses its SRID attribute; each value keeps its own SRID");
    return true;
}

bool translation_drops_expression_index(Translation *translation, Cursor key)
{
    Cursor parts;
    if (!cursor_sees(&key, "KEY|INDEX") || (cursor_until(&key, "("), !cursor_group(&key, &parts)))
        return false;
    for (Cursor part; cursor_item(&parts, &part);) {
        if (cursor_sees(&part, "(")) {
            translation_note(translation, "an index on an expression is left out");
            return true;
        }
    }
    return false;
}
