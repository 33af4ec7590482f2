/* Follows a command line word by word, to tell what the next word would be.
 * It accepts anything; invocation_parse finds the mistakes. */
#pragma once
#include "ctl/parse/command.h"

/* Starts zeroed. */
typedef struct {
    char *name;            /* the words of the command's name so far; NULL before the first */
    bool name_is_doubtful; /* an unknown flag came before it, so it may be that flag's value */
    const Command *command;
    unsigned argument_count;
    bool wants_value; /* the last word was a flag whose value comes next */
    bool flags_ended;
} LineScan;

void scan_clear(LineScan *scan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LineScan, scan_clear)

void scan_word(LineScan *scan, const char *word);
/* Whether a word that is not a flag would be part of the command's name. */
bool scan_wants_name(const LineScan *scan);
/* Whether a word that is not a flag would be SQL. */
bool scan_wants_sql(const LineScan *scan);
/* The flags that may come next. g_free it. */
Flag *scan_flags(const LineScan *scan);
