/* The first words and names of one clause of ALTER TABLE, or of one element of CREATE TABLE's list,
 * which reads like the clause that adds it. Reading never fails: a name that is missing is a token
 * of another kind. A Clause borrows its tokens. */
#pragma once
#include "lib/sql/statement/statement_internal.h"

typedef enum {
    KEY_NONE,
    KEY_PLAIN,
    KEY_UNIQUE,
    KEY_PRIMARY,
    KEY_FOREIGN,
} KeyKind;

/* Clauses that CLAUSE_ values do not tell apart. */
typedef enum {
    DETAIL_NONE,
    DETAIL_CONVERT,         /* CONVERT TO CHARACTER SET */
    DETAIL_DROP_CONSTRAINT, /* which may name a unique key */
    DETAIL_PERIOD,
    DETAIL_NAME_LIST,       /* the rest has names and commas, up to the statement's end */
    DETAIL_MOVES_PARTITION, /* makes a table of a partition, or the reverse */
} ClauseDetail;

typedef struct {
    ClauseKind kind;
    ClauseDetail detail;
    KeyKind key;       /* of a key that is added */
    bool adds;         /* it defines a column, key, constraint or period */
    const char *words; /* in regular spelling, without the ADD of one that adds; NULL for options */
    bool conditional;  /* IF [NOT] EXISTS */
    Token constraint;  /* the name after CONSTRAINT */
    Token name;
    Token new_name;
    Cursor rest;
} Clause;

Clause clause_read(Cursor tokens);
Clause clause_read_element(Cursor tokens);
/* A part of ALTER TABLE; or CREATE INDEX or DROP INDEX as the clause that does the same. */
Clause clause_of_part(const Statement *statement, const Part *part);

/* Fails if a statement that has count clauses may have no more. */
bool clause_check_room(unsigned count, GError **error);

/* The name that a clause's column has afterwards. */
static inline Token clause_column_name(const Clause *clause)
{
    return clause->new_name.kind != TOKEN_END ? clause->new_name : clause->name;
}

/* The name that a clause gives to its key or CHECK. */
static inline Token clause_key_name(const Clause *clause)
{
    bool by_constraint = clause->constraint.kind != TOKEN_END &&
                         (clause->key == KEY_FOREIGN || clause->name.kind == TOKEN_END);
    return by_constraint ? clause->constraint : clause->name;
}

/* The options that table definitions depend on. An absent one is TOKEN_END. */
typedef struct {
    Token charset;
    Token collation;
    Token engine;
} Options;

/* Adds those that tokens give to *options. */
void options_read(Cursor tokens, Options *options);

#define CHARSET_PHRASES "CHARACTER SET|CHAR SET|CHARSET"
/* Table options that neither refuse nor change a row. */
#define UPKEEP_OPTIONS                                                                          \
    "COMMENT|ENGINE INNODB|ROW_FORMAT|KEY_BLOCK_SIZE|COMPRESSION|ENCRYPTION|STATS_AUTO_RECALC|" \
    "STATS_PERSISTENT|STATS_SAMPLE_PAGES|AVG_ROW_LENGTH|MAX_ROWS|MIN_ROWS|CHECKSUM|PACK_KEYS|"  \
    "DELAY_KEY_WRITE|AUTOEXTEND_SIZE"
#define NOW_PHRASES "CURRENT_TIMESTAMP|LOCALTIMESTAMP|LOCALTIME|NOW"
