/* A server's foreign keys, as an account with only SELECT can see them.
 */
#pragma once
#include "lib/db/db.h"
#include "lib/sql/table_name.h"

typedef struct {
    TableName parent;
    TableName child;
    /* Whether a change to the parent changes the child's rows, which the binlog does not show. */
    bool on_update;
    bool on_delete;
    bool clears; /* on_delete sets the child's columns, and leaves its rows */
} ForeignKey;

/* An empty array that owns the names of its ForeignKey. */
GArray *foreign_keys_new(void);
GArray *foreign_keys_read(Db *db, GError **error);
/* The foreign keys of one table. */
GArray *foreign_keys_read_of(Db *db, const TableName *child, GError **error);

/* The keys that change their child's rows, as text that is stored; empty if there are none. */
char *foreign_keys_format(const GArray *keys);
GArray *foreign_keys_parse(const char *text, GError **error);
