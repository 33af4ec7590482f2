#include "ctl/parse/scan.h"

#include <string.h>

void scan_clear(LineScan *scan)
{
    g_free(scan->name);
}

/* Flags may precede the command, and are then looked up among those of all commands. */
static void scan_flag(LineScan *scan, const char *word)
{
    g_autofree Flag *own = scan_flags(scan);
    g_autofree Flag *all = flag_set_table(FLAGS_ALL);
    const char *value;
    const Flag *flag = flag_find(own, word, &value);
    if (!flag)
        flag = flag_find(all, word, &value);
    scan->wants_value = flag && flag->value && !value;
    scan->name_is_doubtful |= !flag && !scan->name;
}

static void extend_name(LineScan *scan, const char *word)
{
    g_autofree char *name = scan->name ? g_strconcat(scan->name, " ", word, NULL) : g_strdup(word);
    const Command *command = command_find(name);
    /* A group's name may be a command that takes arguments. */
    if (!command && scan->command && scan->command->max_args > 0) {
        scan->argument_count++;
        return;
    }
    g_free(scan->name);
    scan->name = g_steal_pointer(&name);
    scan->command = command;
}

void scan_word(LineScan *scan, const char *word)
{
    if (scan->wants_value)
        scan->wants_value = false;
    else if (!scan->flags_ended && strcmp(word, "--") == 0)
        scan->flags_ended = true;
    else if (!scan->flags_ended && flag_word_is_flag(word))
        scan_flag(scan, word);
    else if (scan_wants_name(scan))
        extend_name(scan, word);
    else
        scan->argument_count++;
}

bool scan_wants_name(const LineScan *scan)
{
    return !scan->wants_value && scan->argument_count == 0 &&
           (!scan->name || command_group_exists(scan->name));
}

bool scan_wants_sql(const LineScan *scan)
{
    return !scan->wants_value && scan->command && scan->command->takes_sql &&
           scan->argument_count >= scan->command->max_args;
}

Flag *scan_flags(const LineScan *scan)
{
    FlagSet own = scan->command ? scan->command->flags : 0;
    return flag_set_table(FLAGS_GLOBAL | (scan->name ? own : FLAG_ENCRYPT));
}
