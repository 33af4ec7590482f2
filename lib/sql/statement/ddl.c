/* Cuts DDL into head, parts and tail, and marks the tables that it names. */
#include "lib/base/error.h"
#include "lib/sql/statement/clause.h"

#define SEQUENCE_CALLS "NEXTVAL (|LASTVAL (|SETVAL (|NEXT VALUE FOR|PREVIOUS VALUE FOR"

static Part *add_part(Statement *statement, Cursor tokens, const TableName *table)
{
    Part part = {.visible.table = *table, .named = table, .tokens = tokens};
    g_array_append_val(statement->parts, part);
    return &g_array_index(statement->parts, Part, statement->parts->len - 1);
}

static const TableName *mark_table(Statement *statement, Cursor *cursor, GError **error)
{
    Mark *mark = statement_mark_table(statement, cursor, statement->context.default_schema, error);
    return mark ? &mark->name : NULL;
}

static void omit_wait(Statement *statement, Cursor *cursor)
{
    unsigned first = cursor->at;
    if (cursor_sees(cursor, "WAIT") && cursor_peek(cursor, 1).kind == TOKEN_NUMBER)
        cursor->at += 2;
    else
        cursor_accept(cursor, "NOWAIT");
    if (cursor->at > first)
        statement_add_mark(statement, MARK_OMITTED, first, cursor->at);
}

static bool mark_table_list(Statement *statement, Cursor list, GError **error)
{
    for (Cursor item; cursor_item(&list, &item);)
        if (!mark_table(statement, &item, error))
            return false;
    return true;
}

/* Marks the parents of foreign keys, which default to the child's schema, the sequences that
 * defaults use, and the tables that a MERGE table unites. */
static bool mark_definition(Statement *statement, Cursor cursor, const char *schema, GError **error)
{
    while (!cursor_done(&cursor)) {
        Cursor list;
        if (cursor_accept(&cursor, "REFERENCES")) {
            if (!statement_mark_table(statement, &cursor, schema, error))
                return false;
        } else if (statement->context.mariadb && cursor_accept(&cursor, SEQUENCE_CALLS)) {
            if (!mark_table(statement, &cursor, error))
                return false;
        } else if (cursor_accept(&cursor, "UNION =|UNION")) {
            if (cursor_group(&cursor, &list) && !mark_table_list(statement, list, error))
                return false;
        } else {
            if (cursor_sees(&cursor, "WITH SYSTEM VERSIONING|ADD SYSTEM VERSIONING|"
                                     "DROP SYSTEM VERSIONING"))
                statement->unsupported = "system-versioned tables";

            cursor_next(&cursor);
        }
    }
    return true;
}

static bool sees_database_option(const Cursor *cursor)
{
    Cursor after = *cursor;
    if (cursor_accept(&after, "ENCRYPTION|COMMENT|CHARSET")) /* each may also be a name */
        return !cursor_sees(&after,
                            "DEFAULT|CHARACTER|CHAR|CHARSET|COLLATE|READ|ENCRYPTION|COMMENT");
    return cursor_sees(cursor, "DEFAULT|CHARACTER|CHAR|COLLATE|READ ONLY");
}

static bool parse_database(Statement *statement, Cursor body, GError **error)
{
    if (statement->kind == STATEMENT_ALTER_DATABASE && sees_database_option(&body)) {
        if (!statement->context.default_schema)
            return error_set(error, ERROR_SQL_SYNTAX, "no schema is given or selected");
        table_name_set(&statement->object, statement->context.default_schema, NULL);
        add_part(statement, body, &statement->object);
        return true;
    }
    Cursor cursor = body;
    char *schema = statement_read_name(statement, &cursor, error);
    if (!schema)
        return false;
    Mark *mark = statement_add_mark(statement, MARK_NAME, body.at, cursor.at);
    mark->name.schema = schema;
    add_part(statement, body, &mark->name);
    return true;
}

static bool sees_query(Cursor cursor)
{
    while (cursor_accept(&cursor, "("))
        continue;
    return cursor_sees(&cursor, "SELECT|TABLE|VALUES|WITH") && !cursor_sees(&cursor, "WITH SYSTEM");
}

static bool parse_create_table(Statement *statement, Cursor body, GError **error)
{
    Cursor cursor = body;
    const TableName *table = mark_table(statement, &cursor, error);
    if (!table)
        return false;
    if (statement->sequence) {
        add_part(statement, body, table);
        return true;
    }
    Cursor definition = cursor;
    if (cursor_accept(&cursor, "LIKE|( LIKE")) {
        const TableName *model = mark_table(statement, &cursor, error);
        if (model)
            add_part(statement, body, table)->visible.other = *model;
        return model != NULL;
    }
    /* Partitioning may follow START TRANSACTION. */
    while (!cursor_done(&cursor) && !sees_query(cursor)) {
        if (cursor_sees(&cursor, "SEQUENCE =") &&
            slice_equal(cursor_peek(&cursor, 2).text, slice_of_string("1")))
            statement->sequence_table = true;
        definition.end = cursor.at;
        if (!cursor_accept(&cursor, "START TRANSACTION")) {
            cursor_skip(&cursor);
            continue;
        }
        if (!mark_definition(statement, definition, table->schema, error))
            return false;
        statement_add_mark(statement, MARK_OMITTED, definition.end, cursor.at);
        definition.at = cursor.at;
    }
    definition.end = cursor.at;
    statement->has_select = sees_query(cursor);
    add_part(statement, body, table);
    return mark_definition(statement, definition, table->schema, error) &&
           (!statement->has_select || query_mark_tables(statement, cursor, error));
}

/* The tokens of the next clause. Partitioning follows the last one without a comma. */
static Cursor cut_clause(Cursor *cursor)
{
    Cursor clause = *cursor, opening = *cursor;
    opening.end = MIN(opening.end, opening.at + 2);
    bool has_commas = clause_read(opening).detail == DETAIL_NAME_LIST;
    do
        cursor_skip(cursor);
    while (!cursor_done(cursor) && !cursor_sees(cursor, "PARTITION BY") &&
           !(cursor->at + 2 == cursor->end && cursor_sees(cursor, "REMOVE PARTITIONING")) &&
           (has_commas || !cursor_sees(cursor, ",")));
    clause.end = cursor->at;
    cursor_accept(cursor, ",");
    return clause;
}

static bool add_clause(Statement *statement, Part model, GError **error)
{
    if (!clause_check_room(statement->parts->len, error))
        return false;
    Clause clause = clause_of_part(statement, &model);
    model.visible.clause = clause.kind;
    if (clause.detail == DETAIL_MOVES_PARTITION)
        statement->unsupported = "conversions between partitions and tables";
    if (clause.kind == CLAUSE_EXCHANGE_PARTITION) {
        cursor_until(&clause.rest, "WITH TABLE");
        cursor_accept(&clause.rest, "WITH TABLE");
    }
    if (clause.kind == CLAUSE_EXCHANGE_PARTITION || clause.kind == CLAUSE_RENAME_TABLE) {
        const TableName *other = mark_table(statement, &clause.rest, error);
        if (!other)
            return false;
        model.visible.other = *other;
    } else if (!mark_definition(statement, model.tokens, model.named->schema, error)) {
        return false;
    }
    g_array_append_val(statement->parts, model);
    return true;
}

/* One part for the clause, or one for each element of ADD (.., ..). */
static bool add_clauses(Statement *statement, Part model, GError **error)
{
    Cursor cursor = model.tokens, list;
    bool adds = cursor_accept(&cursor, "ADD COLUMN|ADD");
    bool conditional = cursor_accept(&cursor, "IF NOT EXISTS");
    if (!adds || !cursor_group(&cursor, &list) || cursor_done(&list) || !cursor_done(&cursor))
        return add_clause(statement, model, error);
    model.listed = true;
    model.listed_conditional = conditional;
    while (cursor_item(&list, &model.tokens))
        if (!add_clause(statement, model, error))
            return false;
    return true;
}

static bool parse_alter_table(Statement *statement, Cursor body, GError **error)
{
    const TableName *table = mark_table(statement, &body, error);
    if (!table)
        return false;
    omit_wait(statement, &body);
    statement->head.end = body.at;
    Part model = {.visible.table = *table, .named = table};
    do {
        model.tokens = cut_clause(&body);
        if (!add_clauses(statement, model, error))
            return false;
        Clause clause = clause_read(model.tokens);
        if (clause.kind == CLAUSE_RENAME_TABLE)
            model.named = &statement_mark_at(statement, &clause.rest)->name;
    } while (!cursor_done(&body));
    return true;
}

/* DROP TABLE, DROP VIEW, TRUNCATE and RENAME TABLE. */
static bool parse_table_list(Statement *statement, Cursor body, GError **error)
{
    do {
        Cursor tokens = body;
        const TableName *table = mark_table(statement, &body, error), *other = NULL;
        if (!table)
            return false;
        omit_wait(statement, &body);
        if (statement->kind == STATEMENT_RENAME_TABLE) {
            if (!cursor_accept(&body, "TO"))
                return cursor_expected(&body, "TO", error);
            other = mark_table(statement, &body, error);
            if (!other)
                return false;
        }
        tokens.end = body.at;
        Part *part = add_part(statement, tokens, table);
        if (other)
            part->visible = (StatementPart){CLAUSE_RENAME_TABLE, *table, *other};
    } while (cursor_accept(&body, ","));
    statement->tail = body;
    cursor_accept(&body, "RESTRICT|CASCADE");
    return cursor_done(&body) || cursor_expected(&body, "the end of the statement", error);
}

static bool parse_index(Statement *statement, Cursor body, GError **error)
{
    Cursor cursor = body;
    cursor_until(&cursor, "ON");
    if (!cursor_accept(&cursor, "ON"))
        return cursor_expected(&cursor, "ON", error);
    const TableName *table = mark_table(statement, &cursor, error);
    if (!table)
        return false;
    if (cursor_sees(&cursor, "("))
        cursor_skip(&cursor);
    omit_wait(statement, &cursor);
    Part *part = add_part(statement, body, table);
    part->visible.clause = clause_of_part(statement, part).kind;
    return true;
}

static bool parse_view(Statement *statement, Cursor body, GError **error)
{
    Cursor cursor = body;
    const TableName *view = mark_table(statement, &cursor, error);
    if (!view)
        return false;
    add_part(statement, body, view);
    if (!query_mark_tables(statement, cursor, error))
        return false;
    while (statement->context.mariadb && !cursor_done(&cursor))
        if (!cursor_accept(&cursor, SEQUENCE_CALLS))
            cursor_next(&cursor);
        else if (!mark_table(statement, &cursor, error))
            return false;
    return true;
}

static void read_head(Statement *statement, Cursor *body)
{
    for (Cursor cursor = statement->head; !cursor_done(&cursor); cursor_next(&cursor)) {
        statement->replaces |= cursor_sees(&cursor, "OR REPLACE");
        if (statement->kind == STATEMENT_ALTER_TABLE && cursor_sees(&cursor, "ONLINE"))
            statement_add_mark(statement, MARK_OMITTED, cursor.at, cursor.at + 1);
    }
    statement->sequence = token_is(token_list_at(body->list, body->at - 1), "SEQUENCE");
    statement->conditional = cursor_accept(body, "IF NOT EXISTS|IF EXISTS");
    statement->head.end = body->at;
}

static bool parse_body(Statement *statement, Cursor body, GError **error)
{
    switch (statement->kind) {
    case STATEMENT_CREATE_DATABASE:
    case STATEMENT_ALTER_DATABASE:
    case STATEMENT_DROP_DATABASE:
        return parse_database(statement, body, error);
    case STATEMENT_CREATE_TABLE:
        return parse_create_table(statement, body, error);
    case STATEMENT_ALTER_TABLE:
        return parse_alter_table(statement, body, error);
    case STATEMENT_CREATE_INDEX:
    case STATEMENT_DROP_INDEX:
        return parse_index(statement, body, error);
    case STATEMENT_CREATE_VIEW:
        return parse_view(statement, body, error);
    default:
        return parse_table_list(statement, body, error);
    }
}

bool ddl_parse(Statement *statement, Slice text, unsigned first, unsigned body, GError **error)
{
    statement->text = g_memdup2(text.data, text.size);
    statement->list = token_list_new(slice_of(statement->text, text.size), &statement->context);
    statement->parts = ARRAY_OF(Part);
    if (!token_list_complete(statement->list, error))
        return false;

    Cursor after = cursor_of(statement->list);
    after.at = body;
    Cursor rest = cursor_until(&after, ";");
    while (cursor_accept(&after, ";"))
        continue;
    if (!cursor_done(&after))
        return error_set(error, ERROR_SQL_SYNTAX, "there is more than one statement");
    statement->head = (Cursor){statement->list, first, body};
    statement->tail = (Cursor){statement->list, rest.end, rest.end};
    read_head(statement, &rest);
    return parse_body(statement, rest, error);
}

bool statement_check_supported(const Statement *statement, GError **error)
{
    if (!statement->unsupported)
        return true;
    error_report(error, ERROR_UNSUPPORTED, "MariaDB's %s are not supported",
                 statement->unsupported);
    return error_set_hint(error, "leave the table out with the task's block-allow list");
}

const char *statement_guard(const Statement *statement)
{
    StatementKind kind = statement->kind;
    if (kind == STATEMENT_CREATE_TABLE || kind == STATEMENT_CREATE_DATABASE)
        return statement->replaces ? "" : " IF NOT EXISTS"; /* the two exclude each other */
    bool drops = kind == STATEMENT_DROP_TABLE || kind == STATEMENT_DROP_DATABASE ||
                 kind == STATEMENT_DROP_VIEW;
    return drops ? " IF EXISTS" : "";
}
