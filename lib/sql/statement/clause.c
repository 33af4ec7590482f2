#include "lib/sql/statement/clause.h"

#include "lib/base/error.h"

typedef enum {
    NAMES_NONE,
    NAMES_ONE,
    NAMES_TWO, /* with or without TO between them */
} Names;

/* The first entry that fits decides. */
static const struct {
    const char *words;
    const char *phrases; /* NULL if words is the only spelling */
    ClauseKind kind;
    Names names;
    ClauseDetail detail;
} CLAUSES[] = {
#define PARTITIONS(verb, kind)                                      \
    {                                                               \
        verb " PARTITION", NULL, kind, NAMES_NONE, DETAIL_NAME_LIST \
    }
    PARTITIONS("ADD", CLAUSE_ADD_PARTITION),
    PARTITIONS("DROP", CLAUSE_DROP_PARTITION),
    PARTITIONS("TRUNCATE", CLAUSE_TRUNCATE_PARTITION),
    PARTITIONS("REORGANIZE", CLAUSE_REORGANIZE_PARTITION),
    PARTITIONS("REBUILD", CLAUSE_REBUILD_PARTITION),
    PARTITIONS("COALESCE", CLAUSE_COALESCE_PARTITION),
    PARTITIONS("EXCHANGE", CLAUSE_EXCHANGE_PARTITION),
    PARTITIONS("DISCARD", CLAUSE_TABLESPACE_FILE),
    PARTITIONS("IMPORT", CLAUSE_TABLESPACE_FILE),
    PARTITIONS("ANALYZE", CLAUSE_OTHER),
    PARTITIONS("CHECK", CLAUSE_OTHER),
    PARTITIONS("OPTIMIZE", CLAUSE_OTHER),
    PARTITIONS("REPAIR", CLAUSE_OTHER),
#undef PARTITIONS
    {"ORDER BY", NULL, CLAUSE_OTHER, NAMES_NONE, DETAIL_NAME_LIST},
    {"PARTITION BY", NULL, CLAUSE_OTHER, NAMES_NONE, DETAIL_NONE},
    {"CONVERT PARTITION", NULL, CLAUSE_OTHER, NAMES_ONE, DETAIL_MOVES_PARTITION},
    {"CONVERT TABLE", NULL, CLAUSE_OTHER, NAMES_NONE, DETAIL_MOVES_PARTITION},
    {"CONVERT TO", NULL, CLAUSE_CHARSET, NAMES_NONE, DETAIL_CONVERT},
    {"DISCARD TABLESPACE", NULL, CLAUSE_TABLESPACE_FILE, NAMES_NONE, DETAIL_NONE},
    {"IMPORT TABLESPACE", NULL, CLAUSE_TABLESPACE_FILE, NAMES_NONE, DETAIL_NONE},
    {"ADD SYSTEM VERSIONING", NULL, CLAUSE_OTHER, NAMES_NONE, DETAIL_NONE},
    {"DROP SYSTEM VERSIONING", NULL, CLAUSE_OTHER, NAMES_NONE, DETAIL_NONE},
    {"DROP PERIOD FOR", NULL, CLAUSE_OTHER, NAMES_ONE, DETAIL_NONE},
    {"DROP PERIOD IF EXISTS FOR", NULL, CLAUSE_OTHER, NAMES_ONE, DETAIL_NONE},
    {"DROP PRIMARY KEY", NULL, CLAUSE_DROP_PRIMARY_KEY, NAMES_NONE, DETAIL_NONE},
    {"DROP FOREIGN KEY", NULL, CLAUSE_DROP_FOREIGN_KEY, NAMES_ONE, DETAIL_NONE},
    {"DROP INDEX", "DROP INDEX|DROP KEY", CLAUSE_DROP_INDEX, NAMES_ONE, DETAIL_NONE},
    {"DROP CHECK", NULL, CLAUSE_CONSTRAINT, NAMES_ONE, DETAIL_NONE},
    {"DROP CONSTRAINT", NULL, CLAUSE_CONSTRAINT, NAMES_ONE, DETAIL_DROP_CONSTRAINT},
    {"DROP COLUMN", "DROP COLUMN|DROP", CLAUSE_DROP_COLUMN, NAMES_ONE, DETAIL_NONE},
    {"MODIFY COLUMN", "MODIFY COLUMN|MODIFY", CLAUSE_MODIFY_COLUMN, NAMES_ONE, DETAIL_NONE},
    {"CHANGE COLUMN", "CHANGE COLUMN|CHANGE", CLAUSE_MODIFY_COLUMN, NAMES_TWO, DETAIL_NONE},
    {"RENAME COLUMN", NULL, CLAUSE_RENAME_COLUMN, NAMES_TWO, DETAIL_NONE},
    {"RENAME INDEX", "RENAME INDEX|RENAME KEY", CLAUSE_RENAME_INDEX, NAMES_TWO, DETAIL_NONE},
    {"RENAME AS", "RENAME AS|RENAME TO|RENAME =|RENAME", CLAUSE_RENAME_TABLE, NAMES_NONE,
     DETAIL_NONE},
    {"ALTER INDEX", "ALTER INDEX|ALTER KEY", CLAUSE_OTHER, NAMES_ONE, DETAIL_NONE},
    {"ALTER CHECK", NULL, CLAUSE_CONSTRAINT, NAMES_ONE, DETAIL_NONE},
    {"ALTER CONSTRAINT", NULL, CLAUSE_CONSTRAINT, NAMES_ONE, DETAIL_NONE},
    {"ALTER COLUMN", "ALTER COLUMN|ALTER", CLAUSE_COLUMN_DEFAULT, NAMES_ONE, DETAIL_NONE},
};

static const struct {
    const char *words;
    const char *phrases;
    ClauseKind kind;
    KeyKind key;
} ELEMENTS[] = {
    {"PRIMARY KEY", "PRIMARY KEY", CLAUSE_ADD_PRIMARY_KEY, KEY_PRIMARY},
    {"FOREIGN KEY", "FOREIGN KEY", CLAUSE_ADD_FOREIGN_KEY, KEY_FOREIGN},
    {"UNIQUE", "UNIQUE INDEX|UNIQUE KEY|UNIQUE", CLAUSE_ADD_INDEX, KEY_UNIQUE},
    {"INDEX", "INDEX|KEY", CLAUSE_ADD_INDEX, KEY_PLAIN},
    {"FULLTEXT", "FULLTEXT INDEX|FULLTEXT KEY|FULLTEXT", CLAUSE_ADD_INDEX, KEY_PLAIN},
    {"SPATIAL", "SPATIAL INDEX|SPATIAL KEY|SPATIAL", CLAUSE_ADD_INDEX, KEY_PLAIN},
    {"VECTOR INDEX", "VECTOR INDEX|VECTOR KEY", CLAUSE_ADD_INDEX, KEY_PLAIN},
    {"CHECK", "CHECK", CLAUSE_CONSTRAINT, KEY_NONE},
};

static void read_condition(Clause *clause)
{
    clause->conditional |= cursor_accept(&clause->rest, "IF NOT EXISTS|IF EXISTS");
}

static bool read_key_words(Clause *clause)
{
    for (size_t i = 0; i < G_N_ELEMENTS(ELEMENTS); i++) {
        if (!cursor_accept(&clause->rest, ELEMENTS[i].phrases))
            continue;
        clause->words = ELEMENTS[i].words;
        clause->kind = ELEMENTS[i].kind;
        clause->key = ELEMENTS[i].key;
        read_condition(clause);
        if (!cursor_sees(&clause->rest, "(|USING"))
            clause->name = cursor_next(&clause->rest);
        return true;
    }
    return false;
}

Clause clause_read_element(Cursor tokens)
{
    Clause clause = {.adds = true, .rest = tokens};
    if (cursor_accept(&clause.rest, "CONSTRAINT")) {
        read_condition(&clause);
        if (!cursor_sees(&clause.rest, "PRIMARY|FOREIGN|UNIQUE|CHECK"))
            clause.constraint = cursor_next(&clause.rest);
    }
    if (read_key_words(&clause))
        return clause;
    if (cursor_sees(&clause.rest, "PERIOD IF NOT EXISTS FOR|PERIOD FOR")) {
        clause.words =
            cursor_sees(&clause.rest, "PERIOD IF") ? "PERIOD IF NOT EXISTS FOR" : "PERIOD FOR";
        clause.detail = DETAIL_PERIOD;
        cursor_accept(&clause.rest, clause.words);
    } else {
        clause.kind = CLAUSE_ADD_COLUMN;
        clause.words = "COLUMN";
        cursor_accept(&clause.rest, "COLUMN");
        read_condition(&clause);
    }
    clause.name = cursor_next(&clause.rest);
    return clause;
}

static ClauseKind kind_of_options(Cursor tokens)
{
    Options options = {0};
    options_read(tokens, &options);
    return cursor_sees(&tokens, "ALGORITHM|LOCK") ? CLAUSE_ALGORITHM
           : options.charset.kind != TOKEN_END    ? CLAUSE_CHARSET
           : options.collation.kind != TOKEN_END  ? CLAUSE_COLLATION
           : options.engine.kind != TOKEN_END     ? CLAUSE_ENGINE
                                                  : CLAUSE_OTHER;
}

static void read_names(Clause *clause, Names names)
{
    read_condition(clause);
    if (names != NAMES_NONE)
        clause->name = cursor_next(&clause->rest);
    if (names == NAMES_TWO) {
        cursor_accept(&clause->rest, "TO");
        clause->new_name = cursor_next(&clause->rest);
    }
    Slice name = clause->name.text;
    if (clause->kind == CLAUSE_DROP_INDEX && name.size == strlen("`PRIMARY`") &&
        clause->name.kind == TOKEN_NAME && !g_ascii_isalnum(name.data[0]) &&
        g_ascii_strncasecmp((const char *)name.data + 1, "PRIMARY", name.size - 2) == 0)
        clause->kind = CLAUSE_DROP_PRIMARY_KEY;
}

Clause clause_read(Cursor tokens)
{
    Clause clause = {.rest = tokens};
    for (size_t i = 0; i < G_N_ELEMENTS(CLAUSES); i++) {
        if (!cursor_accept(&clause.rest,
                           CLAUSES[i].phrases ? CLAUSES[i].phrases : CLAUSES[i].words))
            continue;
        clause.words = CLAUSES[i].words;
        clause.kind = CLAUSES[i].kind;
        clause.detail = CLAUSES[i].detail;
        read_names(&clause, CLAUSES[i].names);
        return clause;
    }
    if (cursor_accept(&tokens, "ADD"))
        return clause_read_element(tokens);
    clause.kind = kind_of_options(tokens);
    return clause;
}

Clause clause_of_part(const Statement *statement, const Part *part)
{
    if (statement->kind == STATEMENT_ALTER_TABLE) {
        Clause clause =
            part->listed ? clause_read_element(part->tokens) : clause_read(part->tokens);
        clause.conditional |= part->listed_conditional;
        return clause;
    }
    Cursor whole = {statement->list, statement->head.at, part->tokens.end};
    if (statement->kind == STATEMENT_DROP_INDEX) {
        Clause clause = {.kind = CLAUSE_DROP_INDEX, .words = "DROP INDEX", .rest = part->tokens};
        read_names(&clause, NAMES_ONE);
        return clause;
    }
    cursor_until(&whole, "UNIQUE|FULLTEXT|SPATIAL|VECTOR|INDEX");
    return clause_read_element(whole);
}

bool clause_check_room(unsigned count, GError **error)
{
    return count < SQL_MAX_CLAUSES ||
           error_set(error, ERROR_SQL_SYNTAX, "the statement has more than %d clauses",
                     SQL_MAX_CLAUSES);
}

bool statement_part_renames_column(const Statement *statement, unsigned index)
{
    const Part *part = statement_part_at(statement, index);
    if (part->visible.clause != CLAUSE_MODIFY_COLUMN)
        return part->visible.clause == CLAUSE_RENAME_COLUMN;
    Clause clause = clause_of_part(statement, part);
    g_autofree char *before = lexer_name(&statement->list->lexer, clause.name, NULL);
    g_autofree char *after = lexer_name(&statement->list->lexer, clause_column_name(&clause), NULL);
    return g_strcmp0(before, after) != 0;
}

char *statement_part_displaced_column(const Statement *statement, unsigned index)
{
    const Part *part = statement_part_at(statement, index);
    if (part->visible.clause != CLAUSE_MODIFY_COLUMN && part->visible.clause != CLAUSE_DROP_COLUMN)
        return NULL;
    Clause clause = clause_of_part(statement, part);
    cursor_until(&clause.rest, "FIRST|AFTER");
    return part->visible.clause == CLAUSE_DROP_COLUMN || cursor_sees(&clause.rest, "FIRST|AFTER")
               ? lexer_name(&statement->list->lexer, clause.name, NULL)
               : NULL;
}

bool statement_part_adds(const Statement *statement, unsigned index)
{
    return statement->kind == STATEMENT_ALTER_TABLE &&
           clause_of_part(statement, statement_part_at(statement, index)).adds;
}

bool statement_part_sets(const Statement *statement, unsigned index, ClauseKind option)
{
    const Part *part = statement_part_at(statement, index);
    Options options = {0};
    if (part->visible.clause == CLAUSE_CHARSET || part->visible.clause == CLAUSE_COLLATION)
        options_read(part->tokens, &options);
    return part->visible.clause == option ||
           (option == CLAUSE_COLLATION && options.collation.kind != TOKEN_END) ||
           (option == CLAUSE_ENGINE && options.engine.kind != TOKEN_END);
}

void options_read(Cursor tokens, Options *options)
{
    while (!cursor_done(&tokens) && !cursor_sees(&tokens, "PARTITION BY|SELECT")) {
        Token ignored;
        Token *option = cursor_accept(&tokens, CHARSET_PHRASES) ? &options->charset
                        : cursor_accept(&tokens, "COLLATE")     ? &options->collation
                        : cursor_accept(&tokens, "ENGINE")      ? &options->engine
                        : cursor_accept(&tokens, "TABLESPACE")  ? &ignored
                                                                : NULL;
        if (option) {
            cursor_accept(&tokens, "=");
            *option = cursor_peek(&tokens, 0);
        }
        cursor_skip(&tokens);
    }
}
