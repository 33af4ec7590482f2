/* MySQL 5.7 parses a CHECK and the direction of a key part, and then ignores both. Later servers
 * would act on them, and refuse rows that the source has. It also names some foreign keys, and
 * sorts groups, in ways of its own. */
#include "lib/sql/dialect/translation.h"

#define IGNORED_CHECK "a CHECK that the source ignores is left out"

static void translate_column(Translation *translation, Cursor column)
{
    if (translation_drop_checks(translation, column))
        translation_note(translation, IGNORED_CHECK);
}

static bool translate_key(Translation *translation, Cursor key)
{
    Cursor parts;
    cursor_until(&key, "(|CHECK|FOREIGN");
    if (cursor_sees(&key, "CHECK")) {
        translation_note(translation, IGNORED_CHECK);
        return false;
    }
    if (!server_can(&translation->source, HAS_DESCENDING_INDEXES) && cursor_group(&key, &parts))
        while (cursor_until(&parts, "ASC|DESC"),
               translation_respell(translation, &parts, "ASC|DESC", ""))
            continue;
    return true;
}

/* cursor has the clauses of ALTER TABLE. A change of a column counts as one that needs a copy. */
static bool runs_in_place(Cursor cursor)
{
    if (cursor_has(cursor, "ALGORITHM = INPLACE|ALGORITHM INPLACE|LOCK = NONE|LOCK NONE"))
        return true;
    return !cursor_has(cursor, "ALGORITHM = COPY|ALGORITHM COPY|MODIFY|CHANGE|CONVERT TO|ORDER BY");
}

/* With foreign_key_checks off, a key is added in place, and then takes the name of its index. */
static void name_foreign_keys(Translation *translation, Cursor cursor)
{
    if (!translation->context->skips_foreign_keys || !cursor_sees(&cursor, "ALTER") ||
        !runs_in_place(cursor))
        return;
    while (cursor_until(&cursor, "ADD"), cursor_accept(&cursor, "ADD")) {
        unsigned first = cursor.at;
        if (cursor_accept(&cursor, "CONSTRAINT") && !cursor_sees(&cursor, "FOREIGN"))
            cursor_next(&cursor);
        if (!cursor_accept(&cursor, "FOREIGN KEY") || cursor_sees(&cursor, "("))
            continue;
        translation_replace(translation, first, cursor.at, "CONSTRAINT");
        translation_append(translation, cursor.at, " FOREIGN KEY");
    }
}

/* cursor has what follows GROUP BY, up to the end of the statement or of its brackets. In a UNION,
 * ORDER BY would be that of the whole. */
static void sort_groups(Translation *translation, Cursor cursor, bool in_union)
{
    Cursor groups = cursor_until(&cursor, "WITH|HAVING|ORDER BY|LIMIT|UNION");
    Cursor query = cursor_until(&cursor, "UNION");
    bool rolls_up = cursor_sees(&query, "WITH ROLLUP"), is_sorted = cursor_has(query, "ORDER BY");
    bool has_direction = cursor_has(groups, "ASC|DESC"), is_limited = cursor_has(query, "LIMIT");
    /* ORDER BY would move the totals, and so change the rows that a LIMIT lets through. */
    if (rolls_up && is_limited)
        return;
    g_autoptr(GString) order = g_string_new(" ORDER BY ");
    translation_write(translation, groups, order);
    while (cursor_until(&groups, "ASC|DESC"),
           translation_respell(translation, &groups, "ASC|DESC", ""))
        continue;
    cursor_until(&query, "LIMIT");
    if (rolls_up && has_direction)
        translation_note(translation, "the order of a GROUP BY with ROLLUP is left out");
    else if (!rolls_up && !is_sorted && !in_union && (has_direction || is_limited))
        translation_append(translation, query.at - 1, order->str);
}

/* GROUP BY sorts on 5.7, where later versions need ORDER BY. Inner queries come first, as an outer
 * one repeats their text. */
static void translate_groups(Translation *translation, Cursor all)
{
    for (Cursor cursor = all, inside; !cursor_done(&cursor);)
        if (cursor_group(&cursor, &inside))
            translate_groups(translation, inside);
        else
            cursor_next(&cursor);
    bool is_union = cursor_has(all, "UNION");
    while (cursor_until(&all, "GROUP BY"), cursor_accept(&all, "GROUP BY"))
        sort_groups(translation, all, is_union);
}

static void translate_tokens(Translation *translation, Cursor all)
{
    name_foreign_keys(translation, all);
    if (!server_is_mariadb(translation->target))
        translate_groups(translation, all);
}

const DialectRules FROM_MYSQL57 = {
    .tokens = translate_tokens, .column = translate_column, .key = translate_key};
