/* A server's triggers, routines and events, which replication leaves out. */
#pragma once
#include "lib/catalog/grants.h"

typedef enum {
    PROGRAM_KIND, /* trigger, procedure, function or event */
    PROGRAM_SCHEMA,
    PROGRAM_NAME,
    PROGRAM_TABLE, /* a trigger's; else NULL */
} ProgramColumn;

/* Those that the account can see, one a row, in order. */
DbResult *programs_list(Db *db, GError **error);
/* information_schema leaves out, with no error, what the account has no privilege on. Sets *all to
 * whether it has TRIGGER and EVENT on every schema. */
bool programs_are_visible(Db *db, bool *all, GError **error);

/* Sets *text to what decides a program's behaviour, such as its body and its parameters; or to NULL
 * if the account may not read the body. kind is as in PROGRAM_KIND. */
bool programs_read_definition(Db *db, const char *kind, const TableName *name, char **text,
                              GError **error);
/* The GRANT that shows the bodies of all routines. g_free it. */
char *programs_format_grant(const Db *db, const Grants *grants);
/* The privilege, short of SUPER, with which an account may name another as a definer. */
const char *programs_definer_privilege(const Db *db);
