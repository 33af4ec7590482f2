/* The statements by which a check repairs one row of a target. Their parts are SQL already. Each
 * ends in ";\n", for a file that a DBA can run. No I/O. */
#pragma once
#include "target/row/row_sql.h"

/* With foreign keys off, no repair cascades into rows that are right. */
#define ROW_REPAIR_PREAMBLE                                              \
    "SET NAMES utf8mb4;\n"                                               \
    "SET time_zone='+00:00', foreign_key_checks=0, sql_safe_updates=0, " \
    "sql_mode='" ROW_SQL_MODE "';\n"

typedef struct {
    const char *table;
    const TableDef *def;
    const char *names; /* with commas between, as is the next */
    const char *values;
    bool displaces; /* other rows that have its unique values */
} RepairedRow;

void row_repair_insert(GString *sql, const RepairedRow *row);
/* where is empty, or a clause with a space before it. A limit of 0 is none. */
void row_repair_delete(GString *sql, const char *table, const char *where, uint64_t limit);
void row_repair_update(GString *sql, const char *table, const char *assignments, const char *where);
/* Appends writes to def's table, in a lenient sql_mode if they need one. */
void row_repair_append_writes(GString *sql, const TableDef *def, bool has_enum_error,
                              const char *writes);
