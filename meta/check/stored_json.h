/* The tables in which checks and validators keep their state, in the task's meta schema on the
 * target. All tasks share them. */
#pragma once
#include <jansson.h>

#include "lib/config/task.h"
#include "meta/schema/migration.h"

enum {
    CHECK_META_FORMAT = 1
};

/* Sets *exists. With create, makes them if they do not. */
bool check_meta_open(Db *db, const TaskConfig *task, bool create, bool *exists, GError **error);
/* Refuses a row of a later format. */
bool check_meta_verify_format(uint64_t format, GError **error);

/* A value as an SQL literal. */
char *check_meta_literal(const json_t *value);
/* The JSON in a column of the present row. */
json_t *check_meta_json(const DbResult *row, unsigned column, GError **error);
