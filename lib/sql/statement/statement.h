/* What one SQL statement is, which tables it names, and its text after routing. This is not MySQL's
 * grammar: what is not understood passes through as it is. A Statement owns a copy of its text and
 * never changes. Names are UTF-8 and fully qualified. DDL past the limits of size and nesting in
 * cursor.h is refused. */
#pragma once
#include <glib.h>

#include "lib/base/bytes.h"
#include "lib/sql/context.h"
#include "lib/sql/table_name.h"

typedef enum {
    STATEMENT_CREATE_DATABASE,
    STATEMENT_ALTER_DATABASE,
    STATEMENT_DROP_DATABASE,
    STATEMENT_CREATE_TABLE,
    STATEMENT_ALTER_TABLE,
    STATEMENT_DROP_TABLE,
    STATEMENT_TRUNCATE_TABLE,
    STATEMENT_RENAME_TABLE,
    STATEMENT_CREATE_INDEX,
    STATEMENT_DROP_INDEX,
    STATEMENT_CREATE_VIEW, /* also CREATE OR REPLACE and ALTER VIEW */
    STATEMENT_DROP_VIEW,
    /* The kinds above are DDL and have parts; those below have none. */
    STATEMENT_BEGIN,
    STATEMENT_COMMIT,
    STATEMENT_ROLLBACK,
    STATEMENT_SAVEPOINT, /* subject is its name, as for the next two */
    STATEMENT_ROLLBACK_TO,
    STATEMENT_RELEASE_SAVEPOINT,
    STATEMENT_XA_START, /* subject is the XID as written, as for the next three */
    STATEMENT_XA_END,
    STATEMENT_XA_COMMIT,
    STATEMENT_XA_ROLLBACK,
    STATEMENT_DML,         /* INSERT, REPLACE, UPDATE, DELETE, LOAD, WITH, SELECT, DO, CALL */
    STATEMENT_USE,         /* subject is the schema */
    STATEMENT_SET,         /* of variables; SET PASSWORD and SET DEFAULT ROLE are accounts */
    STATEMENT_PROGRAM,     /* trigger, routine or event; subject says which, as "trigger `a`.`b`" */
    STATEMENT_ACCOUNT,     /* users, roles and grants; the text may hold a password */
    STATEMENT_MAINTENANCE, /* is not replicated: FLUSH, ANALYZE, OPTIMIZE, REPAIR, temporary
                              tables, tablespaces, servers, ALTER INSTANCE, a lone comment */
    STATEMENT_UNKNOWN,
} StatementKind;

/* Whether it begins, ends or marks a transaction, and changes nothing itself. */
static inline bool statement_kind_only_frames(StatementKind kind)
{
    return kind >= STATEMENT_BEGIN && kind <= STATEMENT_XA_END;
}

/* The forms of STATEMENT_MAINTENANCE whose tables matter. */
typedef enum {
    MAINTENANCE_REPAIR,
    MAINTENANCE_CREATE_TEMPORARY,
    MAINTENANCE_DROP_TEMPORARY,
} Maintenance;

/* What a part does, as far as replication and DM's event filters care. */
typedef enum {
    CLAUSE_OTHER,
    CLAUSE_ADD_COLUMN,
    CLAUSE_DROP_COLUMN,
    CLAUSE_MODIFY_COLUMN, /* also CHANGE */
    CLAUSE_RENAME_COLUMN,
    CLAUSE_COLUMN_DEFAULT,
    CLAUSE_ADD_INDEX,
    CLAUSE_DROP_INDEX,
    CLAUSE_RENAME_INDEX,
    CLAUSE_ADD_PRIMARY_KEY,
    CLAUSE_DROP_PRIMARY_KEY,
    CLAUSE_ADD_FOREIGN_KEY,
    CLAUSE_DROP_FOREIGN_KEY,
    CLAUSE_CONSTRAINT,
    CLAUSE_RENAME_TABLE,
    CLAUSE_CHARSET,
    CLAUSE_COLLATION,
    CLAUSE_ENGINE,
    CLAUSE_ALGORITHM, /* ALGORITHM= and LOCK=, which only say how */
    CLAUSE_ADD_PARTITION,
    CLAUSE_DROP_PARTITION,
    CLAUSE_TRUNCATE_PARTITION,
    CLAUSE_REORGANIZE_PARTITION,
    CLAUSE_REBUILD_PARTITION,
    CLAUSE_COALESCE_PARTITION,
    CLAUSE_EXCHANGE_PARTITION,
    CLAUSE_TABLESPACE_FILE, /* DISCARD or IMPORT: rows change without being logged */
} ClauseKind;

/* One ALTER clause, one table of a DROP, one pair of a RENAME, or else the whole statement. */
typedef struct {
    ClauseKind clause;
    TableName table; /* for every clause of an ALTER, the name that the statement starts with */
    TableName other; /* a rename's new name, LIKE's model, EXCHANGE's table; else zeroed */
} StatementPart;

typedef struct Statement Statement;

/* Fails with ERROR_SQL_SYNTAX if the text cannot be lexed or DDL's names cannot be found. Only the
 * first words of other kinds are read, so a large DML statement is cheap. */
Statement *statement_parse(Slice text, const SqlContext *context, GError **error);
void statement_free(Statement *statement);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Statement, statement_free)

StatementKind statement_kind(const Statement *statement);
const char *statement_subject(const Statement *statement);
/* Zero unless it is DDL. */
unsigned statement_part_count(const Statement *statement);
const StatementPart *statement_part(const Statement *statement, unsigned index);
/* Whether a part is RENAME COLUMN, or a CHANGE that writes the name differently the second time. */
bool statement_part_renames_column(const Statement *statement, unsigned index);
/* The name of a column that the part drops, or moves by FIRST or AFTER; else NULL. Free it. */
char *statement_part_displaced_column(const Statement *statement, unsigned index);
/* Whether a part of ALTER TABLE adds a column, a key or a constraint. */
bool statement_part_adds(const Statement *statement, unsigned index);
/* Whether it sets that table option: CLAUSE_CHARSET, CLAUSE_COLLATION or CLAUSE_ENGINE. One part
 * can set several. */
bool statement_part_sets(const Statement *statement, unsigned index, ClauseKind option);
/* For STATEMENT_DML, the one table that it writes; NULL if that is not certain. */
const TableName *statement_dml_table(const Statement *statement);
/* The TableName that it lists; NULL if it does not have that form. */
const GPtrArray *statement_maintained_tables(const Statement *statement, Maintenance form);
/* For STATEMENT_PROGRAM, the schema that the program is in. */
const char *statement_program_schema(const Statement *statement);
/* Whether DDL has one of the phrases, as cursor.h writes them, outside quotes and comments. */
bool statement_has_words(const Statement *statement, const char *phrases);
/* CREATE TABLE .. SELECT as text, which only statement-format logging gives. */
bool statement_has_select(const Statement *statement);
/* Whether it creates, alters or drops one of MariaDB's sequences, which count as tables. */
bool statement_is_of_sequence(const Statement *statement);
/* Whether the text has IF [NOT] EXISTS before its first name. */
bool statement_is_conditional(const Statement *statement);
/* Whether it is CREATE OR REPLACE, which first drops what has the name. */
bool statement_replaces(const Statement *statement);
/* DROP DATABASE, or CREATE OR REPLACE DATABASE. */
bool statement_drops_schema(const Statement *statement);
/* DROP TABLE, or CREATE OR REPLACE TABLE. */
bool statement_drops_table(const Statement *statement);
/* Whether a part is a pair of RENAME TABLE, or ALTER TABLE's RENAME. */
bool statement_part_renames(const Statement *statement, unsigned index);
/* Whether the server wrote the text itself, in UTF-8 rather than the client's character set, as it
 * does for CREATE TABLE .. START TRANSACTION. The rewritten text must then be run as UTF-8 too. */
bool statement_is_relabelled(const Statement *statement);

/* Sets *to, which is zeroed, to the target's name for from. A NULL router keeps every name. */
typedef struct {
    bool (*route)(const void *data, const TableName *from, TableName *to, GError **error);
    const void *data;
} Router;

typedef enum {
    PART_TEXT_BARE,    /* DM 1.0: ALTER TABLE `d`.`t` ADD COLUMN `c` INT */
    PART_TEXT_WRAPPED, /* DM alpha: USE `d`; ALTER TABLE `d`.`t` ADD COLUMN `c` int; */
} PartTextForm;

/* One part as a statement of its own, routed and in DM's regular spelling, as valid UTF-8: the text
 * that patterns and filters see and errors show. */
char *statement_part_text(const Statement *statement, unsigned index, const Router *router,
                          PartTextForm form, GError **error);

/* The statement to run on the target, in the character set and sql_mode that it came in: the
 * original bytes, with only the parts that keep marks (NULL for all; at least one) and every table
 * name routed and qualified, those after REFERENCES and inside a view included. CREATE and DROP of
 * a table or database, and DROP VIEW, gain IF [NOT] EXISTS; a closing START TRANSACTION, trailing
 * comments and semicolons are dropped, as are MariaDB's SET STATEMENT, ONLINE and WAIT. Version
 * comments are resolved as the source resolved them.
 * MariaDB's system versioning and conversions between partitions and tables parse as
 * table DDL, so that rules can leave them out; here and in table_def.h they are ERROR_UNSUPPORTED.
 */
GString *statement_rewrite(const Statement *statement, const bool *keep, const Router *router,
                           GError **error);

/* Splits UTF-8 text at its top-level semicolons into trimmed strings, dropping empty ones. Fails
 * with "invalid sql '...'" if one cannot be lexed, has unbalanced brackets or starts with no
 * statement's first word, and with "no valid SQLs" if none is left. */
GPtrArray *statement_split(const char *text, GError **error);
