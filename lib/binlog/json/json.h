/* MySQL's binary JSON, and partial updates to it, as SQL expressions for a session as db_connect
 * leaves it. Documents deeper than the server's limit are refused. After a failure the output holds
 * an unfinished text. */
#pragma once
#include <glib.h>

#include "lib/base/bytes.h"

/* Appends the document as the server prints it. */
bool json_append_text(GString *text, Slice document, GError **error);
/* Whether it has dates, times or bytes, which print as strings. Also true if it is damaged. */
bool json_has_typed_strings(Slice document);
/* Appends an expression of type JSON that gives the same document on MySQL, with the same
 * JSON_TYPE and value of every member: its text, with typed parts for what text
 * would change, or all built from typed parts. Fails with ERROR_UNSUPPORTED on a member that no SQL
 * can make. */
bool json_append_sql(GString *sql, Slice document, GError **error);
/* Appends an expression that applies a CELL_JSON_DIFF to `column`, a quoted name. With as_text the
 * values are passed in a form that MariaDB, which keeps JSON as text, accepts; a path that it
 * would read differently fails with ERROR_UNSUPPORTED. */
bool json_diff_append_sql(GString *sql, const char *column, Slice diff, bool as_text,
                          GError **error);
