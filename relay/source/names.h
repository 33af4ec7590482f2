/* Names that a source chooses and that become paths in the relay. No I/O. */
#pragma once
#include "lib/binlog/position.h"

/* Copies a binlog file's name into name, refusing one that cannot be stored. */
bool binlog_name_read(Slice text, char name[BINLOG_NAME_SIZE], GError **error);
/* Orders two names of one server's binlog. */
int binlog_name_compare(const char *a, const char *b);
bool binlog_name_is_first(const char *name);
/* The name with the number before, or NULL if there is none. */
char *binlog_name_before(const char *name);
