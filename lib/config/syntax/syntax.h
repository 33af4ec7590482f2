/* Likely causes of a syntax error. The parsers do not name characters that look like spaces, and
 * may fail lines after them. Callable from any thread. */
#pragma once
#include <glib.h>

#include "lib/base/bytes.h"

#define NO_BREAK_SPACE "\xc2\xa0"

size_t syntax_line_at(Slice text, size_t offset);

/* Each appends "; line N ..." to cause for what it finds in text. */
void syntax_note_tab(GString *cause, Slice text);
/* What comes along when a file is copied from a web page. */
void syntax_note_pasted(GString *cause, Slice text);
