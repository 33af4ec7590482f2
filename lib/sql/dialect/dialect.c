/* Walks a statement's columns, keys and options, and does what both directions need. */
#include "lib/sql/definition/table_internal.h"
#include "lib/sql/dialect/translation.h"

#define INDEX_WORDS "KEY|INDEX|UNIQUE|FULLTEXT|SPATIAL|PRIMARY|CONSTRAINT"

static void translate_collations(Translation *translation, Cursor cursor)
{
    while (!cursor_done(&cursor)) {
        if (!cursor_accept(&cursor, "COLLATE =|COLLATE")) {
            cursor_next(&cursor);
            continue;
        }
        g_autofree char *name = lexer_name(&cursor.list->lexer, cursor_peek(&cursor, 0), NULL);
        g_autofree char *lower = name ? g_ascii_strdown(name, -1) : NULL;
        if (!lower || lower[strspn(lower, "abcdefghijklmnopqrstuvwxyz0123456789_")])
            continue;
        g_autofree char *nearest = dialect_collation(lower, translation->target);
        if (!g_str_equal(nearest, lower))
            translation_replace(translation, cursor.at, cursor.at + 1, nearest);
    }
}

static bool source_honours_references(const TokenList *list)
{
    return column_references_count(list->lexer.mariadb, list->lexer.server_version);
}

static bool target_honours_references(const DbServer *target)
{
    return target->flavor != DB_TIDB &&
           column_references_count(server_is_mariadb(target), target->version);
}

/* Rows that a foreign key changes are not in the binlog, so it must exist on both sides or neither.
 */
static void translate_references(Translation *translation, Cursor column)
{
    bool honoured = source_honours_references(translation->list);
    Cursor name = {column.list, column.at, column.at + 1};
    cursor_until(&column, "REFERENCES");
    if (cursor_done(&column) || honoured == target_honours_references(translation->target))
        return;
    Cursor part = column;
    cursor_next(&column);
    column_skip_references(&column);
    part.end = column.at;
    if (!honoured) {
        translation_replace(translation, part.at, part.end, "");
        return;
    }
    g_autoptr(GString) key = g_string_new("FOREIGN KEY (");
    translation_write(translation, name, key);
    translation_prepend(translation, part.at, g_string_append(key, ") ")->str);
    for (unsigned back = 1; back <= 2 && part.at > name.end + back; back++)
        if (token_is(token_list_at(part.list, part.at - back), "CONSTRAINT")) {
            part.at -= back;
            break;
        }
    translation_lift(translation, part, column.end);
}

static void translate_column(Translation *translation, Cursor column)
{
    Cursor after_name = column;
    cursor_next(&after_name);
    if (translation->family)
        translation->family->column(translation, after_name);
    translate_references(translation, column);
}

/* False if it is to be left out. */
static bool translate_element(Translation *translation, Cursor element)
{
    if (cursor_sees(&element, INDEX_WORDS "|CHECK|FOREIGN"))
        return !translation->family || translation->family->key(translation, element);
    translate_column(translation, element);
    return true;
}

static void translate_elements(Translation *translation, Cursor list)
{
    unsigned first = list.at;
    for (Cursor element; cursor_item(&list, &element);) {
        if (translate_element(translation, element))
            continue;
        bool leads = element.at == first; /* its comma follows it */
        translation_replace(translation, leads ? first : element.at - 1,
                            leads ? list.at : element.end, "");
        first = leads ? list.at : first;
    }
}

/* What one family can do in place or with no lock, the other may not. */
static void relax_methods(Translation *translation, Cursor cursor)
{
    while (!cursor_done(&cursor)) {
        if (cursor_accept(&cursor, "ALGORITHM =|ALGORITHM|LOCK =|LOCK"))
            translation_respell(translation, &cursor, "INSTANT|NOCOPY|INPLACE|NONE|SHARED",
                                "DEFAULT");
        else
            cursor_skip(&cursor);
    }
}

static void translate_clause(Translation *translation, Cursor clause)
{
    const DialectRules *family = translation->family;
    Cursor rest = clause;
    Cursor list;
    translation->adding = false;
    if (cursor_accept(&rest, "ADD COLUMN|ADD|MODIFY COLUMN|MODIFY")) {
        translation->adding = !cursor_group(&rest, &list);
        if (!translation->adding)
            translate_elements(translation, list);
        else if (!cursor_sees(&rest, "PARTITION") && !translate_element(translation, rest))
            translation_replace(translation, clause.at, clause.end, "");
    } else if (cursor_accept(&rest, "CHANGE COLUMN|CHANGE")) {
        translation->adding = true;
        cursor_next(&rest);
        translate_column(translation, rest);
    } else if (family && !family->clause(translation, clause) &&
               !cursor_sees(&clause, "DROP|RENAME|ALTER|ORDER")) {
        relax_methods(translation, clause);
        family->options(translation, clause, true);
    }
    if (clause.at < clause.end && translation_is_blank(translation, clause))
        translation_replace(translation, clause.at, clause.end, "LOCK=DEFAULT");
}

static void skip_name(Cursor *cursor)
{
    cursor_accept(cursor, "IF NOT EXISTS|IF EXISTS");
    cursor_next(cursor);
    if (cursor_accept(cursor, "."))
        cursor_next(cursor);
}

static void translate_create_table(Translation *translation, Cursor cursor)
{
    Cursor list;
    skip_name(&cursor);
    if (!cursor_group(&cursor, &list))
        return;
    translate_elements(translation, list);
    if (!translation->family)
        return;
    Cursor options = cursor_until(&cursor, "PARTITION BY");
    translation->family->options(translation, options, true);
    /* They mean nothing here, and must not be left beside an option that is gone. */
    while (cursor_until(&options, ","), translation_respell(translation, &options, ",", ""))
        continue;
}

/* The statements that only a change of family affects. False if nothing is left to do. */
static bool translate_other(Translation *translation, Cursor cursor)
{
    const DialectRules *family = translation->family;
    bool creates = cursor_sees(&cursor, "CREATE");
    if (cursor_accept(&cursor, "CREATE DATABASE|CREATE SCHEMA|ALTER DATABASE|ALTER SCHEMA")) {
        skip_name(&cursor);
        family->options(translation, cursor, false);
        return creates || !translation_is_blank(translation, cursor);
    }
    if (cursor_sees(&cursor, "DROP INDEX")) {
        family->clause(translation, cursor);
    } else if (!cursor_accept(&cursor, "CREATE") || !cursor_sees(&cursor, INDEX_WORDS)) {
        return true;
    } else if (!family->key(translation, cursor)) {
        return false;
    }
    relax_methods(translation, cursor);
    return true;
}

static void translate_statement(Translation *translation, Cursor statement)
{
    Cursor cursor = statement;
    if (translation->family) {
        translate_collations(translation, statement);
        translation->family->tokens(translation, statement);
    }
    if (cursor_accept(&cursor, "CREATE TABLE")) {
        translate_create_table(translation, cursor);
    } else if (cursor_accept(&cursor, "ALTER TABLE|ALTER IGNORE TABLE")) {
        skip_name(&cursor);
        for (Cursor clause; cursor_item(&cursor, &clause);)
            translate_clause(translation, clause);
    } else if (translation->family && !translate_other(translation, statement)) {
        translation_replace(translation, statement.at, statement.end, "");
    }
}

GString *dialect_translate(Slice text, const SqlContext *context, const DbServer *target,
                           GPtrArray *notes, GError **error)
{
    g_autoptr(TokenList) list = token_list_new(text, context);
    bool to_mariadb = server_is_mariadb(target);
    const DialectRules *family = to_mariadb ? &FOR_MARIADB : &FOR_MYSQL;
    if (context->mariadb == to_mariadb)
        family = NULL;
    if (!family && source_honours_references(list) == target_honours_references(target))
        return g_string_new_len((const char *)text.data, (gssize)text.size);
    if (!token_list_complete(list, error))
        return NULL;
    Cursor all = {list, 0, list->tokens->len};
    g_autofree TokenEdit *edits = g_new0(TokenEdit, all.end + 1);
    Translation translation = {list, context, target, family, edits, notes, false};
    for (Cursor rest = all; !cursor_done(&rest); cursor_next(&rest))
        translate_statement(&translation, cursor_until(&rest, ";"));

    GString *sql = g_string_sized_new(text.size);
    if (!translation_is_blank(&translation, all)) {
        Slice first = token_list_at(list, 0).text;
        Slice last = token_list_at(list, all.end - 1).text;
        g_string_append_len(sql, (const char *)text.data, first.data - text.data);
        translation_write(&translation, all, sql);
        const uint8_t *end = last.data + last.size;
        g_string_append_len(sql, (const char *)end, text.data + text.size - end);
    }
    for (unsigned i = 0; i <= all.end; i++) {
        g_free(edits[i].before);
        g_free(edits[i].instead);
        g_free(edits[i].after);
    }
    return sql;
}
