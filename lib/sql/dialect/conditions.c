/* Conditions that hold are marked as omitted, parts whose conditions fail are not kept, and
 * statement_rewrite writes what is left. */
#include "lib/sql/dialect/conditions.h"

#include "lib/sql/definition/table_internal.h"
#include "lib/sql/definition/table_names.h"

#define CONDITION "IF NOT EXISTS|IF EXISTS"

typedef enum {
    DECISION_RUN,
    DECISION_SKIP,
    DECISION_NONE, /* the condition stays */
} Decision;

typedef struct {
    Statement *statement;
    const DefinitionReader *reader;
    bool *keep; /* for each part */
    TableNames had;
    TableNames added; /* by the clauses so far, as is dropped */
    TableNames dropped;
} Resolution;

/* Omits the first of phrases outside brackets. */
static bool omit(Statement *statement, Cursor cursor, const char *phrases)
{
    cursor_until(&cursor, phrases);
    unsigned first = cursor.at;
    return cursor_accept(&cursor, phrases) &&
           statement_add_mark(statement, MARK_OMITTED, first, cursor.at);
}

static bool sees_condition(Cursor cursor)
{
    cursor_until(&cursor, CONDITION);
    return !cursor_done(&cursor);
}

static void append_tokens(GString *out, Cursor tokens)
{
    if (cursor_done(&tokens))
        return;
    Slice first = token_list_at(tokens.list, tokens.at).text;
    Slice last = token_list_at(tokens.list, tokens.end - 1).text;
    g_string_append_len(out, (const char *)first.data, last.data + last.size - first.data);
}

static bool table_exists(const Resolution *resolution, const TableName *name, bool *exists,
                         GError **error)
{
    g_autofree char *text = NULL;
    bool read = resolution->reader->read(resolution->reader->data, name, &text, error);
    *exists = text != NULL;
    return read;
}

static bool decide_renames(Resolution *resolution, GError **error)
{
    g_autoptr(GHashTable) moved = table_name_index_new();
    for (unsigned i = 0; i < statement_part_count(resolution->statement); i++) {
        const StatementPart *part = statement_part(resolution->statement, i);
        gpointer there = NULL;
        if (g_hash_table_lookup_extended(moved, &part->table, NULL, &there))
            resolution->keep[i] = there != NULL;
        else if (!table_exists(resolution, &part->table, &resolution->keep[i], error))
            return false;
        if (!resolution->keep[i])
            continue;
        g_hash_table_insert(moved, (gpointer)&part->table, NULL);
        g_hash_table_insert(moved, (gpointer)&part->other, moved);
    }
    return true;
}

/* A column that is not added still brings the keys in its definition. */
static Decision decide_new_column(const Resolution *resolution, const Clause *clause,
                                  const char *name)
{
    if (!table_names_have(&resolution->had, NAMES_OF_COLUMNS, name) &&
        !table_names_have(&resolution->added, NAMES_OF_COLUMNS, name))
        return DECISION_RUN;
    Cursor rest = clause->rest;
    cursor_until(&rest, "PRIMARY|UNIQUE|KEY|SERIAL|REFERENCES");
    const char *key = cursor_sees(&rest, "PRIMARY|KEY") ? "PRIMARY" : name;
    return cursor_done(&rest) || table_names_have(&resolution->had, NAMES_OF_KEYS, key) ||
                   cursor_sees(&rest, "REFERENCES")
               ? DECISION_SKIP
               : DECISION_NONE;
}

static Decision decide_clause(const Resolution *resolution, const Clause *clause, NameKinds kinds,
                              const char *name)
{
    if (!name)
        return DECISION_NONE;
    if (clause->kind == CLAUSE_ADD_COLUMN)
        return decide_new_column(resolution, clause, name);
    bool had = table_names_have(&resolution->had, kinds, name);
    bool dropped = table_names_have(&resolution->dropped, kinds, name);
    if (clause->adds)
        return had || table_names_have(&resolution->added, kinds, name) ? DECISION_SKIP
                                                                        : DECISION_RUN;
    return had && !(dropped && g_str_has_prefix(clause->words, "DROP")) ? DECISION_RUN
                                                                        : DECISION_SKIP;
}

static Decision decide_new_partitions(const Resolution *resolution, Cursor rest)
{
    Cursor list = {rest.list, 0, 0};
    cursor_until(&rest, "(");
    cursor_group(&rest, &list);
    for (Cursor item; cursor_item(&list, &item);) {
        g_autofree char *name = lexer_name(&item.list->lexer, cursor_peek(&item, 1), NULL);
        if (name && table_names_have(&resolution->had, NAMES_OF_PARTITIONS, name))
            return DECISION_SKIP;
    }
    return DECISION_RUN;
}

/* Omits each absent partition with one of the commas beside it. */
static Decision decide_dropped_partitions(const Resolution *resolution, Cursor list)
{
    Decision decision = DECISION_SKIP;
    for (Cursor item; cursor_item(&list, &item);) {
        g_autofree char *name = lexer_name(&item.list->lexer, cursor_peek(&item, 0), NULL);
        if (!name || table_names_have(&resolution->had, NAMES_OF_PARTITIONS, name))
            decision = DECISION_RUN;
        else if (decision == DECISION_RUN)
            statement_add_mark(resolution->statement, MARK_OMITTED, item.at - 1, item.end);
        else
            statement_add_mark(resolution->statement, MARK_OMITTED, item.at, list.at);
    }
    return decision;
}

static Decision decide_part(Resolution *resolution, const Clause *clause)
{
    if (clause->kind == CLAUSE_ADD_PARTITION)
        return clause->conditional ? decide_new_partitions(resolution, clause->rest) : DECISION_RUN;
    if (clause->kind == CLAUSE_DROP_PARTITION)
        return clause->conditional ? decide_dropped_partitions(resolution, clause->rest)
                                   : DECISION_RUN;
    NameKinds kinds = 0;
    g_autofree char *name = clause_subject(clause, &kinds);
    Decision decision =
        clause->conditional ? decide_clause(resolution, clause, kinds, name) : DECISION_RUN;
    if (decision == DECISION_SKIP || !name)
        return decision;
    if (clause->adds) {
        table_names_add(&resolution->added, kinds, name);
    } else if (g_str_has_prefix(clause->words, "DROP")) {
        table_names_add(&resolution->dropped, kinds, name);
    } else if (clause->kind == CLAUSE_MODIFY_COLUMN) {
        g_autofree char *now =
            lexer_name(&clause->rest.list->lexer, clause_column_name(clause), NULL);
        table_names_add(&resolution->added, kinds, now ? now : name);
    }
    return decision;
}

static void decide_parts(Resolution *resolution)
{
    Statement *statement = resolution->statement;
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        Part *part = &g_array_index(statement->parts, Part, i);
        Clause clause = clause_of_part(statement, part);
        clause.conditional |= statement->conditional && statement->kind != STATEMENT_ALTER_TABLE;
        Decision decision = decide_part(resolution, &clause);
        resolution->keep[i] = decision != DECISION_SKIP;
        if (decision == DECISION_NONE)
            continue;
        omit(statement, part->tokens, CONDITION);
        if (part->listed_conditional &&
            token_is(token_list_at(statement->list, part->tokens.at - 1), "("))
            statement_add_mark(statement, MARK_OMITTED, part->tokens.at - 4, part->tokens.at - 1);
        part->listed_conditional = false;
    }
}

static bool has_conditions(const Statement *statement)
{
    bool found = statement->conditional || statement->replaces;
    for (unsigned i = 0; !found && i < statement_part_count(statement); i++) {
        const Part *part = statement_part_at(statement, i);
        found = part->listed_conditional || sees_condition(part->tokens);
    }
    return found;
}

/* As one statement, so that an interruption leaves the old index or the new. */
static GString *replace_index(const Statement *statement, const Clause *clause)
{
    Cursor rest = {statement->list, statement->head.at, statement->tail.at};
    cursor_accept(&rest, "CREATE OR REPLACE");
    Cursor head = cursor_until(&rest, "ON");
    cursor_next(&rest);
    Cursor table = cursor_until(&rest, "(");
    GString *sql = g_string_new("ALTER TABLE ");
    append_tokens(sql, table);
    g_string_append(sql, " DROP INDEX ");
    g_string_append_len(sql, (const char *)clause->name.text.data, (gssize)clause->name.text.size);
    g_string_append(sql, ", ADD ");
    append_tokens(sql, head);
    g_string_append_c(sql, ' ');
    append_tokens(sql, cursor_until(&rest, "ALGORITHM|LOCK"));
    return sql;
}

static GString *write_kept(const Resolution *resolution, GError **error)
{
    const Statement *statement = resolution->statement;
    for (unsigned i = 0; i < statement_part_count(statement); i++)
        if (resolution->keep[i])
            return statement_rewrite(statement, resolution->keep, NULL, error);
    return g_string_new(NULL);
}

static GString *resolve_alteration(Resolution *resolution, GError **error)
{
    Statement *statement = resolution->statement;
    g_autofree char *text = NULL;
    if (!resolution->reader->read(resolution->reader->data, &statement_part(statement, 0)->table,
                                  &text, error))
        return NULL;
    if (!text) { /* the server reports that, unless the statement allows for it */
        resolution->keep[0] = statement->kind != STATEMENT_ALTER_TABLE || !statement->conditional;
        return resolution->keep[0] ? statement_rewrite(statement, NULL, NULL, error)
                                   : g_string_new(NULL);
    }
    if (!table_names_read(&resolution->had, text, error))
        return NULL;
    if (statement->replaces) {
        Clause clause = clause_of_part(statement, statement_part_at(statement, 0));
        NameKinds kinds = 0;
        g_autofree char *name = clause_subject(&clause, &kinds);
        if (name && table_names_have(&resolution->had, kinds, name))
            return replace_index(statement, &clause);
    }
    decide_parts(resolution);
    return write_kept(resolution, error);
}

static GString *drop_and_create(const Statement *statement, GError **error)
{
    g_autoptr(GString) create = statement_rewrite(statement, NULL, NULL, error);
    if (!create)
        return NULL;
    Cursor name = statement_part_at(statement, 0)->tokens;
    name.end = statement_mark_at(statement, &name)->end;
    GString *sql =
        g_string_new(statement->kind == STATEMENT_CREATE_TABLE ? "DROP TABLE IF EXISTS "
                                                               : "DROP DATABASE IF EXISTS ");
    append_tokens(sql, name);
    g_string_append(sql, "; ");
    return g_string_append_len(sql, create->str, (gssize)create->len);
}

static GString *resolve(Resolution *resolution, GError **error)
{
    Statement *statement = resolution->statement;
    omit(statement, statement->head, "OR REPLACE|" CONDITION);
    bool exists = false;
    switch (statement->kind) {
    case STATEMENT_CREATE_TABLE:
    case STATEMENT_CREATE_DATABASE:
        return drop_and_create(statement, error);
    case STATEMENT_RENAME_TABLE:
        return decide_renames(resolution, error) ? write_kept(resolution, error) : NULL;
    case STATEMENT_CREATE_VIEW:
        if (!table_exists(resolution, &statement_part(statement, 0)->table, &exists, error))
            return NULL;
        resolution->keep[0] = !exists;
        return write_kept(resolution, error);
    default:
        return resolve_alteration(resolution, error);
    }
}

static bool mysql_lacks_words(const Statement *statement)
{
    switch (statement->kind) {
    case STATEMENT_CREATE_TABLE:
    case STATEMENT_CREATE_DATABASE:
        return statement->replaces;
    case STATEMENT_RENAME_TABLE:
    case STATEMENT_CREATE_VIEW:
        return statement->conditional;
    case STATEMENT_ALTER_TABLE:
    case STATEMENT_CREATE_INDEX:
    case STATEMENT_DROP_INDEX:
        return has_conditions(statement);
    default:
        return false;
    }
}

GString *conditions_resolve(Statement *statement, Slice text, const DefinitionReader *reader,
                            GError **error)
{
    if (!mysql_lacks_words(statement))
        return g_string_new_len((const char *)text.data, (gssize)text.size);
    g_autofree bool *keep = g_new0(bool, statement_part_count(statement));
    Resolution resolution = {.statement = statement, .reader = reader, .keep = keep};
    GString *sql = resolve(&resolution, error);
    table_names_clear(&resolution.had);
    table_names_clear(&resolution.added);
    table_names_clear(&resolution.dropped);
    return sql;
}
