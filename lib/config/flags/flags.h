/* command-line flags as DM's programs take them.
 * A name or a letter follows one dash or two; its value follows "=" or is the next word. A switch
 * takes "=true" or "=false". Flags and arguments may mix, and "--" ends the flags. */
#pragma once
#include <glib.h>
#include <stdbool.h>

/* A table of these ends with a row whose name is NULL. */
typedef struct {
    const char *name;  /* "master-addr" */
    char letter;       /* or 0 */
    const char *value; /* what help calls the value, such as "HOST:PORT"; NULL for a switch */
    const char *help;
} Flag;

typedef struct Flags Flags;
/* words ends with NULL: pass argv + 1. The table outlives the result. Fails with ERROR_ARGUMENT. */
Flags *flags_parse(const Flag *table, char *const *words, GError **error);
void flags_free(Flags *flags);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flags, flags_free)

/* Gives a flag of the table the value that counts if nothing gave it one before. NULL gives none.
 */
void flags_set_default(Flags *flags, const char *name, const char *value);

/* Whether the flag was given; for a switch, whether it is on. */
bool flags_has(const Flags *flags, const char *name);
/* The last value given, else fallback. */
const char *flags_value(const Flags *flags, const char *name, const char *fallback);
/* Every value given. Never NULL; g_strfreev it. */
char **flags_values(const Flags *flags, const char *name);
/* The same, cut at commas. */
char **flags_list(const Flags *flags, const char *name);
/* The words that are not flags, ending with NULL. */
char **flags_arguments(const Flags *flags);

/* As in "-w, --worker WORKER", with spaces in place of what it lacks. g_free it. */
char *flag_synopsis(const Flag *flag);
/* One aligned line for each flag. g_free it. */
char *flags_help(const Flag *table);

/* For a caller that finds the words itself. */

/* Whether word is meant as a flag, known or not. */
bool flag_word_is_flag(const char *word);
/* The row that word names, or NULL. *value is what follows its "=", or NULL. */
const Flag *flag_find(const Flag *table, const char *word, const char **value);
