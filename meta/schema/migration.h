/* The tables of a meta schema, their one version, and the migrations.
 *
 * A migration only adds tables and columns, runs under a named lock and can be repeated. So
 * programs of two releases can share a meta schema: the older goes on with its own subtasks unless
 * a migration has raised `oldest_reader`. A subtask itself moves one way. A claim writes
 * META_VERSION into its progress rows, and an older worker refuses those. Callable from any thread.
 */
#pragma once
#include "lib/db/db.h"

enum {
    META_VERSION = 3
};

/* Creates the schema, or migrates it to META_VERSION. db is in no transaction. */
bool meta_schema_prepare(Db *db, const char *schema, GError **error);
/* The same for a reader: it creates no schema where Sluice has stored nothing, and sets *exists. */
bool meta_schema_open(Db *db, const char *schema, bool *exists, GError **error);
