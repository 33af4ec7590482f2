/* All that a check asks of a server. A reader only ever reads.
 * One thread uses a Reader, or a set of Readers, at a time. After a failure a Reader is good only
 * for closing. Errors have the codes of lib/db/db.h, whatever the server. */
#pragma once
#include "checker/row/row.h"

typedef struct {
    TableName name;
    uint64_t estimated_rows;
    uint64_t estimated_row_bytes; /* 0 if the server does not tell */
    bool hollow;                  /* its engine keeps no rows of its own */
    bool is_sequence;
} ListedTable;

typedef enum {
    DIGEST_COUNT,    /* no hash */
    DIGEST_ORDERED,  /* fast; equal only for the same rows in the same order */
    DIGEST_ADDITIVE, /* the digests of several parts add up */
} DigestKind;

typedef struct {
    uint64_t rows;
    uint64_t hash[2];
    bool incomplete; /* the server cut something short, so the hash proves nothing */
} Digest;

/* Which of a part's rows to read. Zeroed, it means all of them. */
typedef struct {
    const KeyRange *range;
    const Slice *keys; /* of a table that has a key; rows with other keys may come too */
    unsigned key_count;
    bool whole; /* a look-up: also the columns that are not compared */
} Selection;

static inline unsigned selection_width(const Selection *selection, const CheckTable *table)
{
    return selection->whole ? table->column_count : table->compared_count;
}

/* After its values, a row has the length of each column for which this holds: one that is not
 * read now, but that a look-up will have to hold. */
static inline bool selection_weighs(const Selection *selection, const CheckTable *table,
                                    const TablePart *part, unsigned column)
{
    const ColumnDef *def = part->columns[column].def;
    return column >= selection_width(selection, table) && def &&
           (def->charset || def->type >= COLUMN_JSON);
}

/* wire, as row.h describes it, lives until the call returns. */
typedef bool WireVisit(void *data, const Slice *wire, GError **error);

typedef struct Reader Reader;
typedef struct {
    /* Appends a ListedTable for each table. */
    bool (*list)(Reader *reader, GArray *tables, GError **error);
    /* ERROR_NOT_FOUND if it is absent. It may correct the case of name. */
    bool (*describe)(Reader *reader, TableName *name, TableShape *shape, GError **error);
    /* As range_key_find_bound, among the rows that meet the part's condition. */
    bool (*cut)(Reader *reader, const TablePart *part, const KeyRange *range, uint64_t rows,
                char **bound, GError **error);
    /* PostgreSQL only counts. */
    bool (*digest)(Reader *reader, const CheckTable *table, const TablePart *part,
                   const KeyRange *range, DigestKind kind, Digest *digest, GError **error);
    /* In no particular order, and in one statement. */
    bool (*read)(Reader *reader, const CheckTable *table, const TablePart *part,
                 const Selection *selection, WireVisit *visit, void *data, GError **error);
    /* Opens a read-only snapshot, which all reads then see, or ends it. */
    bool (*snapshot)(Reader *reader, bool open, GError **error);
    /* How many statements the server is running, as from db_load_read. */
    bool (*load)(Reader *reader, unsigned harmless, unsigned *running, GError **error);
    /* For how long the table is known not to have been written; 0 if the server does not tell.
     * May be NULL. */
    bool (*idle)(Reader *reader, const TablePart *part, int64_t *idle_ms, GError **error);
    void (*close)(Reader *reader);
} ReaderOps;

struct Reader {
    const ReaderOps *ops;
    Db *db;           /* its connection, with character_set_results=binary; NULL for PostgreSQL */
    bool folds_names; /* the server stores table names in lower case */
};

Reader *mysql_reader_open(const CheckServer *server, Cancel *cancel, GError **error);
Reader *postgres_reader_open(const CheckServer *server, Cancel *cancel, GError **error);

/* One thread's readers, one for each server, opened when first needed. */
typedef struct Readers Readers;
Readers *readers_new(Cancel *cancel);
void readers_free(Readers *readers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Readers, readers_free)
Reader *readers_get(Readers *readers, const CheckServer *server, GError **error);
/* Closes them all, as after a failure. */
void readers_reset(Readers *readers);

/* row lives until the call returns. */
typedef bool RowVisit(void *data, const Row *row, GError **error);
bool readers_read(Readers *readers, const CheckTable *table, const TablePart *part,
                  const Selection *selection, RowVisit *visit, void *data, GError **error);
/* Adds a side's rows under each of keys to the list of that number. A keyless part is read whole,
 * in one statement; many keys take several. */
bool readers_look_up(Readers *readers, const CheckTable *table, Side side, const KeyIndex *keys,
                     RowList *lists, Arena *arena, GError **error);
