/* Judges the warnings and notes that a server raises on a write. Each is an error, unless it is
 * known to leave every written value as it was sent. */
#pragma once
#include "lib/db/replies.h"
#include "target/row/binding.h"

/* Follows each write in its packet, as the next statement would wipe the list. */
#define WARNINGS_SQL "SHOW WARNINGS"

/* Makes a session raise notes, and list as many as its account may ask for. Sets *room, if not
 * NULL, to that number. */
bool write_warnings_prepare(Db *db, unsigned *room, GError **error);

/* One INSERT, REPLACE, UPDATE or LOAD DATA, and the warnings that it is expected to raise. */
typedef struct {
    const TableDef *def;    /* the target's */
    const Binding *binding; /* NULL if it may write any column that is not generated */
    unsigned enum_errors;   /* values that are ENUM's error value, each of which raises one */
    unsigned values_calls;  /* uses of VALUES(), each of which MySQL calls deprecated */
    bool omits_columns;     /* a lax session on the source gave no value for some */
    bool ignores_conflicts; /* it has IGNORE, and may pass over a row for one of its keys */
} Write;

/* reply is the write's, and list that of WARNINGS_SQL after it. Fails with ERROR_VALUE_LOSS. */
bool write_warnings_judge(const Write *write, const DbReply *reply, const DbReply *list,
                          GError **error);
/* Whether IGNORE has passed over a row for a unique or foreign key. */
bool write_warnings_show_conflict(const DbReply *reply, const DbReply *list);
/* Whether a server's error or warning says that a foreign key is in a row's way. */
bool write_is_foreign_key_conflict(unsigned code);
