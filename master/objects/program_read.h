/* Reads a server's routines, views, events and triggers. One thread uses a connection. */
#pragma once
#include "master/objects/program.h"

/* Program, of the kinds that are given as ObjectKind bits, with what information_schema lists. They
 * come by kind, and a table's triggers in the order in which they fire. */
GPtrArray *program_list(Db *db, unsigned kinds, GError **error);

/* Fills the rest. It fails with ERROR_DB_REFUSED if the account may not read the body. */
bool program_read(Db *db, Program *program, GError **error);
