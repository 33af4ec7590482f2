#include "ctl/parse/reference.h"

#include "ctl/parse/command.h"
#include "lib/config/flags/man_page.h"

static const char *const INTRODUCTION[] = {
    "dmctl runs one command or, with none, a shell. Flags take one dash or two, before or after "
    "the command. A TASK is a task's name or its file.",
    "Replies are JSON on stdout, and progress goes to stderr. Unless a command says otherwise, the "
    "exit status is 0 if every result is true, and else 1.",
};

/* The table's summaries are phrases. */
static char *sentence_of(const Command *command)
{
    const char *summary = command->summary;
    g_autofree char *first = g_strndup(summary, strcspn(summary, " ,;"));
    bool names_command = strchr(first, '-') && command_find(first);
    return g_strdup_printf("%c%s.", names_command ? *summary : g_ascii_toupper(*summary),
                           summary + 1);
}

static void append_prose(GString *text, const char *prose)
{
    for (const char *at = prose; *at; at++)
        g_string_append_printf(text, "%s%c", strchr("\\|<*~$", *at) ? "\\" : "", *at);
}

static void append_flag_table(GString *text, FlagSet set)
{
    g_autofree Flag *table = flag_set_table(set);
    if (set)
        g_string_append(text, "\n| Flag | Meaning |\n|---|---|\n");
    for (const Flag *flag = table; flag->name; flag++) {
        g_autofree char *synopsis = flag_synopsis(flag);
        g_autoptr(GString) cell = g_string_new(g_strstrip(synopsis));
        g_string_replace(cell, "|", "\\|", 0);
        g_string_append_printf(text, "| `%s` | ", cell->str);
        append_prose(text, flag->help);
        g_string_append(text, " |\n");
    }
}

char *reference_markdown(void)
{
    GString *text = g_string_new("# Command reference\n\nThis page is the output of `dmctl help "
                                 "--format markdown`. [Using dmctl](dmctl.md) has the details.\n");
    for (size_t i = 0; i < G_N_ELEMENTS(INTRODUCTION); i++)
        g_string_append_printf(text, "\n%s\n", INTRODUCTION[i]);
    g_string_append(text, "\n## Global flags\n");
    append_flag_table(text, FLAGS_GLOBAL);
    for (const Command *command = COMMANDS; command->name; command++) {
        g_autofree char *sentence = sentence_of(command);
        g_autofree char *synopsis = command_synopsis(command);
        g_string_append_printf(text, "\n## %s\n\n", command->name);
        append_prose(text, sentence);
        g_string_append_printf(text, "\n\n```\nUsage:   dmctl %s\nExample: dmctl %s\n```\n",
                               synopsis, command->example);
        append_flag_table(text, command->flags);
    }
    return g_string_free(text, false);
}

static void append_man_flags(GString *page, FlagSet set)
{
    g_autofree Flag *table = flag_set_table(set);
    man_page_flags(page, table);
}

char *reference_man_page(void)
{
    GString *page = man_page_begin("dmctl", "control and check MySQL replication by Sluice",
                                   "[flags] [COMMAND]");
    man_page_section(page, "DESCRIPTION");
    for (size_t i = 0; i < G_N_ELEMENTS(INTRODUCTION); i++)
        man_page_paragraph(page, INTRODUCTION[i]);
    man_page_section(page, "GLOBAL FLAGS");
    append_man_flags(page, FLAGS_GLOBAL);
    man_page_section(page, "COMMANDS");
    for (const Command *command = COMMANDS; command->name; command++) {
        g_autofree char *sentence = sentence_of(command);
        g_autofree char *synopsis = command_synopsis(command);
        man_page_subsection(page, synopsis);
        man_page_paragraph(page, sentence);
        man_page_example(page, "dmctl", command->example);
        append_man_flags(page, command->flags);
    }
    return man_page_end(page);
}
