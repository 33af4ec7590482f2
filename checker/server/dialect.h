/* How values are written in each kind of server's SQL. No I/O.
 * All text is ASCII but for names, and means the same whether or not backslashes escape. */
#pragma once
#include "checker/server/reader.h"
#include "target/write/row_repair.h"

/* One column of one table on one server. */
typedef struct {
    const CheckColumn *column;
    const TablePart *part;
    const PartColumn *from;
    const ColumnDef *def; /* from's; may be NULL */
    const char *type;     /* def's, in the server's words */
} Field;

Field field_of(const CheckTable *table, const TablePart *part, unsigned column);

typedef struct {
    void (*name)(GString *sql, const char *name);
    /* An expression that stores a value, which is not NULL, in a field that can hold it. */
    void (*value)(GString *sql, const Field *field, Slice value);
    /* A condition that only rows with just that value meet. */
    void (*match)(GString *sql, const Field *field, Slice value);
    /* For look-ups, which may find too much but must use an index. Whether a field can narrow one;
     * and its name or expression. */
    bool (*subject)(GString *sql, const Field *field);
    /* What that subject equals for the value; false, with nothing appended, if it never has it. */
    bool (*probe)(GString *sql, const Field *field, Slice value);
    /* For repairs, as in row_repair.h. Its UPDATE suits every server. */
    const char *preamble;
    void (*insert)(GString *sql, const RepairedRow *row);
    void (*remove)(GString *sql, const char *table, const char *where, uint64_t limit);
} Dialect;

extern const Dialect MYSQL_DIALECT, POSTGRES_DIALECT;

static inline const Dialect *dialect_of(const CheckServer *server)
{
    return server->postgres_database ? &POSTGRES_DIALECT : &MYSQL_DIALECT;
}

void dialect_append_table(GString *sql, const TablePart *part);
/* Appends " AND ..." for the part's condition and the selection's keys, as far as they apply. */
void dialect_append_filter(GString *sql, const CheckTable *table, const TablePart *part,
                           const Selection *selection);
/* Whether the bytes can stand between quotes as they are, on one line, for any client. */
bool dialect_is_plain_text(Slice bytes);
/* In lower-case hex. */
char *dialect_sha256(Slice bytes);
