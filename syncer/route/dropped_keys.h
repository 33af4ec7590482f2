/* Notes the keys of the rows that one source table's filters may have left missing, different or
 * extra on the target. It remembers what it has noted, so that a key is stored once. One thread
 * uses it. */
#pragma once
#include "lib/binlog/rows.h"
#include "syncer/route/scope.h"

typedef struct DroppedKeys DroppedKeys;
/* scope, name and map outlive it. With a NULL def, no key can be read. */
DroppedKeys *dropped_keys_new(const Scope *scope, const TableName *name, const TableMap *map,
                              const TableDef *def);
void dropped_keys_free(DroppedKeys *keys);

/* A change that was dropped. An image that it does not have is NULL. */
void dropped_keys_add(DroppedKeys *keys, const Cell *before, const Cell *after);
/* An update that was not dropped. It may take a row that is missing or different to another key. */
void dropped_keys_follow(DroppedKeys *keys, const Cell *before, const Cell *after);
/* A change was dropped whose key is not known. */
void dropped_keys_add_unknown(DroppedKeys *keys);
