/* Where a synonym is not certain, or a clause is not understood, the spellings stay apart: that
 * stops a task, whereas a false likeness would change the target in a way that no shard asked. */
#include "lib/db/quote.h"
#include "lib/sql/effect/meaning_private.h"

#define BYTE_WORDS "BINARY|VARBINARY|BYTE|BLOB|TINYBLOB|MEDIUMBLOB|LONGBLOB"

static const uint64_t SQL_MODE_PIPES_AS_CONCAT = 1 << 1;

void meaning_append_name(GString *out, const PartReader *reading, Token name)
{
    if (name.kind == TOKEN_END)
        return;
    g_autofree char *written = lexer_name(&reading->statement->list->lexer, name, NULL);
    g_autofree char *folded = written ? name_fold(written) : NULL;
    g_string_append_c(out, ' ');
    if (folded)
        quote_name(out, folded);
    else
        quote_hex(out, name.text);
}

void meaning_append_table(GString *out, const PartReader *reading, Cursor *cursor)
{
    const Mark *mark = statement_mark_at(reading->statement, cursor);
    if (!mark)
        return;
    cursor->at = mark->end;
    g_auto(TableName) routed = {0};
    const TableName *name =
        router_route(reading->router, &mark->name, &routed, NULL) ? &routed : &mark->name;
    if (table_name_equal(&mark->name, &reading->part->visible.table))
        g_string_append(out, " ITSELF");
    else
        sql_append(out, " %t", name->schema, name->table);
}

static int compare_words(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void meaning_append_sorted(GString *out, GPtrArray *words)
{
    g_ptr_array_sort(words, compare_words);
    for (guint i = 0; i < words->len; i++)
        sql_append(out, " %s", words->pdata[i]);
    g_ptr_array_unref(words);
}

static void append_key_parts(GString *out, const PartReader *reading, Cursor parts)
{
    g_string_append(out, " (");
    for (Cursor item; cursor_item(&parts, &item);) {
        if (!cursor_sees(&item, "("))
            meaning_append_name(out, reading, cursor_next(&item));
        Cursor inside;
        if (cursor_group(&item, &inside))
            spelling_append_expression(out, reading->statement, inside);
        cursor_accept(&item, "ASC");
        spelling_append(out, reading->statement, item, PLACE_ATTRIBUTES);
        g_string_append(out, cursor_done(&parts) ? "" : ",");
    }
    g_string_append(out, " )");
}

/* A key or a CHECK. */
static void append_constraint(GString *out, const PartReader *reading)
{
    const Clause *clause = &reading->clause;
    sql_append(out, "ADD %s", clause->words);
    GPtrArray *settings = strings_new();
    Cursor rest = clause->rest, before = cursor_until(&rest, "("), inside = {rest.list, 0, 0};
    cursor_group(&rest, &inside);
    meaning_read_settings(reading, cursor_until(&before, "ON"), settings);
    meaning_read_settings(reading, rest, settings);

    /* In MySQL such a name is the index's alone. */
    if (clause->key == KEY_FOREIGN && clause->constraint.kind == TOKEN_END &&
        clause->name.kind != TOKEN_END)
        g_string_append(out, " INDEX");
    if (clause->key != KEY_PRIMARY)
        meaning_append_name(out, reading, clause_key_name(clause));
    if (clause->key == KEY_NONE)
        spelling_append_expression(out, reading->statement, inside);
    else
        append_key_parts(out, reading, inside);
    meaning_append_sorted(out, settings);
}

static void append_other(GString *out, const PartReader *reading)
{
    const Clause *clause = &reading->clause;
    const Statement *statement = reading->statement;
    Cursor rest = clause->rest;
    if (clause->kind == CLAUSE_DROP_PRIMARY_KEY) {
        g_string_append(out, "DROP PRIMARY KEY");
        return;
    }
    g_string_append(out, clause->words);
    meaning_append_name(out, reading, clause->name);
    meaning_append_name(out, reading, clause->new_name);
    if (clause->kind == CLAUSE_DROP_INDEX || clause->kind == CLAUSE_DROP_COLUMN)
        return; /* ON, ALGORITHM, RESTRICT and CASCADE change nothing */
    if (clause->kind == CLAUSE_COLUMN_DEFAULT && cursor_accept(&rest, "SET DEFAULT")) {
        /* The type is not known. As text, 1 is '1' and nothing else is taken for it. */
        g_autofree char *value = spelling_of_default(statement, rest, COLUMN_VARCHAR);
        sql_append(out, " SET DEFAULT %s", value ? value : "NULL");
    } else if (clause->kind == CLAUSE_RENAME_TABLE) {
        meaning_append_table(out, reading, &rest);
    } else if (clause->kind == CLAUSE_EXCHANGE_PARTITION) {
        meaning_append_name(out, reading, cursor_next(&rest));
        cursor_accept(&rest, "WITH TABLE");
        meaning_append_table(out, reading, &rest);
    } else if (clause->detail == DETAIL_CONVERT) {
        GPtrArray *settings = strings_new();
        meaning_read_settings(reading, rest, settings);
        meaning_append_sorted(out, settings);
    } else {
        cursor_accept(&rest, "NO_WRITE_TO_BINLOG|LOCAL");
        TokenPlace place = clause->detail == DETAIL_NAME_LIST ? PLACE_EXPRESSION : PLACE_ATTRIBUTES;
        spelling_append(out, statement, rest,
                        g_str_equal(clause->words, "PARTITION BY") ? PLACE_OPTIONS : place);
    }
}

static bool names_charset(const Statement *statement)
{
    for (unsigned i = 0; i < statement_part_count(statement); i++)
        if (statement_part(statement, i)->clause == CLAUSE_CHARSET)
            return true;
    return false;
}

static void add_options(const PartReader *reading)
{
    meaning_read_settings(reading, reading->clause.rest, reading->meanings);
    if (reading->clause.kind != CLAUSE_COLLATION || names_charset(reading->statement))
        return;
    Options options = {0};
    g_auto(Encoding) implied = {0};
    options_read(reading->clause.rest, &options);
    if (encoding_apply(&implied, &reading->statement->list->lexer, &options, NULL, NULL) &&
        implied.charset)
        g_ptr_array_add(reading->meanings, g_strconcat("CHARSET ", implied.charset, NULL));
}

static bool is_ascii(Slice text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] > 0x7f)
            return false;
    return true;
}

/* What the statement's head and session add to the sense of a part's words. */
static char *describe_setting(const Statement *statement, const Part *part)
{
    const Lexer *lexer = &statement->list->lexer;
    bool has_pipes = false, takes_bytes = false, has_wide_string = false;
    for (Cursor cursor = part->tokens; !cursor_done(&cursor); cursor_next(&cursor)) {
        Token token = cursor_peek(&cursor, 0);
        has_pipes |= token_is(token, "||");
        takes_bytes |= cursor_sees(&cursor, BYTE_WORDS) ||
                       (token.kind == TOKEN_WORD && token.text.data[0] == '_');
        has_wide_string |= token.kind == TOKEN_STRING && !is_ascii(token.text);
    }
    GString *setting = g_string_new(NULL);
    if (cursor_sees(&statement->head, "ALTER IGNORE|ALTER ONLINE IGNORE"))
        g_string_append(setting, " IGNORING ERRORS");
    if (has_pipes && (lexer->sql_mode & SQL_MODE_PIPES_AS_CONCAT))
        g_string_append(setting, " WITH PIPES_AS_CONCAT");
    if (takes_bytes && has_wide_string && !g_str_has_prefix(charset_name(lexer->charset), "utf8"))
        sql_append(setting, " WRITTEN IN %s", charset_name(lexer->charset));
    return g_string_free(setting, false);
}

static void add_clause(const PartReader *reading)
{
    const Clause *clause = &reading->clause;
    GString *out = g_string_new(NULL);
    if (reading->statement->replaces) {
        meaning_append_name(g_string_append(out, "DROP INDEX"), reading, clause->name);
        g_ptr_array_add(reading->meanings, g_strdup(out->str));
        g_string_truncate(out, 0);
    }
    if (clause->adds && clause->detail != DETAIL_PERIOD)
        append_constraint(out, reading);
    else
        append_other(out, reading);
    g_ptr_array_add(reading->meanings, g_string_free(out, false));
}

void statement_part_add_meanings(const Statement *statement, unsigned index, const Router *router,
                                 GPtrArray *meanings)
{
    const Part *part = statement_part_at(statement, index);
    PartReader reading = {statement, router, part, clause_of_part(statement, part), meanings};
    guint first = meanings->len;
    if (reading.clause.kind == CLAUSE_ADD_COLUMN || reading.clause.kind == CLAUSE_MODIFY_COLUMN)
        meaning_add_column(&reading);
    else if (reading.clause.words)
        add_clause(&reading);
    else
        add_options(&reading);

    g_autofree char *setting = describe_setting(statement, part);
    for (guint i = first; i < meanings->len; i++) {
        g_autofree char *bare = meanings->pdata[i];
        meanings->pdata[i] = g_strconcat(bare, setting, NULL);
    }
}
