/* A table's definition with what SHOW CREATE TABLE loses put back.
 *
 * The server prints definitions in utf8mb3, with '?' for other characters, and a FLOAT with six
 * digits. Expressions come whole if the result is not converted, and defaults from DEFAULT(). A
 * table with nothing of the kind costs no further query. The caller's thread uses the connection.
 */
#pragma once
#include "lib/db/db.h"
#include "lib/sql/definition/table_def.h"

typedef enum {
    LABELS_AS_SHOWN,
    /* It may use a temporary table, or read all rows. See column_probe.h. A label that stays
     * unknown has UNKNOWN_CHARACTER for each '?'. */
    LABELS_EXACT,
} LabelReading;

/* Valid UTF-8. Sets *loss, if loss is not NULL, to what could not be read, as in "the default of
 * column `c`"; the text then must not create a table. ERROR_NOT_FOUND if the table is absent. */
char *exact_definition_read_text(Db *db, const TableName *name, LabelReading labels, char **loss,
                                 GError **error);
TableDef *exact_definition_read(Db *db, const TableName *name, LabelReading labels, GError **error);
