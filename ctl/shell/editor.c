#include "ctl/shell/editor.h"

#include <errno.h>
#include <histedit.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "ctl/output/output.h"
#include "ctl/parse/help.h"
#include "ctl/parse/url.h"

enum {
    HISTORY_LINES = 1000,
};

struct Editor {
    EditLine *line;
    History *history;
    char *history_path; /* NULL once it has proved unwritable */
    FILE *screen;
};

static const char *prompt(G_GNUC_UNUSED EditLine *line)
{
    return "» ";
}

static size_t common_length(char **words)
{
    size_t length = strlen(words[0]);
    for (char **word = words + 1; *word; word++)
        while (strncmp(words[0], *word, length) != 0)
            length--;
    return length;
}

static unsigned char complete(EditLine *line, G_GNUC_UNUSED int key)
{
    const LineInfo *info = el_line(line);
    g_autofree char *before = g_strndup(info->buffer, info->cursor - info->buffer);
    g_auto(GStrv) words = help_completions(before);
    if (!words[0])
        return CC_ERROR;

    const char *space = strrchr(before, ' ');
    size_t typed = strlen(space ? space + 1 : before);
    g_autofree char *addition = g_strdup_printf("%.*s%s", (int)(common_length(words) - typed),
                                                words[0] + typed, words[1] ? "" : " ");
    if (*addition)
        return el_insertstr(line, addition) == 0 ? CC_REFRESH : CC_ERROR;
    FILE *screen;
    el_get(line, EL_GETFP, STDOUT_FILENO, &screen);
    g_autofree char *list = g_strjoinv("  ", words);
    fprintf(screen, "\n%s\n", list);
    return CC_REDISPLAY;
}

static unsigned char drop_line(EditLine *line, G_GNUC_UNUSED int key)
{
    FILE *screen;
    el_get(line, EL_GETFP, STDOUT_FILENO, &screen);
    fputs("^C\n", screen);
    const LineInfoW *info = el_wline(line);
    el_deletestr(line, el_cursor(line, (int)(info->lastchar - info->cursor)));
    el_insertstr(line, "\n"); /* no text at all would mean the end of the input */
    return CC_NEWLINE;
}

/* Its only effect is to interrupt a read. */
static void on_interrupt(G_GNUC_UNUSED int number)
{
}

/* Commands are UTF-8, and in any other locale libedit would drop the bytes that it cannot read. */
static void use_utf8(void)
{
    if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
        setlocale(LC_CTYPE, "C.UTF-8");
}

Editor *editor_new(void)
{
    use_utf8();
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);

    Editor *editor = g_new0(Editor, 1);
    HistEvent event;
    editor->history = history_init();
    editor->history_path = g_build_filename(g_get_home_dir(), ".dmctl_history", NULL);
    history(editor->history, &event, H_SETSIZE, HISTORY_LINES);
    history(editor->history, &event, H_SETUNIQUE, 1);
    history(editor->history, &event, H_LOAD, editor->history_path); /* absent at first */

    editor->screen = isatty(STDOUT_FILENO) ? stdout : stderr;
    editor->line = el_init("dmctl", stdin, editor->screen, stderr);
    el_set(editor->line, EL_PROMPT, prompt);
    el_set(editor->line, EL_EDITOR, "emacs");
    el_set(editor->line, EL_SIGNAL, 1);
    el_set(editor->line, EL_HIST, history, editor->history);
    /* The narrow EL_ADDFN leaks its strings. */
    el_wset(editor->line, EL_ADDFN, L"complete", L"Complete a command or flag", complete);
    el_set(editor->line, EL_BIND, "^I", "complete", NULL);
    /* As a signal, Ctrl-C would be lost if it came between two reads. */
    el_set(editor->line, EL_SETTY, "-d", "-intr", NULL);
    el_wset(editor->line, EL_ADDFN, L"drop-line", L"Start a new line", drop_line);
    el_set(editor->line, EL_BIND, "^C", "drop-line", NULL);
    el_set(editor->line, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(editor->line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    return editor;
}

void editor_free(Editor *editor)
{
    if (!editor)
        return;
    el_end(editor->line);
    history_end(editor->history);
    g_free(editor->history_path);
    g_free(editor);
}

bool editor_may_remember(const char *line)
{
    static const char *const MARKS[] = {"passw", "identified", "secret", "crypt"};
    g_autofree char *lower = g_ascii_strdown(line, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(MARKS); i++)
        if (strstr(lower, MARKS[i]))
            return false;
    return *line && !g_ascii_isspace(*line) && !url_mask_password(lower);
}

static void remember(Editor *editor, const char *line)
{
    HistEvent event;
    history(editor->history, &event, H_ENTER, line);
    /* libedit gives the file mode 0600. */
    if (editor->history_path &&
        history(editor->history, &event, H_SAVE, editor->history_path) < 0) {
        output_note("warning: cannot save the history in %s", editor->history_path);
        g_clear_pointer(&editor->history_path, g_free);
    }
}

char *editor_read(Editor *editor)
{
    int count;
    /* libedit does this only after the prompt, and a Ctrl-D typed in between would be lost. */
    el_set(editor->line, EL_PREP_TERM, 1);
    const char *typed = el_gets(editor->line, &count);
    if (!typed) {
        bool interrupted = count < 0 && errno == EINTR;
        fputc('\n', editor->screen);
        return interrupted ? g_strdup("") : NULL;
    }
    char *line = g_strchomp(g_strndup(typed, count)); /* an earlier line may follow it */
    if (editor_may_remember(line))
        remember(editor, line);
    return line;
}
