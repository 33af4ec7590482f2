/* Where a table goes on the target when the source renames it to a name that is not replicated. The
 * source's later DROP of that name is not replicated either, so the next rotation finds the name
 * taken. */
#pragma once
#include "lib/db/db.h"
#include "lib/sql/table_name.h"

/* Leaves *name as it is if the target can give it to the table that is now at from. Else makes it
 * one that is free, with a number after it, and in from's schema if its own is absent. The values
 * of promised are TableName, and count as taken. */
bool spare_name_find(Db *target, const TableName *from, GHashTable *promised, TableName *name,
                     GError **error);
