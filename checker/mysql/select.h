/* The expressions with which MySQL, MariaDB and TiDB are read. No I/O. */
#pragma once
#include "checker/server/dialect.h"

/* Whether a field's text is compared in UTF-8, whatever it is stored in. */
static inline bool field_is_utf8(const Field *field)
{
    return field->column->form != FORM_BYTES || field->column->converted;
}

/* Gives the field's wire value, in a session with character_set_results=binary. */
void mysql_select_value(GString *sql, const Field *field);
/* "SELECT count, hash", for a table of METHOD_DIGEST unless only the count is wanted. The hash is
 * in hex if it is ordered, else a decimal sum. Any warning makes it void. */
void mysql_select_digest(GString *sql, const CheckTable *table, const TablePart *part,
                         DigestKind kind);
