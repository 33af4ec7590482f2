/* The form of the SQL in an ObjectPlan, which is always valid UTF-8.
 *
 * It is either plain statements that end in semicolons, or a block: a DELIMITER line, and
 * statements that each end in a line with that delimiter. In a block, a statement that sets
 * character_set_client holds for the next one alone, which is sent in that character set. */
#pragma once
#include "master/objects/objects.h"

/* The settings that a server stores with a program. */
typedef struct {
    const char *charset;
    const char *collation;
    const char *sql_mode;
    const char *time_zone; /* may be NULL */
} ProgramSession;

/* Adds to statements, which are strings, the two that run sql with those settings. If the character
 * set lacks one of its characters, sql goes as utf8mb4, in which it means the same. */
void script_add_in_session(GPtrArray *statements, const ProgramSession *session, const char *sql);
/* The statements as a block. g_free it. */
char *script_block(const GPtrArray *statements);
/* Appends sql as the mysql client must read it, which need not be UTF-8. */
void script_append_for_client(GString *out, const char *sql);

/* The whole plan for the mysql client, with its obstacles and warnings as comments. */
GString *script_of_plan(const ObjectPlan *plan);
