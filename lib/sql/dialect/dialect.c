/* Walks a statement's columns, keys and options, and does what both directions need. */
#include "lib/base/error.h"
#include "lib/sql/definition/table_internal.h"
#include "lib/sql/dialect/translation.h"

enum {
    LATEST_VERSION = 999999
};

#define INDEX_WORDS "KEY|INDEX|UNIQUE|FULLTEXT|SPATIAL|PRIMARY|CONSTRAINT"

/* FOR_TIDB does this itself, together with the character sets. */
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
    if (translation->rules)
        translation->rules->column(translation, after_name);
    else
        translate_references(translation, column);
}

/* False if it is to be left out. */
static bool translate_element(Translation *translation, Cursor element)
{
    if (cursor_sees(&element, INDEX_WORDS "|CHECK|FOREIGN"))
        return !translation->rules || translation->rules->key(translation, element);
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
    const DialectRules *rules = translation->rules;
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
    } else if (rules && rules->clause && rules->options && !rules->clause(translation, clause) &&
               !cursor_sees(&clause, "DROP|RENAME|ALTER|ORDER")) {
        relax_methods(translation, clause);
        rules->options(translation, clause, true);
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
    if (!translation->rules || !translation->rules->options)
        return;
    Cursor options = cursor_until(&cursor, "PARTITION BY");
    translation->rules->options(translation, options, true);
    /* They mean nothing here, and must not be left beside an option that is gone. */
    while (cursor_until(&options, ","), translation_respell(translation, &options, ",", ""))
        continue;
}

/* The statements that only a change of family affects. False if nothing is left to do. */
static bool translate_other(Translation *translation, Cursor cursor)
{
    const DialectRules *rules = translation->rules;
    bool creates = cursor_sees(&cursor, "CREATE");
    if (cursor_accept(&cursor, "CREATE DATABASE|CREATE SCHEMA|ALTER DATABASE|ALTER SCHEMA")) {
        skip_name(&cursor);
        if (rules->options)
            rules->options(translation, cursor, false);
        return creates || cursor_done(&cursor) || !translation_is_blank(translation, cursor);
    }
    if (cursor_sees(&cursor, "DROP INDEX")) {
        if (rules->clause)
            rules->clause(translation, cursor);
    } else if (!cursor_accept(&cursor, "CREATE") || !cursor_sees(&cursor, INDEX_WORDS)) {
        return true;
    } else if (!rules->key(translation, cursor)) {
        return false;
    }
    relax_methods(translation, cursor);
    return true;
}

static void translate_statement(Translation *translation, Cursor statement)
{
    Cursor cursor = statement;
    if (!translation->rules)
        translation_quote_reserved(translation, statement);
    else if (translation->rules->options && server_can(translation->target, HAS_MYSQL_COLLATIONS))
        translate_collations(translation, statement);
    if (translation->rules && translation->rules->tokens)
        translation->rules->tokens(translation, statement);
    if (cursor_accept(&cursor, "CREATE TABLE")) {
        translate_create_table(translation, cursor);
    } else if (cursor_accept(&cursor, "ALTER TABLE|ALTER IGNORE TABLE")) {
        skip_name(&cursor);
        for (Cursor clause; cursor_item(&cursor, &clause);)
            translate_clause(translation, clause);
    } else if (translation->rules && !translate_other(translation, statement)) {
        translation_replace(translation, statement.at, statement.end, "");
    }
}

/* Takes one step, and replaces sql. */
static bool take_step(Translation translation, GString *sql, GError **error)
{
    g_autofree char *bytes = g_memdup2(sql->str, sql->len + 1);
    Slice text = translation.text = slice_of(bytes, sql->len);
    GError *failure = NULL;
    translation.failure = &failure;
    g_autoptr(TokenList) list = translation.list = token_list_new(text, translation.context);
    if (!token_list_complete(list, error))
        return false;
    Cursor all = {list, 0, list->tokens->len};
    g_autofree TokenEdit *edits = translation.edits = g_new0(TokenEdit, all.end + 1);
    for (Cursor rest = all; !cursor_done(&rest); cursor_next(&rest))
        translate_statement(&translation, cursor_until(&rest, ";"));
    g_clear_pointer(&translation.afterwards, table_def_free);

    g_string_truncate(sql, 0);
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
    return !failure || error_move(error, &failure);
}

static bool may_lack_sequence(const SqlContext *context, const DbServer *target)
{
    return context->mariadb && !server_can(target, HAS_SEQUENCES);
}

/* statement may be NULL. */
static bool refuse_sequence(const Statement *statement, const DbServer *target, GError **error)
{
    if (!statement || !statement_is_of_sequence(statement))
        return true;
    error_report(error, ERROR_UNSUPPORTED, "MariaDB's sequences are not supported by a %s target",
                 server_kind_name(target));
    return error_set_hint(error, "leave the sequence out with the task's block-allow list");
}

static GString *translate(Slice text, Translation model, GError **error)
{
    const SqlContext *context = model.context;
    const DbServer *source = &model.source, *target = model.target;
    model.source =
        (DbServer){.flavor = context->mariadb ? DB_MARIADB : DB_MYSQL,
                   .version = context->server_version ? context->server_version : LATEST_VERSION};
    g_autoptr(GString) sql = g_string_new_len((const char *)text.data, (gssize)text.size);
    if (source->flavor == target->flavor && source->version == target->version)
        return g_steal_pointer(&sql);
    if (!take_step(model, sql, error))
        return NULL;
    const DialectRules *steps[] = {
        !server_can(source, ENFORCES_CHECKS) && server_can(target, ENFORCES_CHECKS) ? &FROM_MYSQL57
                                                                                    : NULL,
        context->mariadb == server_is_mariadb(target) ? NULL
        : context->mariadb                            ? &FOR_MYSQL
                                                      : &FOR_MARIADB,
        server_can(source, READS_LATER_DDL) && !server_can(target, READS_LATER_DDL) ? &FOR_MYSQL57
                                                                                    : NULL,
        server_can(target, HAS_MYSQL_COLLATIONS) ? NULL : &FOR_TIDB,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        model.rules = steps[i];
        if (model.rules && !take_step(model, sql, error))
            return NULL;
    }
    return g_steal_pointer(&sql);
}

GString *dialect_translate(Slice text, const SqlContext *context, const DbServer *target,
                           GPtrArray *notes, GError **error)
{
    g_autoptr(Statement) statement =
        may_lack_sequence(context, target) ? statement_parse(text, context, NULL) : NULL;
    if (!refuse_sequence(statement, target, error))
        return NULL;
    return translate(text, (Translation){.context = context, .target = target, .notes = notes},
                     error);
}

/* statement may be NULL. */
static bool read_altered_table(const Statement *statement, const DefinitionReader *reader,
                               char **definition, GError **error)
{
    StatementKind kind = statement ? statement_kind(statement) : STATEMENT_UNKNOWN;
    return (kind != STATEMENT_ALTER_TABLE && kind != STATEMENT_DROP_INDEX) ||
           reader->read(reader->data, &statement_part(statement, 0)->table, definition, error);
}

GString *dialect_translate_on(Slice text, const SqlContext *context, const DbServer *target,
                              const DefinitionReader *reader, const TableDef *original,
                              GPtrArray *notes, GError **error)
{
    bool has_conditions = context->mariadb && !server_is_mariadb(target);
    bool needs_table =
        !server_can(target, READS_LATER_DDL) || !server_can(target, HAS_MYSQL_COLLATIONS);
    SqlContext routed = *context;
    routed.fold_names = false; /* the names are the target's by now */
    g_autoptr(Statement) statement =
        has_conditions || needs_table
            ? statement_parse(text, &routed, has_conditions ? error : NULL)
            : NULL;
    g_autofree char *definition = NULL;
    if ((has_conditions && !statement) ||
        (may_lack_sequence(context, target) && !refuse_sequence(statement, target, error)) ||
        (needs_table && !read_altered_table(statement, reader, &definition, error)))
        return NULL;
    g_autoptr(GString) decided = NULL;
    if (has_conditions && !(decided = conditions_resolve(statement, text, reader, error)))
        return NULL;
    return translate(decided ? slice_of(decided->str, decided->len) : text,
                     (Translation){.context = context,
                                   .target = target,
                                   .definition = definition,
                                   .original = original,
                                   .notes = notes},
                     error);
}
