/* All that the server answers to each statement of a packet. Errors are as in db.h. The rows are
 * copied, so this is for small results. */
#pragma once
#include "lib/db/db.h"

typedef struct {
    uint64_t affected;
    unsigned warnings; /* how many it raised, whether or not SHOW WARNINGS can list them all */
    GPtrArray *rows;   /* of GStrv, with "" for SQL NULL; NULL if it has no result set */
} DbReply;

/* An empty array of DbReply, which owns their rows. */
GArray *db_replies_new(void);
/* Like db_run. Appends a DbReply for each statement that succeeded, also if a later one fails. */
bool db_run_for_replies(Db *db, Slice sql, GArray *replies, GError **error);

static inline guint db_reply_row_count(const DbReply *reply)
{
    return reply->rows ? reply->rows->len : 0;
}

static inline char **db_reply_row(const DbReply *reply, guint index)
{
    return g_ptr_array_index(reply->rows, index);
}
