/* Writes into DDL what the source's session made of the character sets that it names, so that a
 * server without those settings reads the same. Pure. */
#pragma once
#include "lib/sql/statement/statement.h"

/* The text of DDL for a table or a database, or NULL if it needs no change. `utf8` becomes
 * `utf8mb4` under MySQL's INTERPRET_UTF8_AS_UTF8MB4. A character set with no COLLATE gains its own
 * from collations, which is MariaDB's character_set_collations and ends with NULL. */
GString *statement_spell_out_charsets(const Statement *statement, const char *const *collations);
