/* A JSON document as a query returns it, made again with the type of every member. The server's
 * text hides some types, so the query reads those beside it. No I/O. */
#pragma once
#include <glib.h>

#include "lib/base/bytes.h"

/* Appends an expression, for MySQL 8.0 and later, that lists the hidden types in `column`. */
void json_text_append_types_query(GString *sql, const char *column);
/* The same for MySQL 5.7. It gives NULL if the document's objects, or its arrays, have more than 32
 * members in all. */
void json_text_append_short_types_query(GString *sql, const char *column);

/* In both, text is followed by a NUL byte, and types is such a query's result, or NULL if unknown.
 */

/* Whether a server that parses text gets the same document. */
bool json_text_is_exact(Slice text, const char *types);
/* As json_append_sql. */
bool json_text_append_sql(GString *sql, Slice text, const char *types, GError **error);
