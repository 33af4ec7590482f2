/* Names and values as SQL text. No I/O.
 * Strings are for a session as db_connect leaves it: utf8mb4, with backslash escapes. */
#pragma once
#include <glib.h>

#include "lib/base/bytes.h"

/* `name` */
void quote_name(GString *sql, const char *name);
/* `schema`.`table`, or `schema` if table is NULL. */
void quote_table(GString *sql, const char *schema, const char *table);
/* 'bytes'. Any byte is safe; put an introducer such as _binary before bytes that are not UTF-8. */
void quote_bytes(GString *sql, Slice bytes);
/* x'6279', which means the same under every sql_mode and character set. */
void quote_hex(GString *sql, Slice bytes);

/* Appends format with these replaced: %n a name, %t a schema and a table (two arguments), %q a
 * string in quotes (NULL gives NULL), %x a string in hex, %u a uint64_t, %s trusted SQL, %% itself.
 */
void sql_append(GString *sql, const char *format, ...);
void sql_append_valist(GString *sql, const char *format, va_list args);
/* The same as a new string. */
char *sql_format(const char *format, ...);
