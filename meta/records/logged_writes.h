/* Reads what a binlog shows of another task's writes to its meta tables. A source that is itself a
 * target logs them. Pure. */
#pragma once
#include "lib/binlog/rows.h"
#include "lib/sql/statement/statement.h"

/* The task that wrote a transaction. */
typedef struct {
    char *task; /* NULL if it was no task */
    char *source_id;
    char *read_from; /* its source's UUID; empty if the image does not say */
} Author;

void author_clear(Author *author);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Author, author_clear)

/* Each takes a rows event and its table map, and does nothing for an event of another table. */
/* Fills *author, which is zeroed, from a progress row. */
bool logged_write_read_author(const Event *event, const TableMap *map, Author *author,
                              GError **error);
/* Sets *next, which is NULL, to the statement that an intent announces. */
bool logged_write_read_intent(const Event *event, const TableMap *map, Statement **next,
                              GError **error);
bool logged_write_is_of_writers(const TableMap *map);
