/* Changes to meta records, gathered so that they commit together, usually with a checkpoint. The
 * modules of meta/ add to the list, and their callers only pass it on. One thread uses it. */
#pragma once
#include "lib/db/db.h"

typedef struct MetaWrites MetaWrites;
MetaWrites *meta_writes_new(void);
void meta_writes_free(MetaWrites *writes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MetaWrites, meta_writes_free)

/* Adds a statement on the task's own tables that must commit with the records. */
void meta_writes_add_target_sql(MetaWrites *writes, const char *sql);
void meta_writes_move(MetaWrites *to, MetaWrites *from);

/* writes may be NULL. */
unsigned meta_writes_count(const MetaWrites *writes);
/* For whoever sends the writes among a transaction's rows. */
const char *meta_writes_statement(const MetaWrites *writes, unsigned index);
/* For a hint: SQL that a DBA can run. */
char *meta_writes_format(const MetaWrites *writes);

/* Runs them in db's transaction, if it has one. Neither this nor the next is fenced. */
bool meta_writes_run(const MetaWrites *writes, Db *db, GError **error);
/* Runs them in a transaction of their own. */
bool meta_writes_commit(const MetaWrites *writes, Db *db, GError **error);
