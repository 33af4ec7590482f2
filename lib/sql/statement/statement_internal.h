/* What the files of lib/sql share about a Statement.
 * DDL is a head, its parts and a tail, each a range of tokens. Marks say which tokens are table
 * names, so that whoever writes a range out can route them without knowing the grammar. */
#pragma once
#include "lib/sql/lex/cursor.h"
#include "lib/sql/statement/statement.h"
#include "lib/sql/table_name.h"

typedef enum {
    MARK_NAME,      /* a table or a schema */
    MARK_SOURCE,    /* a table that a query reads and gives no alias */
    MARK_QUALIFIER, /* such a table, with its schema, before a column's name */
    MARK_ALIAS,     /* any other name before a column's: written bare and not routed */
    MARK_OMITTED,   /* words that only say how the source was to run the statement */
} MarkRole;

typedef struct {
    MarkRole role;
    TableName name;
    unsigned end;      /* the token after it */
    unsigned alias_at; /* of a MARK_SOURCE: the token before which an alias would stand */
} Mark;

typedef struct {
    StatementPart visible;  /* borrows its names from marks */
    const TableName *named; /* its table, after the renames in earlier clauses */
    Cursor tokens;
    bool listed;             /* an element of ADD (.., ..) */
    bool listed_conditional; /* and that list has IF NOT EXISTS */
} Part;

struct Statement {
    StatementKind kind;
    SqlContext context; /* its strings are borrowed while parsing, and NULL afterwards */
    bool relabelled;    /* the text is UTF-8, whatever the context said */
    char *subject;
    TableName object; /* DML's table, a program, or the schema that ALTER DATABASE leaves out */
    GPtrArray *maintained; /* TableName; NULL unless it has one of the forms of Maintenance */
    Maintenance maintenance;

    /* The rest is for DDL. */
    char *text;
    TokenList *list;
    Cursor head;
    Cursor tail;
    GArray *parts;     /* Part */
    GHashTable *marks; /* index of the first token to Mark */
    const char *unsupported;
    bool sequence;       /* it says SEQUENCE in place of TABLE */
    bool sequence_table; /* CREATE TABLE .. SEQUENCE=1 */
    bool conditional;
    bool replaces;
    bool has_select;
};

static inline const Part *statement_part_at(const Statement *statement, unsigned index)
{
    return &g_array_index(statement->parts, Part, index);
}

/* Reads [schema.]table into *name. schema is the default, and may be NULL. */
bool statement_read_table(const Statement *statement, Cursor *cursor, const char *schema,
                          TableName *name, GError **error);
/* A schema's or table's name, in the case in which the server keeps it. */
char *statement_read_name(const Statement *statement, Cursor *cursor, GError **error);
/* Marks the tokens from first up to end, replacing an earlier mark that starts there. */
Mark *statement_add_mark(Statement *statement, MarkRole role, unsigned first, unsigned end);
/* statement_read_table, leaving a MARK_NAME. */
Mark *statement_mark_table(Statement *statement, Cursor *cursor, const char *schema,
                           GError **error);
/* The mark that starts at the cursor; NULL if there is none. */
const Mark *statement_mark_at(const Statement *statement, const Cursor *cursor);
/* Fails with ERROR_UNSUPPORTED if the statement uses what cannot be replicated. */
bool statement_check_supported(const Statement *statement, GError **error);
/* " IF EXISTS" or " IF NOT EXISTS" for the kinds that gain it; else empty. */
const char *statement_guard(const Statement *statement);

/* Sets *to, which is zeroed. */
bool router_route(const Router *router, const TableName *from, TableName *to, GError **error);
/* Appends what stands for a mark after routing, as UTF-8. *renamed says if its table's name
 * changes. */
bool mark_append(const Mark *mark, const Router *router, GString *out, bool *renamed,
                 GError **error);

/* How many bytes at the start of a logged statement are UTF-8 although the client's are not. */
size_t logged_text_utf8_size(Slice text, const SqlContext *context);
/* Fills in the DDL fields. The statement's own words start at token first, and the token after the
 * word for its object, such as TABLE, is body. */
bool ddl_parse(Statement *statement, Slice text, unsigned first, unsigned body, GError **error);
/* Marks the tables in a SELECT. */
bool query_mark_tables(Statement *statement, Cursor tokens, GError **error);
