#include "ctl/parse/help.h"

#include <string.h>

#include "ctl/parse/invocation.h"
#include "ctl/parse/line.h"
#include "ctl/parse/reference.h"
#include "ctl/parse/scan.h"

static void append_flags(GString *text, const char *title, FlagSet set)
{
    g_autofree Flag *table = flag_set_table(set);
    g_autofree char *lines = flags_help(table);
    if (set)
        g_string_append_printf(text, "\n%s:\n%s", title, lines);
}

static void append_command(GString *text, const Command *command)
{
    g_autofree char *synopsis = command_synopsis(command);
    g_string_append_printf(text, "%s: %s\n\nUsage:\n  %s\n", command->name, command->summary,
                           synopsis);
    append_flags(text, "Flags", command->flags);
    g_string_append_printf(text, "\nExample:\n  %s\n", command->example);
}

static void append_list(GString *text, const char *group)
{
    g_string_append(text, "Usage:\n  dmctl [flags] COMMAND\n"
                          "  dmctl [flags]            a shell; `exit` ends it\n\nCommands:\n");
    for (const Command *command = COMMANDS; command->name; command++)
        if (!group || g_str_equal(command->name, group) || command_in_group(command, group))
            g_string_append_printf(text, "  %-22s %s\n", command->name, command->summary);
    append_flags(text, "Global flags", FLAGS_GLOBAL);
    g_string_append(text,
                    "\nA TASK is a task's name or its file. `help COMMAND` has an example.\n");
}

json_t *help_text(const char *topic, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const Command *command = topic ? command_find(topic) : NULL;
    if (command && !command_group_exists(topic)) {
        append_command(text, command);
    } else if (!topic || command_group_exists(topic)) {
        if (command) {
            append_command(text, command);
            g_string_append_c(text, '\n');
        }
        append_list(text, topic);
    } else {
        command_report_unknown(topic, error);
        return NULL;
    }
    return json_text(text->str);
}

static json_t *whole_reference(const Invocation *invocation, const char *format, GError **error)
{
    bool is_man = g_str_equal(format, "man");
    if (invocation->arg_count > 0 || (!is_man && !g_str_equal(format, "markdown"))) {
        invocation_refuse(invocation, error, "--format takes man or markdown, and no command");
        return NULL;
    }
    g_autofree char *text = is_man ? reference_man_page() : reference_markdown();
    return json_text(text);
}

json_t *run_help(const Invocation *invocation, G_GNUC_UNUSED CtlSession *session, GError **error)
{
    const char *format = flags_value(invocation->flags, "format", NULL);
    if (format)
        return whole_reference(invocation, format, error);
    g_autofree char *topic = g_strjoinv(" ", invocation->args);
    return help_text(invocation->arg_count > 0 ? topic : NULL, error);
}

/* Takes word. */
static void offer(GPtrArray *found, char *word, const char *prefix)
{
    if (g_str_has_prefix(word, prefix) &&
        !g_ptr_array_find_with_equal_func(found, word, g_str_equal, NULL))
        g_ptr_array_add(found, word);
    else
        g_free(word);
}

static void offer_names(GPtrArray *found, const char *group, const char *prefix)
{
    for (const Command *command = COMMANDS; command->name; command++) {
        if (!group)
            offer(found, g_strndup(command->name, strcspn(command->name, " ")), prefix);
        else if (command_in_group(command, group))
            offer(found, g_strdup(command->name + strlen(group) + 1), prefix);
    }
}

static void offer_flags(GPtrArray *found, const LineScan *scan, const char *prefix)
{
    g_autofree Flag *table = scan_flags(scan);
    for (const Flag *flag = table; flag->name; flag++)
        offer(found, g_strconcat("--", flag->name, NULL), prefix);
}

static void offer_after(GPtrArray *found, char **words, const char *prefix)
{
    g_auto(LineScan) scan = {0};
    for (words += g_strcmp0(words[0], "help") == 0; *words; words++)
        scan_word(&scan, *words);
    if (prefix[0] == '-' && !scan.wants_value)
        offer_flags(found, &scan, prefix);
    else if (scan_wants_name(&scan))
        offer_names(found, scan.name, prefix);
}

char **help_completions(const char *line)
{
    const char *space = strrchr(line, ' ');
    const char *prefix = space ? space + 1 : line;
    g_autofree char *before = g_strndup(line, prefix - line);
    g_auto(GStrv) words = line_split(before, NULL);
    GPtrArray *found = g_ptr_array_new();
    if (words)
        offer_after(found, words, prefix);
    g_ptr_array_add(found, NULL);
    return (char **)g_ptr_array_free(found, false);
}
