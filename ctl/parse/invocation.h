/* One command line, checked against the command table. */
#pragma once
#include "ctl/parse/command.h"

struct Invocation {
    const Command *command; /* NULL if the line has only flags, or asks for help on a group */
    char *name;             /* as typed; NULL if the line has only flags */
    Flag *flag_table;
    Flags *flags;
    char **args; /* those after the name; they belong to flags */
    unsigned arg_count;
    char *sql; /* the words after the arguments, joined; NULL if there are none */
};

/* words ends with NULL. With --help, the arguments are not checked. */
Invocation *invocation_parse(char *const *words, GError **error);
void invocation_free(Invocation *invocation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Invocation, invocation_free)

/* Gives *error the command's example as its hint. Returns false. */
bool invocation_hint_usage(const Invocation *invocation, GError **error);
/* Reports ERROR_ARGUMENT, with that hint. Returns false. */
bool invocation_refuse(const Invocation *invocation, GError **error, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Leaves *value if the flag is not given. */
bool invocation_read_number(const Invocation *invocation, const char *flag, int64_t least,
                            int64_t most, int64_t *value, GError **error);

/* The values of --worker and --source together. g_strfreev it. */
char **invocation_selectors(const Invocation *invocation);
