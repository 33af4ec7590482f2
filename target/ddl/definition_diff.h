/* How two definitions of a table differ, as far as a TableDef shows. What only the families of
 * server spell differently is no difference. No I/O. */
#pragma once
#include "lib/sql/definition/table_def.h"

/* Whether a has a column that b has not. */
bool definition_has_other_column(const TableDef *a, const TableDef *b);
/* Whether the target differs from the source's table in a column or a key in which it differs from
 * the shadow too. source is NULL if it is not known: then whatever the shadow has no room for
 * counts. */
bool definition_was_changed(const TableDef *target, const TableDef *source, const TableDef *shadow);

typedef struct {
    const TableDef *before;
    const TableDef *after;
    const TableDef
        *target;    /* a column or key that is already as it should be there is left alone */
    bool only_adds; /* before is a guess from the target, so nothing may be taken away */
} DefinitionChange;

/* Appends the clauses of the ALTER TABLE that makes the change. False if that needs an expression,
 * which a TableDef does not hold. */
bool definition_change_format(const DefinitionChange *change, GString *clauses);
