/* What the files that build a TableDef share.
 * CREATE TABLE is taken as an ALTER of an empty table, so one set of rules serves both. The new
 * definition is built in three passes over the clauses: options, columns, keys. */
#pragma once
#include "lib/sql/definition/table_def.h"
#include "lib/sql/statement/clause.h"

enum {
    /* No server allows more. */
    TABLE_MAX_COLUMNS = 4096,
    TABLE_MAX_KEYS = 1024,
    KEY_MAX_PARTS = 64,
};

/* What stored definitions say for things that SQL has no words for. */
#define UNKNOWN_CHARSET "unknown"
#define ASSUMED_ENCODING_COMMENT "'character set taken from the target'"
#define ASSUMED_TYPE_COMMENT "'type taken from the target'"
#define IMPLICIT_KEY_COMMENT "'made for a foreign key'"

/* A character set and a collation, owned, each as in ColumnDef. */
typedef struct {
    char *charset;
    char *collation;
} Encoding;

void encoding_clear(Encoding *encoding);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Encoding, encoding_clear)
void encoding_set(Encoding *encoding, const char *charset, const char *collation);
/* Changes *encoding as the options' CHARACTER SET and COLLATE say, if they are there. DEFAULT as a
 * character set means fallback. */
bool encoding_apply(Encoding *encoding, const Lexer *lexer, const Options *options,
                    const char *fallback, GError **error);

/* What a column's definition says about the rest of the table. */
typedef struct {
    bool primary;
    bool unique;
    bool references;
    bool checked;
    bool first;
    Token after;
    bool has_default;
    GArray *untracked; /* if not NULL, gains a Cursor for each attribute that no field shows */
} ColumnExtras;

typedef struct {
    const Statement *statement;
    const SqlContext *context;
    const Lexer *lexer;
    const TableDef *old;
    TableDef *def;
    GArray *clauses; /* Clause */
    Encoding defaults;
    Encoding converted; /* by CONVERT TO */
    bool converts;
    ColumnExtras *extras; /* for each clause */
    /* Name indexes of def's columns. */
    GHashTable *by_name;
    GHashTable *by_old_name; /* as old's keys know the columns */
} TableEdit;

/* A map from names, in any case, to positions. Finding gives -1 for a name that is not there. */
GHashTable *name_index_new(void);
void name_index_add(GHashTable *index, const char *name, guint position);
int name_index_find(GHashTable *index, const char *name);

/* Reads what follows a column's name. */
bool column_read(const TableEdit *edit, Cursor cursor, ColumnDef *column, ColumnExtras *extras,
                 GError **error);
/* Whether REFERENCES in a column's definition makes a foreign key on that server. */
bool column_references_count(bool mariadb, unsigned version);
/* Passes over what follows that word. */
void column_skip_references(Cursor *cursor);
/* Takes note of VISIBLE or INVISIBLE, if one is next. */
void column_note_visibility(ColumnDef *column, const Cursor *cursor);
/* Gives a column the encoding of CONVERT TO, if there is one and it applies. */
void column_convert(const TableEdit *edit, ColumnDef *column);

bool table_edit_columns(TableEdit *edit, GError **error);
bool table_edit_keys(TableEdit *edit, GError **error);
/* Reports ERROR_SCHEMA_MISMATCH. */
bool table_edit_lacks_column(const char *name, GError **error);
