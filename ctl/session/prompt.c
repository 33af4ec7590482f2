#include "ctl/session/prompt.h"

#include <poll.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "lib/base/error.h"

enum {
    KEY_WAIT_MS = 100,
    LINE_BYTES = 4096, /* a terminal takes no longer line */
};

static char *read_line(Arena *arena, const Cancel *cancel, GError **error)
{
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, KEY_WAIT_MS) <= 0)
        if (!cancel_check(cancel, error))
            return NULL;
    char *line = arena_alloc0(arena, LINE_BYTES + 1);
    ssize_t size = read(STDIN_FILENO, line, LINE_BYTES);
    line[strcspn(line, "\r\n")] = '\0';
    if (size > 0 && g_utf8_validate(line, -1, NULL))
        return line;
    error_report(error, ERROR_ARGUMENT, "no password in UTF-8 was typed");
    return NULL;
}

char *prompt_password(Arena *arena, const char *account, Cancel *cancel, GError **error)
{
    struct termios before = {0};
    tcgetattr(STDIN_FILENO, &before);
    struct termios silent = before;
    silent.c_lflag &= ~(tcflag_t)ECHO;
    if (tcsetattr(STDIN_FILENO, TCSAFLUSH, &silent) != 0) {
        error_set_errno(error, "turn off the terminal's echo");
        return NULL;
    }
    fprintf(stderr, "Password of %s: ", account);
    char *password = read_line(arena, cancel, error);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &before);
    fputc('\n', stderr);
    return password;
}
