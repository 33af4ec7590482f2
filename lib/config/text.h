/* A task or source file's text, written again with other passwords or entries.
 * Comments are dropped, since they may hold old passwords, and aliases are written out.
 * Callable from any thread. */
#pragma once
#include "lib/base/bytes.h"
#include "lib/config/password.h"

/* With ****** for each password that is not empty: for replies and logs. */
char *config_text_mask(Slice text, const char *origin, GError **error);
/* With the passwords that key opens encrypted with the built-in key instead: for a worker, which
 * does not have the master's key. If there is none, the text is as it was. Fails on a password that
 * needs another key. */
char *config_text_rekey(Slice text, const char *origin, const PasswordKey *key, GError **error);
/* With the top-level entry `from` of another file as its entry `to`, if that file has one. */
char *config_text_graft(Slice text, const char *to, Slice other, const char *from, GError **error);

/* With every password encrypted with key, and with remove-meta off, since a file that is written
 * out to be read again must not forget a task's progress. */
char *config_text_export(Slice text, const char *origin, const PasswordKey *key, GError **error);
