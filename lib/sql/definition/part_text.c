/* One part of DDL as a statement of its own, in the spelling that DM's patterns expect. */
#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/sql/definition/column_type.h"
#include "lib/sql/statement/clause.h"
#include "lib/sql/statement/printer.h"

typedef void PrintItem(Printer *printer, Cursor item, PartTextForm form);

static void print_list(Printer *printer, Cursor list, const char *comma, PrintItem *print_item,
                       PartTextForm form)
{
    for (Cursor item; cursor_item(&list, &item);) {
        print_item(printer, item, form);
        if (!cursor_done(&list)) {
            printer_attach(printer, comma);
            printer->glue = true;
        }
    }
    printer_close(printer);
}

static void print_argument(Printer *printer, Cursor item, G_GNUC_UNUSED PartTextForm form)
{
    printer_tokens(printer, item, PLACE_ATTRIBUTES);
}

static void print_column_type(Printer *printer, Cursor cursor, PartTextForm form)
{
    const TypeName *type = type_name_read(&cursor);
    Cursor arguments;
    if (type) {
        g_autofree char *lower = g_ascii_strdown(type->name, -1);
        printer_words(printer, form == PART_TEXT_WRAPPED ? lower : type->name);
    }
    if (cursor_group(&cursor, &arguments)) {
        printer_open(printer, true);
        print_list(printer, arguments, ",", print_argument, form);
    }
    printer_tokens(printer, cursor, PLACE_ATTRIBUTES);
}

static void print_key_part(Printer *printer, Cursor item, G_GNUC_UNUSED PartTextForm form)
{
    if (!cursor_sees(&item, "(")) {
        printer_name(printer, cursor_next(&item));
        printer->glue = cursor_sees(&item, "(");
    }
    printer_tokens(printer, cursor_until(&item, "ASC"), PLACE_ATTRIBUTES);
}

static void print_key_parts(Printer *printer, Cursor cursor, bool attached, PartTextForm form)
{
    Cursor before = cursor_until(&cursor, "("), parts;
    printer_tokens(printer, before, PLACE_ATTRIBUTES);
    if (cursor_group(&cursor, &parts)) {
        printer_open(printer, attached && cursor_done(&before));
        print_list(printer, parts, ", ", print_key_part, form);
    }
    printer_tokens(printer, cursor, PLACE_ATTRIBUTES);
}

static void print_clause_rest(Printer *printer, const Clause *clause, PartTextForm form)
{
    if (clause->kind == CLAUSE_ADD_COLUMN || clause->kind == CLAUSE_MODIFY_COLUMN) {
        print_column_type(printer, clause->rest, form);
    } else if (clause->key != KEY_NONE) {
        print_key_parts(printer, clause->rest, clause->key != KEY_FOREIGN, form);
    } else if (clause->detail == DETAIL_NAME_LIST) {
        printer_tokens(printer, clause->rest, PLACE_EXPRESSION);
    } else {
        bool options = !clause->words || strcmp(clause->words, "PARTITION BY") == 0;
        printer->glue = clause->adds && clause->kind == CLAUSE_CONSTRAINT;
        printer_tokens(printer, clause->rest, options ? PLACE_OPTIONS : PLACE_ATTRIBUTES);
    }
}

/* In CREATE TABLE's list a column has no COLUMN before it. */
static void print_clause(Printer *printer, const Clause *clause, bool in_list, PartTextForm form)
{
    const char *condition =
        clause->adds || clause->kind == CLAUSE_ADD_PARTITION ? "IF NOT EXISTS" : "IF EXISTS";
    bool checks = clause->adds && clause->kind == CLAUSE_CONSTRAINT;
    if (clause->adds && !in_list)
        printer_words(printer, "ADD");
    if (clause->constraint.kind != TOKEN_END) {
        printer_words(printer, "CONSTRAINT");
        if (clause->conditional && checks)
            printer_words(printer, condition);
        printer_name(printer, clause->constraint);
    }
    if (clause->words && !(in_list && clause->kind == CLAUSE_ADD_COLUMN))
        printer_words(printer, clause->words);
    if (clause->conditional && !checks)
        printer_words(printer, condition);
    printer_name(printer, clause->name);
    if (clause->kind == CLAUSE_RENAME_COLUMN || clause->kind == CLAUSE_RENAME_INDEX)
        printer_words(printer, "TO");
    printer_name(printer, clause->new_name);
    print_clause_rest(printer, clause, form);
}

static void print_element(Printer *printer, Cursor item, PartTextForm form)
{
    Clause clause = clause_read_element(item);
    print_clause(printer, &clause, true, form);
}

static void print_create_table(Printer *printer, const Part *part, PartTextForm form)
{
    Cursor cursor = part->tokens, elements;
    cursor.at = statement_mark_at(printer->statement, &cursor)->end;
    printer_table(printer, part->named);
    if (part->visible.other.table) {
        printer_words(printer, "LIKE");
        printer_table(printer, &part->visible.other);
        return;
    }
    if (!cursor_sees(&cursor, "( SELECT|( WITH|( (") && cursor_group(&cursor, &elements)) {
        printer_open(printer, false);
        print_list(printer, elements, ",", print_element, form);
    }
    printer_tokens(printer, cursor, PLACE_OPTIONS);
}

static void print_index(Printer *printer, const Part *part, PartTextForm form)
{
    Clause clause = clause_of_part(printer->statement, part);
    if (clause.adds && !strstr(clause.words, "INDEX"))
        printer_words(printer, clause.words);
    printer_words(printer, clause.adds && strstr(clause.words, "INDEX") ? clause.words : "INDEX");
    if (clause.conditional || !clause.adds)
        printer_words(printer, clause.adds ? "IF NOT EXISTS" : "IF EXISTS");
    printer_name(printer, clause.name);
    if (clause.adds)
        print_key_parts(printer, clause.rest, false, form);
    else
        printer_tokens(printer, clause.rest, PLACE_OPTIONS);
}

/* NULL where the words depend on more than the kind. */
static const char *object_word(const Statement *statement)
{
    switch (statement->kind) {
    case STATEMENT_CREATE_DATABASE:
    case STATEMENT_ALTER_DATABASE:
    case STATEMENT_DROP_DATABASE:
        return "DATABASE";
    case STATEMENT_CREATE_VIEW:
    case STATEMENT_DROP_VIEW:
        return "VIEW";
    case STATEMENT_CREATE_INDEX:
    case STATEMENT_DROP_INDEX:
        return NULL;
    default:
        return statement->sequence ? "SEQUENCE" : "TABLE";
    }
}

/* A view's ALGORITHM, DEFINER and SQL SECURITY, which the server adds when it logs, are left out.
 */
static void print_head(Printer *printer)
{
    const Statement *statement = printer->statement;
    Cursor head = statement->head;
    printer_tokens(printer, (Cursor){head.list, head.at, head.at + 1}, PLACE_ATTRIBUTES);
    if (statement->replaces)
        printer_words(printer, "OR REPLACE");
    if (cursor_sees(&head, "ALTER IGNORE|ALTER ONLINE IGNORE"))
        printer_words(printer, "IGNORE");
    if (object_word(statement))
        printer_words(printer, object_word(statement));
    g_string_append(printer->out, statement_guard(statement));
}

static void print_part(Printer *printer, const Part *part, PartTextForm form)
{
    const Statement *statement = printer->statement;
    print_head(printer);
    if (statement->object.schema)
        printer_table(printer, &statement->object);
    if (statement->kind == STATEMENT_CREATE_TABLE) {
        print_create_table(printer, part, form);
    } else if (statement->kind == STATEMENT_ALTER_TABLE) {
        Clause clause = clause_of_part(statement, part);
        printer_table(printer, part->named);
        print_clause(printer, &clause, false, form);
    } else if (!object_word(statement)) {
        print_index(printer, part, form);
    } else {
        printer_tokens(printer, part->tokens,
                       statement->kind == STATEMENT_CREATE_VIEW ? PLACE_QUERY : PLACE_OPTIONS);
    }
}

char *statement_part_text(const Statement *statement, unsigned index, const Router *router,
                          PartTextForm form, GError **error)
{
    const Part *part = statement_part_at(statement, index);
    g_autoptr(GString) out = g_string_new(NULL);
    Printer printer = {.statement = statement, .router = router, .out = out};
    if (form == PART_TEXT_WRAPPED && statement->kind != STATEMENT_CREATE_DATABASE) {
        g_auto(TableName) to = {0};
        if (!router_route(router, part->named, &to, error))
            return NULL;
        sql_append(out, "USE %n;", to.schema);
    }
    print_part(&printer, part, form);
    if (printer.error) {
        error_move(error, &printer.error);
        return NULL;
    }
    if (form == PART_TEXT_WRAPPED)
        g_string_append_c(out, ';');
    return g_string_free(g_steal_pointer(&out), false);
}
