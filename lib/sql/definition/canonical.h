/* SQL that two servers have printed, in a form that can be compared. Equal forms mean the same.
 * Different ones may too, as each release prints some functions in its own way. Pure; callable from
 * any thread. */
#pragma once
#include "lib/sql/lex/cursor.h"

/* The tokens as SQL, without comments. renames, which may be NULL, maps a name in lower case to
 * the one that takes its place. g_free it. */
char *canonical_rename(Cursor tokens, GHashTable *renames);
/* Appends a token's form, and passes over it. The form is not SQL: it leaves out the case and the
 * quotes of names, and how a string was spelt. */
void canonical_append_token(GString *out, Cursor *cursor);
/* Whether two expressions or statements have one form, but for brackets round the whole. */
bool canonical_equal(const char *a, const char *b);
