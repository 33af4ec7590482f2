#include "ctl/shell/shell.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "ctl/parse/line.h"
#include "ctl/shell/editor.h"
#include "ctl/shell/execute.h"
#include "lib/base/error.h"

static CommandOutcome execute_line(const char *line, const Settings *settings)
{
    if (!*line || *line == '#')
        return (CommandOutcome){.succeeded = true};
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) words = line_split(line, &error);
    g_autoptr(Invocation) invocation = words ? invocation_parse(words, &error) : NULL;
    return invocation ? execute(invocation, *settings) : execute_failure(error);
}

static bool is_exit(const char *line)
{
    return strcmp(line, "exit") == 0 || strcmp(line, "quit") == 0;
}

static void run_terminal(const Settings *settings)
{
    g_autoptr(Editor) editor = editor_new();
    for (;;) {
        g_autofree char *line = editor_read(editor);
        if (!line || is_exit(g_strstrip(line)))
            return;
        int signal_number = execute_line(line, settings).signal;
        if (signal_number != 0 && signal_number != SIGINT)
            return;
    }
}

/* False at the end of the input. A line that cannot be used is read to its end, and sets error. */
static bool read_piped_line(GString *line, GError **error)
{
    int c = getchar();
    if (c == EOF)
        return false;
    for (; c != EOF && c != '\n'; c = getchar())
        if (line->len <= RPC_MAX_MESSAGE_BYTES)
            g_string_append_c(line, (char)c);
    if (line->len > RPC_MAX_MESSAGE_BYTES)
        error_report(error, ERROR_ARGUMENT, "the line is longer than the limit of %d MiB",
                     RPC_MAX_MESSAGE_BYTES >> 20);
    else if (strlen(line->str) != line->len)
        error_report(error, ERROR_ARGUMENT, "the line holds a NUL byte");
    return true;
}

static bool run_piped(const Settings *settings)
{
    for (bool succeeded = true;;) {
        g_autoptr(GString) line = g_string_new(NULL);
        g_autoptr(GError) error = NULL;
        if (!read_piped_line(line, &error) || (!error && is_exit(g_strstrip(line->str))))
            return succeeded;
        CommandOutcome outcome = error ? execute_failure(error) : execute_line(line->str, settings);
        if (outcome.signal != 0)
            return false;
        succeeded = succeeded && outcome.succeeded;
    }
}

bool shell_run(const Settings *settings)
{
    if (!isatty(STDIN_FILENO))
        return run_piped(settings);
    run_terminal(settings);
    return true;
}
