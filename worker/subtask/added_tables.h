/* The tables and schemas that a change of rules includes anew or routes elsewhere. Names alone
 * decide, so tables that are created later fall on one side too. Everything in it is borrowed and
 * never changes, so threads may share it. */
#pragma once
#include "loader/loader.h"
#include "meta/records/copy_ledger.h"

typedef struct {
    const TaskConfig *before;
    SyncerOptions after;
} AddedTables;

/* The options of their copy, and gates that admit only them, or all others. Each keeps added. */
LoaderOptions added_tables_copy(AddedTables *added);
Gate added_tables_only(AddedTables *added);
Gate added_tables_held_back(AddedTables *added);

/* Sets *exist: whether the source has any of them now. */
bool added_tables_exist(AddedTables *added, const DbServer *target, Cancel *cancel, bool *exist,
                        GError **error);

/* Counts the schemas, tables and views among them that the source has now, and refuses what cannot
 * be copied exactly while other tables flow. copying is their copy's ledger, or NULL ahead of
 * the update. Adds strings to notes, which owns them. */
bool added_tables_inspect(AddedTables *added, Db *target, const Ledger *copying, Cancel *cancel,
                          unsigned *count, GPtrArray *notes, GError **error);
