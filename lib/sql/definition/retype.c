#include "lib/sql/definition/retype.h"

#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/sql/definition/column_type.h"
#include "lib/sql/definition/show_create.h"
#include "lib/sql/definition/spelling.h"
#include "lib/sql/statement/clause.h"

/* Copies a text from start to end, with some of its tokens replaced. */
typedef struct {
    const Retyping *retyping;
    TokenList *list;
    const char *copied; /* out has the text up to here */
    GString *out;
    GError *error; /* the first */
} Retyper;

/* The clauses of ALTER TABLE, or the elements of CREATE TABLE. Sets *options to what follows the
 * elements. */
static GArray *list_clauses(const Statement *statement, Cursor *options)
{
    GArray *clauses = ARRAY_OF(Clause);
    *options = (Cursor){statement->list, 0, 0};
    if (statement->kind != STATEMENT_CREATE_TABLE) {
        for (unsigned i = 0; i < statement_part_count(statement); i++) {
            Clause clause = clause_of_part(statement, statement_part_at(statement, i));
            g_array_append_val(clauses, clause);
        }
        return clauses;
    }
    *options = statement_part_at(statement, 0)->tokens;
    options->at = statement_mark_at(statement, options)->end;
    Cursor list = {statement->list, 0, 0};
    cursor_group(options, &list);
    for (Cursor item; cursor_item(&list, &item);) {
        Clause clause = clause_read_element(item);
        g_array_append_val(clauses, clause);
    }
    return clauses;
}

static bool is_named(const Statement *statement, Token token, const char *name)
{
    g_autofree char *written = lexer_name(&statement->list->lexer, token, NULL);
    return written && name_equal(written, name);
}

ColumnOrigin retype_find_origin(const Statement *statement, const char *name)
{
    ColumnOrigin origin = {g_strdup(name), statement->kind == STATEMENT_CREATE_TABLE, false};
    for (unsigned i = 0; !origin.defined && i < statement_part_count(statement); i++) {
        Clause clause = clause_of_part(statement, statement_part_at(statement, i));
        if (clause.kind < CLAUSE_ADD_COLUMN || clause.kind > CLAUSE_COLUMN_DEFAULT ||
            clause.kind == CLAUSE_DROP_COLUMN ||
            !is_named(statement, clause_column_name(&clause), name))
            continue;
        if (clause.kind == CLAUSE_COLUMN_DEFAULT) {
            origin.gets_default |= cursor_sees(&clause.rest, "SET DEFAULT");
            continue;
        }
        g_free(origin.old_name);
        origin.old_name =
            clause.adds ? NULL : lexer_name(&statement->list->lexer, clause.name, NULL);
        origin.defined = clause.kind != CLAUSE_RENAME_COLUMN;
    }
    return origin;
}

bool retype_converts(const Statement *statement)
{
    for (unsigned i = 0;
         statement->kind == STATEMENT_ALTER_TABLE && i < statement_part_count(statement); i++)
        if (clause_of_part(statement, statement_part_at(statement, i)).detail == DETAIL_CONVERT)
            return true;
    return false;
}

static void copy_up_to(Retyper *retyper, const void *place)
{
    g_string_append_len(retyper->out, retyper->copied, (const char *)place - retyper->copied);
    retyper->copied = place;
}

/* For a session in which a backslash is an ordinary character. */
static char *without_escapes(const char *sql)
{
    Lexer lexer = lexer_of(slice_of_string(sql), &(SqlContext){0});
    GString *out = g_string_new(NULL);
    for (Token token; lexer_next(&lexer, &token, NULL) && token.kind != TOKEN_END;) {
        if (token.kind != TOKEN_STRING)
            continue;
        g_autoptr(GString) value = g_string_new(NULL);
        lexer_append_value(&lexer, token, value);
        g_string_replace(value, "'", "''", 0);
        g_string_append_len(out, sql, (const char *)token.text.data - sql);
        g_string_append_printf(out, "'%s'", value->str);
        sql = (const char *)token.text.data + token.text.size;
    }
    return g_string_free(g_string_append(out, sql), false);
}

/* Has words, in UTF-8, stand for the tokens from first up to end. With none, they go before first.
 */
static void replace(Retyper *retyper, unsigned first, unsigned end, const char *words)
{
    const Lexer *lexer = &retyper->list->lexer;
    Slice last = token_list_at(retyper->list, end - 1).text;
    copy_up_to(retyper,
               first < end ? token_list_at(retyper->list, first).text.data : last.data + last.size);
    retyper->copied = (const char *)last.data + last.size;
    g_autofree char *plain =
        lexer->sql_mode & SQL_MODE_NO_BACKSLASH_ESCAPES ? without_escapes(words) : NULL;
    g_string_append_c(retyper->out, ' ');
    if (!retyper->error)
        charset_encode(lexer->charset, plain ? plain : words, retyper->out, &retyper->error);
    g_string_append_c(retyper->out, ' ');
}

/* The cursor is after DEFAULT or ON UPDATE, whose first token is first. A clock must have as many
 * digits as its column, and MySQL takes a TEXT's default only in brackets. */
static void retype_value(Retyper *retyper, Cursor *cursor, unsigned first, const ColumnDef *column)
{
    Cursor value = spelling_take_default(cursor);
    bool is_long = column->type == COLUMN_TEXT || column->type == COLUMN_JSON;
    if (cursor_sees(&value, NOW_PHRASES) && !is_long) {
        g_autofree char *now = g_strdup_printf("CURRENT_TIMESTAMP(%u)", column->scale);
        replace(retyper, value.at, value.end, now);
    } else if (!is_long || cursor_done(&value) || cursor_sees(&value, "NULL")) {
        return;
    } else if (!retyper->retyping->text_takes_default) {
        replace(retyper, first, value.end, "");
    } else if (!cursor_sees(&value, "(")) {
        replace(retyper, value.at, value.at, "(");
        replace(retyper, value.end, value.end, ")");
    }
}

static void append_default(const Retyper *retyper, const ColumnDef *column, GString *words)
{
    const char *value = column->default_value;
    bool is_long = column->type == COLUMN_TEXT || column->type == COLUMN_JSON;
    if (value && (!is_long || retyper->retyping->text_takes_default))
        g_string_append_printf(words, is_long && *value != '(' ? " DEFAULT (%s)" : " DEFAULT %s",
                               value);
}

/* cursor has what follows the column's name. With sets_default, column's default counts too. */
static void retype_column(Retyper *retyper, Cursor cursor, const ColumnDef *column,
                          bool sets_default)
{
    unsigned first = cursor.at;
    bool serial = cursor_sees(&cursor, "SERIAL");
    /* An older server's TIMESTAMP is NOT NULL without saying so. */
    bool implies_not_null = cursor_sees(&cursor, "TIMESTAMP") && !column->nullable &&
                            !column->generated && !cursor_has(cursor, "NOT NULL");
    type_name_read(&cursor);
    if (cursor_sees(&cursor, "("))
        cursor_skip(&cursor);
    g_autofree char *type = column_def_format_exact_type(column);
    /* In MariaDB's DDL, the dialect takes JSON for a LONGTEXT, but leaves MySQL's comments alone.
     */
    bool hides = column->type == COLUMN_JSON && retyper->list->lexer.mariadb;
    g_autoptr(GString) words = g_string_new(hides ? "/*!50708 JSON */" : type);
    g_string_append(words, serial             ? " NOT NULL AUTO_INCREMENT UNIQUE"
                           : implies_not_null ? " NOT NULL"
                                              : "");
    if (sets_default)
        append_default(retyper, column, words);
    replace(retyper, first, cursor.at, words->str);
    while (!cursor_done(&cursor) && !cursor_sees(&cursor, "AFTER|REFERENCES")) {
        first = cursor.at;
        if (cursor_accept(&cursor, "UNSIGNED|SIGNED|ZEROFILL|BINARY|BYTE|ASCII|UNICODE")) {
            replace(retyper, first, cursor.at, "");
        } else if (cursor_accept(&cursor, CHARSET_PHRASES "|COLLATE")) {
            cursor_next(&cursor);
            replace(retyper, first, cursor.at, "");
        } else if (sets_default && cursor_accept(&cursor, "DEFAULT")) {
            spelling_take_default(&cursor);
            replace(retyper, first, cursor.at, "");
        } else if (cursor_accept(&cursor, "DEFAULT|ON UPDATE")) {
            retype_value(retyper, &cursor, first, column);
        } else if (!cursor_accept(&cursor, "SERIAL DEFAULT VALUE|COLUMN_FORMAT DEFAULT|"
                                           "STORAGE DEFAULT")) {
            cursor_accept(&cursor, "CONSTRAINT");
            cursor_skip(&cursor);
        }
    }
}

/* Appends a clause that gives the table's column old_name the name and type of column, and leaves
 * the rest as the table has it. */
static void append_change(Retyper *retyper, const char *old_name, const ColumnDef *column,
                          bool sets_default, GString *clauses)
{
    const Retyping *retyping = retyper->retyping;
    g_auto(GStrv) elements = show_create_elements(retyping->table_text);
    for (char **element = elements; *element; element++) {
        g_strchomp(*element);
        g_autoptr(TokenList) list = token_list_new(
            slice_of_string(*element), &(SqlContext){.mariadb = retyping->table_is_mariadbs});
        token_list_complete(list, NULL);
        Clause clause = clause_read_element(cursor_of(list));
        g_autofree char *name = lexer_name(&list->lexer, clause.name, NULL);
        if (clause.kind != CLAUSE_ADD_COLUMN || !name || !name_equal(name, old_name))
            continue;
        g_autofree char *alone = g_strdup_printf("CREATE TABLE t (%s)", *element);
        if (!retyper->error && show_create_may_be_inexact(alone, retyping->table_is_mariadbs))
            error_report(&retyper->error, ERROR_UNSUPPORTED,
                         "the target may not show the labels or the default of `%s` exactly", name);
        sql_append(clauses, "%sCHANGE COLUMN %n %n", clauses->len ? ", " : "", name, column->name);
        Retyper inner = {retyping, list,
                         (const char *)clause.name.text.data + clause.name.text.size, clauses,
                         NULL};
        retype_column(&inner, clause.rest, column, sets_default);
        g_string_append(clauses, inner.copied);
        g_clear_error(&inner.error); /* UTF-8 has every character */
    }
}

static char *format_default(const Retyping *retyping)
{
    return retyping->collation
               ? sql_format("DEFAULT CHARSET=%n COLLATE=%n", retyping->charset, retyping->collation)
               : sql_format("DEFAULT CHARSET=%n", retyping->charset);
}

static void retype_options(Retyper *retyper, Cursor options)
{
    const Retyping *retyping = retyper->retyping;
    g_autofree char *words = retyping->charset ? format_default(retyping) : NULL;
    while (!cursor_done(&options) && !cursor_sees(&options, "PARTITION BY")) {
        unsigned first = options.at;
        bool is_method = cursor_accept(&options, "ALGORITHM|LOCK");
        cursor_accept(&options, "DEFAULT");
        bool is_encoding = words && cursor_accept(&options, CHARSET_PHRASES "|COLLATE");
        cursor_accept(&options, "=");
        cursor_skip(&options);
        if (is_method)
            replace(retyper, options.at - 1, options.at, "DEFAULT");
        if (is_encoding) {
            replace(retyper, first, options.at, words);
            *words = '\0';
        }
    }
}

static void replace_convert(Retyper *retyper, const Statement *statement, Cursor tokens)
{
    g_autoptr(GString) clauses = g_string_new(NULL);
    FOR_EACH (const ColumnDef, column, retyper->retyping->columns) {
        ColumnOrigin origin = retype_find_origin(statement, column->name);
        if (!origin.defined && !origin.gets_default && name_equal(origin.old_name, column->name))
            append_change(retyper, origin.old_name, column, false, clauses);
        g_free(origin.old_name);
    }
    g_autofree char *words = format_default(retyper->retyping);
    g_string_append_printf(clauses, "%s%s", clauses->len ? ", " : "", words);
    replace(retyper, tokens.at, tokens.end, clauses->str);
}

/* A column can have only one clause, so RENAME COLUMN or SET DEFAULT must bring the type too. Nor
 * does MySQL take SET DEFAULT for a TEXT. */
static void replace_by_change(Retyper *retyper, const Statement *statement, const Clause *clause,
                              Cursor tokens, const ColumnDef *column)
{
    ColumnOrigin origin = retype_find_origin(statement, column->name);
    g_autofree char *old_name = origin.old_name;
    if (origin.defined)
        return;
    bool renamed = !name_equal(old_name, column->name);
    g_autoptr(GString) change = g_string_new(NULL);
    if (clause->kind == CLAUSE_RENAME_COLUMN
            ? renamed
            : !renamed && cursor_sees(&clause->rest, "SET DEFAULT"))
        append_change(retyper, old_name, column, origin.gets_default, change);
    if (change->len > 0)
        replace(retyper, tokens.at, tokens.end, change->str);
}

static const ColumnDef *find_retyped(const Retyper *retyper, const Clause *clause)
{
    g_autofree char *name = lexer_name(&retyper->list->lexer, clause_column_name(clause), NULL);
    FOR_EACH (const ColumnDef, column, retyper->retyping->columns)
        if (name && name_equal(name, column->name))
            return column;
    return NULL;
}

static void retype_clause(Retyper *retyper, const Statement *statement, Clause clause, guint index)
{
    const ColumnDef *column = find_retyped(retyper, &clause);
    bool expands = retyper->retyping->charset && retype_converts(statement);
    if (column && (clause.kind == CLAUSE_ADD_COLUMN || clause.kind == CLAUSE_MODIFY_COLUMN)) {
        retype_column(retyper, clause.rest, column, false);
    } else if (column &&
               (clause.kind == CLAUSE_COLUMN_DEFAULT || clause.kind == CLAUSE_RENAME_COLUMN)) {
        replace_by_change(retyper, statement, &clause, statement_part_at(statement, index)->tokens,
                          column);
    } else if (clause.detail == DETAIL_CONVERT && expands) {
        replace_convert(retyper, statement, statement_part_at(statement, index)->tokens);
    } else if (!clause.words && statement->kind == STATEMENT_ALTER_TABLE) {
        retype_options(retyper, statement_part_at(statement, index)->tokens);
    }
}

GString *retype_statement(const Statement *statement, const Retyping *retyping, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    Retyper retyper = {retyping, statement->list, statement->text, out, NULL};
    Cursor options;
    g_autoptr(GArray) clauses = list_clauses(statement, &options);
    for (guint i = 0; i < clauses->len; i++)
        retype_clause(&retyper, statement, g_array_index(clauses, Clause, i), i);
    retype_options(&retyper, options);
    Slice rest = statement->list->lexer.rest;
    copy_up_to(&retyper, rest.data + rest.size);
    if (!retyper.error)
        return g_steal_pointer(&out);
    g_propagate_prefixed_error(error, retyper.error, "the target's own types cannot be kept: ");
    error_set_hint(error, "give the statement to run instead with sql-replace");
    return NULL;
}
