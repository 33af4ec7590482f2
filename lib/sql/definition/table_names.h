/* The names inside one table that a clause can refer to, by their kind. Private to lib/sql. Not
 * locked. */
#pragma once
#include "lib/sql/statement/clause.h"

enum {
    NAMES_OF_COLUMNS = 1 << 0,
    NAMES_OF_KEYS = 1 << 1,
    NAMES_OF_UNIQUE_KEYS = 1 << 2, /* which are among the keys too */
    NAMES_OF_FOREIGN_KEYS = 1 << 3,
    NAMES_OF_CHECKS = 1 << 4,
    NAMES_OF_PARTITIONS = 1 << 5,
    NAME_KIND_COUNT = 6,
};
typedef unsigned NameKinds;

/* Zeroed, it is empty. */
typedef struct {
    GHashTable *of_kind[NAME_KIND_COUNT];
} TableNames;

void table_names_clear(TableNames *names);
void table_names_add(TableNames *names, NameKinds kinds, const char *name);
/* As any of those kinds. */
bool table_names_have(const TableNames *names, NameKinds kinds, const char *name);
/* Adds those in a server's SHOW CREATE TABLE. */
bool table_names_read(TableNames *names, const char *create, GError **error);

/* The name that a clause adds or looks for, and as which kinds; NULL if it has none. A key with no
 * name goes by its first column's. */
char *clause_subject(const Clause *clause, NameKinds *kinds);
