#include "lib/sql/definition/table_names.h"

#include "lib/sql/definition/table_internal.h"

void table_names_clear(TableNames *names)
{
    for (unsigned i = 0; i < NAME_KIND_COUNT; i++)
        g_clear_pointer(&names->of_kind[i], g_hash_table_unref);
}

void table_names_add(TableNames *names, NameKinds kinds, const char *name)
{
    for (unsigned i = 0; i < NAME_KIND_COUNT; i++) {
        if (!(kinds & (1U << i)))
            continue;
        if (!names->of_kind[i])
            names->of_kind[i] = name_index_new();
        name_index_add(names->of_kind[i], name, 0);
    }
}

bool table_names_have(const TableNames *names, NameKinds kinds, const char *name)
{
    for (unsigned i = 0; i < NAME_KIND_COUNT; i++)
        if ((kinds & (1U << i)) && names->of_kind[i] &&
            name_index_find(names->of_kind[i], name) >= 0)
            return true;
    return false;
}

static NameKinds kinds_of(const Clause *clause)
{
    switch (clause->kind) {
    case CLAUSE_ADD_COLUMN:
    case CLAUSE_DROP_COLUMN:
    case CLAUSE_MODIFY_COLUMN:
    case CLAUSE_RENAME_COLUMN:
    case CLAUSE_COLUMN_DEFAULT:
        return NAMES_OF_COLUMNS;
    case CLAUSE_ADD_INDEX:
    case CLAUSE_ADD_PRIMARY_KEY:
        return NAMES_OF_KEYS | (clause->key == KEY_PLAIN ? 0 : NAMES_OF_UNIQUE_KEYS);
    case CLAUSE_DROP_INDEX:
    case CLAUSE_RENAME_INDEX:
    case CLAUSE_DROP_PRIMARY_KEY:
        return NAMES_OF_KEYS;
    case CLAUSE_ADD_FOREIGN_KEY:
    case CLAUSE_DROP_FOREIGN_KEY:
        return NAMES_OF_FOREIGN_KEYS;
    case CLAUSE_CONSTRAINT:
        return NAMES_OF_CHECKS | (clause->detail == DETAIL_DROP_CONSTRAINT
                                      ? NAMES_OF_UNIQUE_KEYS | NAMES_OF_FOREIGN_KEYS
                                      : 0);
    default:
        return g_strcmp0(clause->words, "ALTER INDEX") == 0 ? NAMES_OF_KEYS : 0;
    }
}

char *clause_subject(const Clause *clause, NameKinds *kinds)
{
    *kinds = kinds_of(clause);
    if (clause->kind == CLAUSE_ADD_PRIMARY_KEY || clause->kind == CLAUSE_DROP_PRIMARY_KEY)
        return g_strdup("PRIMARY");
    bool by_constraint = clause->constraint.kind != TOKEN_END &&
                         (clause->key == KEY_FOREIGN || clause->name.kind == TOKEN_END);
    Token name = by_constraint ? clause->constraint : clause->name;
    Cursor rest = clause->rest;
    if (name.kind == TOKEN_END && clause->key != KEY_NONE) {
        cursor_until(&rest, "(");
        name = cursor_peek(&rest, 1);
    }
    return *kinds ? lexer_name(&rest.list->lexer, name, NULL) : NULL;
}

static void add_partitions(TableNames *names, Cursor options)
{
    cursor_until(&options, "( PARTITION");
    Cursor list = {options.list, 0, 0};
    cursor_group(&options, &list);
    for (Cursor item; cursor_item(&list, &item);) {
        g_autofree char *name = lexer_name(&item.list->lexer, cursor_peek(&item, 1), NULL);
        if (name)
            table_names_add(names, NAMES_OF_PARTITIONS, name);
    }
}

bool table_names_read(TableNames *names, const char *create, GError **error)
{
    g_autoptr(TokenList) tokens = token_list_new(slice_of_string(create), &(SqlContext){0});
    if (!token_list_complete(tokens, error))
        return false;
    Cursor cursor = cursor_of(tokens);
    Cursor list = {tokens, 0, 0};
    cursor_until(&cursor, "(");
    cursor_group(&cursor, &list);
    for (Cursor item; cursor_item(&list, &item);) {
        Clause clause = clause_read_element(item);
        NameKinds kinds = 0;
        g_autofree char *name = clause_subject(&clause, &kinds);
        if (name)
            table_names_add(names, kinds, name);
    }
    add_partitions(names, cursor);
    return true;
}
