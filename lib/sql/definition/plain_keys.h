/* The keys of a table that enforce nothing, so that its rows can go in without them. No I/O. */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *name;
    char *text; /* as it stands in CREATE TABLE, which is also what ALTER TABLE's ADD takes */
} PlainKey;

/* An empty array of PlainKey, which owns their strings. */
GArray *plain_keys_new(void);
/* From SHOW CREATE TABLE's text. None unless dropping them all and adding them again in this order
 * gives the same table. */
GArray *plain_keys_of(const char *create, bool mariadb, GError **error);
