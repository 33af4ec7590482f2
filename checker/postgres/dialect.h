/* What the PostgreSQL reader needs beyond a Dialect. No I/O. */
#pragma once
#include "checker/server/dialect.h"

/* Gives the field's wire value as text; in hex where postgres_selects_hex says so. */
void postgres_select_value(GString *sql, const Field *field);
bool postgres_selects_hex(const Field *field);
/* A string constant. */
void postgres_quote(GString *sql, Slice text);
