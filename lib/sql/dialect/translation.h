/* Edits to a statement's tokens, and what each target needs of them. Tokens are edited one by one,
 * so that the comments between them stay whole. Private to the dialect files. */
#pragma once
#include "lib/sql/dialect/dialect.h"
#include "lib/sql/lex/cursor.h"

typedef struct Translation Translation;

/* One step from the source's dialect to the target's. All but column and key may be NULL. */
typedef struct {
    void (*tokens)(Translation *translation, Cursor all);
    void (*column)(Translation *translation, Cursor after_name);
    /* A key or constraint. False if it is to be left out. */
    bool (*key)(Translation *translation, Cursor element);
    /* A clause of ALTER TABLE that defines no column or key. False if it is a list of options. */
    bool (*clause)(Translation *translation, Cursor clause);
    void (*options)(Translation *translation, Cursor options, bool of_table);
} DialectRules;

extern const DialectRules FOR_MARIADB;
extern const DialectRules FOR_MYSQL;
extern const DialectRules FROM_MYSQL57;
extern const DialectRules FOR_MYSQL57;
extern const DialectRules FOR_TIDB;

/* Each is NULL or owned. */
typedef struct {
    char *before;
    char *instead;
    char *after;
} TokenEdit;

struct Translation {
    Slice text;
    TokenList *list;
    const SqlContext *context;
    DbServer source;
    const DbServer *target;
    const char *definition;   /* SHOW CREATE TABLE of the target's table that is altered; or NULL */
    const TableDef *original; /* as for dialect_translate_on */
    TableDef *afterwards;     /* a rule's cache, which the step frees */
    const DialectRules *rules; /* NULL in the first step, for names and REFERENCES */
    TokenEdit *edits;          /* for each token */
    GPtrArray *notes;
    GError **failure; /* a rule may set it, once */

    bool adding; /* the element at hand is a clause of ALTER TABLE, outside any list */
};

void translation_replace(Translation *translation, unsigned from, unsigned to, const char *text);
/* If one of phrases is next, passes over it and has text stand for it. */
bool translation_respell(Translation *translation, Cursor *cursor, const char *phrases,
                         const char *text);
void translation_prepend(Translation *translation, unsigned token, const char *text);
void translation_append(Translation *translation, unsigned token, const char *text);
/* Removes an option that has one of those names, with its value, if it is next. */
bool translation_drop_option(Translation *translation, Cursor *cursor, const char *names);
/* Makes part of a column's definition, which ends before end, an element of its own after it. */
void translation_lift(Translation *translation, Cursor part, unsigned end);
/* Whether nothing is left of the tokens. */
bool translation_is_blank(const Translation *translation, Cursor tokens);
/* Appends the edited tokens with what stands between them. */
void translation_write(const Translation *translation, Cursor tokens, GString *out);
void translation_note(Translation *translation, const char *text);

/* reserved.c */
void translation_quote_reserved(Translation *translation, Cursor statement);

/* shared_rules.c: what more than one target needs. */

/* Writes out the collation that utf8mb4 alone stands for on MySQL 8. */
void translation_name_default_collation(Translation *translation, Cursor cursor);
/* The same for the options of a table or a schema. */
void translation_name_table_collation(Translation *translation, Cursor options);
/* Whether the column had any. */
bool translation_drop_checks(Translation *translation, Cursor column);
/* Removes a column's VISIBLE or INVISIBLE, if it is next. */
bool translation_drop_visibility(Translation *translation, Cursor *column);
bool translation_drop_srid(Translation *translation, Cursor *cursor);
/* Whether the key is a plain index on an expression, which only makes queries faster. */
bool translation_drops_expression_index(Translation *translation, Cursor key);
