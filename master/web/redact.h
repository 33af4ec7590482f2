/* Errors and SQL without the values of rows. No I/O; g_free the results. Neither a server's message
 * nor a shortened value can be trusted to close its quotes. So text is kept only up to where a
 * value may start, and again after a delimiter that occurs just once. This relies on messages that
 * put a value in quotes, in "the row (..) of", or in SQL between brackets.
 */
#pragma once
#include <glib.h>

#define REDACTED "‹hidden›"

char *redact_message(const char *message);
/* DDL stays whole. */
char *redact_sql(const char *sql);

/* For redact.c. */

/* Past the text that starts with the quote at `at` and ends with the next such quote, or NULL. */
const char *redact_skip_quoted(const char *at);
/* NULL unless the delimiter occurs exactly once. */
const char *redact_find_only(const char *text, const char *delimiter);
/* Appends what is safe of the text of a server's error or warning with that number. */
void redact_server_message(GString *kept, guint64 number, const char *text);
