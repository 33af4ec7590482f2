/* One table of a check: the source tables and the target tables that must hold the same rows, and
 * how their columns and keys correspond. A CheckTable borrows the task's configuration and, but for
 * its memo, never changes. So threads may share it. */
#pragma once
#include <pthread.h>

#include "lib/catalog/foreign_keys.h"
#include "lib/catalog/key_range.h"
#include "lib/config/task.h"
#include "lib/db/db.h"
#include "lib/rules/mapping.h"

typedef enum {
    SIDE_SOURCE,
    SIDE_TARGET,
} Side;
enum {
    SIDE_COUNT = 2
};

typedef struct {
    unsigned index;   /* among the check's servers */
    const char *name; /* a source's ID; "target"; or the name of one of check-data.databases */
    Side side;
    const DbConfig *config;
    const char *postgres_database; /* NULL for MySQL, MariaDB and TiDB */
} CheckServer;

/* The one form in which all sides' values of a column are compared. */
typedef enum {
    FORM_BYTES,    /* in CheckColumn.charset */
    FORM_NUMBER,   /* decimal text without needless zeros */
    FORM_DATE,     /* 2030-01-05 */
    FORM_DATETIME, /* 2030-01-05 12:00:00.5; a TIMESTAMP in UTC */
    FORM_TIME,     /* -12:00:00.5 */
    FORM_ENUM,     /* the label in UTF-8, or VALUE_MARK for the error value */
    FORM_SET,      /* the labels in UTF-8, sorted; VALUE_MARK stands for an empty one */
    FORM_JSON,     /* its text as read, compared as a parsed value */
} ValueForm;

/* Never part of UTF-8. Text that has no UTF-8 spelling is this, and then its own bytes. */
#define VALUE_MARK "\xff"

typedef enum {
    ROLE_DATA,
    ROLE_PLACEMENT,  /* the number of the target table that holds the row */
    ROLE_EXCUSE,     /* Excuse bits: the differences that the task's filters explain in this row */
    ROLE_JSON_TYPES, /* the hidden types of CheckColumn.subject, for its repair */
} ColumnRole;

typedef enum {
    EXCUSE_MISSING = 1,
    EXCUSE_EXTRA = 2,
    EXCUSE_DIFFERENT = 4,
    EXCUSE_UNCOPIED = 8, /* missing, as the copy was told to leave it out */
} Excuse;

typedef struct {
    char *name; /* the target's */
    ValueForm form;
    /* Of FORM_BYTES. If converted it is utf8mb4; else every side gives the bytes that it stores. */
    const char *charset;
    bool converted;
    /* Of FORM_NUMBER. */
    bool signed_zero;     /* every side can tell -0 from 0 */
    unsigned exact_scale; /* the fraction digits of a DECIMAL that a FLOAT is compared with */
    /* Of FORM_JSON: every side keeps its members' types. A space then follows the text of a
     * document with dates, times or bytes in it, which print just as strings do. */
    bool typed;
    ColumnRole role;
    unsigned subject;
} CheckColumn;

/* Where one table's values of a CheckColumn come from. With none of the three they are NULL. */
typedef struct {
    const ColumnDef *def;
    const char *type; /* def's, in the server's words */
    char *expression; /* SQL, which may end in a comment */
    char *constant;   /* UTF-8 */
    bool mapped;      /* def's values pass through TablePart.mapping */
} PartColumn;

static inline bool part_column_is_supplied(const PartColumn *column)
{
    return column->def || column->expression || column->constant;
}

/* What a reader tells of a table. A PostgreSQL column is described as the nearest of MySQL's. */
typedef struct {
    TableDef *def;    /* with each string column's collation spelt out */
    GPtrArray *types; /* each column's type in the server's own words */
    DbServer server;
} TableShape;

/* Whether the server holds the column's text as UTF-8, whatever character set it names. */
bool table_shape_relabels(const TableShape *shape, const ColumnDef *column);

/* One way by which a change to another table cascades to a part's rows. */
typedef struct {
    TableName parent;
    /* Names, in pairs: a column of the part's, and the parent's that it refers to. It is empty if
     * the way leads through further rows. */
    GPtrArray *columns;
} ParentLink;

/* Caches what checker/read/excuses.c reads about a table that no filter can touch. */
typedef struct {
    pthread_mutex_t mutex;
    bool *spared; /* for each source part; NULL until it is read */
} ExcusesMemo;

/* A part: one table on one server. A table merged from 4 shards has 4 source parts. */
typedef struct {
    const CheckServer *server;
    TableName name;
    unsigned index;   /* among its side's parts */
    TableShape shape; /* zeroed if the table does not exist */
    uint64_t estimated_rows;
    uint64_t estimated_row_bytes;
    PartColumn *columns; /* one for each CheckColumn */
    ColumnMapping *mapping;
    char *condition; /* SQL that the checked rows meet, which may end in a comment; or NULL */
    /* Look-ups leave the condition out, so that a row which meets it on one side only is
     * different, and not missing or extra. */
    bool looks_past_condition;
    /* Excuse bits of a source part: what its filters can cause in all rows, in the rows that match
     * a condition, and by a condition that names a column which it no longer has. */
    unsigned excuses;
    unsigned conditional;
    unsigned lapsed;
    GArray *cascades; /* ForeignKey, by which a change to any other table can reach its rows */
    GArray *links;    /* ParentLink, for each of those parents */
    bool computed;    /* it has a condition or an expression, so a binlog row does not tell all */
    const char *zone; /* the time zone that those are read in; NULL for UTC */
    RangeKey *range_key; /* NULL if it can only be read in one piece */
    bool walks_primary_key;
} TablePart;

typedef enum {
    METHOD_DIGEST, /* digests of chunks, bisection, then rows */
    METHOD_ROWS,
    METHOD_COUNT, /* --quick, or a table is missing */
    METHOD_NONE,  /* definitions only, or an error */
} CheckMethod;

typedef struct {
    TableName name;               /* after routing; distinct within a check */
    char *label;                  /* that, as `schema`.`table` */
    GPtrArray *parts[SIDE_COUNT]; /* TablePart */
    /* The first compared_count are compared. The others are read only by look-ups, for repairs. */
    CheckColumn *columns;
    unsigned column_count;
    unsigned compared_count;
    GArray *key; /* unsigned, indexes into columns; empty for a keyless table */
    /* Arrays like key: the target's unique keys that the sources' rows may not meet. */
    GPtrArray *stricter_keys;
    bool indexed;          /* no look-up of a key reads a whole part */
    bool aligned;          /* a range of one part's range_key holds the same keys in every part */
    bool has_target_range; /* so the sides' conditions say which rows belong together */
    /* Some sources lack a compared column, so their rows hash unlike their copies. */
    bool ragged;
    const TaskConfig *task;
    const CheckServer *own_target; /* the task's, which has its meta schema */
    unsigned ignored_columns;
    unsigned unpaired_columns; /* of the target, which some or all sources lack */
    const char *keeps_rows;    /* why the target may have the only copy of a row; or NULL */
    bool deletes_kept;         /* such rows are repaired all the same */
    /* A resync compares it again after any fault, so it is repaired even if it cannot roll back. */
    bool is_resynced;
    bool displaces; /* and a repair may delete a row that holds one of its unique values */
    ExcusesMemo *memo;
    uint64_t chunk_rows; /* in place of the check's; or 0 */
    CheckMethod method;
    char *method_reason;
    GPtrArray *warnings; /* strings: how the definitions differ, and what is not compared */
    GPtrArray *problems; /* strings: missing tables and columns, which make the verdict `differs` */
    char *error;         /* why it cannot be checked; or NULL */
    char *fingerprint;   /* of all that a saved position depends on */
} CheckTable;

CheckTable *check_table_new(const TableName *routed);
void check_table_free(CheckTable *table);
/* A last part, to be filled in. */
TablePart *check_table_add_part(CheckTable *table, const CheckServer *server,
                                const TableName *name);

static inline const TablePart *check_table_part(const CheckTable *table, Side side, unsigned index)
{
    return g_ptr_array_index(table->parts[side], index);
}

static inline unsigned check_table_part_count(const CheckTable *table)
{
    return table->parts[SIDE_SOURCE]->len + table->parts[SIDE_TARGET]->len;
}

/* Counts the sources' parts, then the targets'. */
static inline TablePart *check_table_nth_part(const CheckTable *table, unsigned number)
{
    unsigned sources = table->parts[SIDE_SOURCE]->len;
    return number < sources ? table->parts[SIDE_SOURCE]->pdata[number]
                            : table->parts[SIDE_TARGET]->pdata[number - sources];
}

#define FOR_EACH_PART(part, table)                                                      \
    DECLARING(TablePart, part)                                                          \
    for (unsigned part##_at = 0; part##_at < check_table_part_count(table) &&           \
                                 (part = check_table_nth_part(table, part##_at), true); \
         part##_at++)

static inline unsigned check_table_key_column(const CheckTable *table, unsigned position)
{
    return g_array_index(table->key, unsigned, position);
}

static inline bool check_table_is_keyless(const CheckTable *table)
{
    return table->key->len == 0;
}

/* mysql-01:`schema`.`table` */
char *table_part_format(const TablePart *part);
void table_shape_clear(TableShape *shape);
const char *check_method_name(CheckMethod method);
/* An error and its hint, as a table's entry in a reply has them. */
char *check_error_text(const GError *error);

/* The size of a row, by the sources' statistics; 0 if they do not tell. */
uint64_t check_table_row_bytes(const CheckTable *table);
