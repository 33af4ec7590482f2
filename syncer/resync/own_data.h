/* Whether a target table holds data that its sources cannot give back. Such a table must not be
 * built anew, nor have its rows renumbered. */
#pragma once
#include "lib/rules/rules.h"
#include "meta/schema/meta.h"

/* All borrowed. meta is that of the source's subtask. */
typedef struct {
    const Meta *meta;
    Db *db;
    const Rules *rules;
    const TableName *source;
    const TableDef *source_def; /* NULL leaves the columns out of it */
    const TableName *target;
} OwnDataQuestion;

/* Sets *reason, such as "task b writes to this table too", or leaves it NULL. */
bool own_data_find(const OwnDataQuestion *question, char **reason, GError **error);
