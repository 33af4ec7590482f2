/* dmctl top: a table of all subtasks, redrawn on a terminal and else printed once. */
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "ctl/session/files.h"
#include "ctl/session/session.h"
#include "ctl/top/frame.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/daemon/vitals.h"

enum {
    REFRESH_MS = 1000,
    KEY_WAIT_MS = 100,
    FIRST_TIMEOUT_MS = 15000, /* a master may have to wait for an election */
    REFRESH_TIMEOUT_MS = VITALS_VALID_MS - REFRESH_MS, /* the last picture stays meanwhile */
};

static const char ENTER_SCREEN[] = "\033[?1049h\033[?25l";
static const char LEAVE_SCREEN[] = "\033[?25h\033[?1049l";

static json_t *read_sources(CtlSession *session, char *task, int64_t timeout_ms, GError **error)
{
    RpcClient *client = session_client(session, error);
    if (!client)
        return NULL;
    g_autoptr(Arena) arena = arena_new();
    Pb__QueryStatusListRequest request = PB__QUERY_STATUS_LIST_REQUEST__INIT;
    request.name = task;
    RpcOptions options = {timeout_ms, session_cancel(session), true};
    const Pb__QueryStatusListResponse *status =
        rpc_client_call(client, "QueryStatus", &request, options, arena, error);
    if (status && status->result)
        return vitals_of_sources(status->workers, status->n_workers);
    if (status)
        error_report(error, ERROR_RPC, "%s", status->msg);
    return NULL;
}

/* sources is NULL after a failure. */
static void draw(const json_t *sources, const GError *failure)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    TopScreen screen = {size.ws_col ? size.ws_col : 80, size.ws_row ? size.ws_row : 24,
                        !g_getenv("NO_COLOR")};
    g_autofree char *frame =
        top_frame_for_screen(sources, failure ? failure->message : NULL, screen);
    fputs(frame, stdout);
    fflush(stdout);
}

/* False on q or a signal. keys is negative if there is no keyboard. */
static bool await_refresh(int keys, const Cancel *cancel)
{
    for (int64_t due_ms = clock_now_ms() + REFRESH_MS; !cancel_fired(cancel);) {
        char key = 0;
        if (poll(&(struct pollfd){keys, POLLIN, 0}, 1, KEY_WAIT_MS) > 0 &&
            (read(keys, &key, 1) != 1 || g_ascii_tolower(key) == 'q'))
            return false;
        if (clock_now_ms() >= due_ms)
            return true;
    }
    return false;
}

static void watch(CtlSession *session, char *task, const json_t *first)
{
    struct termios before;
    int keys = tcgetattr(STDIN_FILENO, &before) == 0 ? STDIN_FILENO : -1;
    if (keys >= 0) {
        struct termios direct = before;
        direct.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        /* These two would leave the shell on this screen. */
        direct.c_cc[VSUSP] = direct.c_cc[VQUIT] = _POSIX_VDISABLE;
        tcsetattr(keys, TCSANOW, &direct);
    }
    fputs(ENTER_SCREEN, stdout);
    draw(first, NULL);
    while (await_refresh(keys, session_cancel(session))) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(json_t) sources = read_sources(session, task, REFRESH_TIMEOUT_MS, &failure);
        draw(sources, failure);
    }
    fputs(LEAVE_SCREEN, stdout);
    if (keys >= 0)
        tcsetattr(keys, TCSAFLUSH, &before);
}

json_t *run_top(const Invocation *invocation, CtlSession *session, GError **error)
{
    char *task = file_or_task_name(session_arena(session), invocation->args[0], error);
    g_autoptr(json_t) sources = task ? read_sources(session, task, FIRST_TIMEOUT_MS, error) : NULL;
    if (!sources)
        return NULL;
    if (isatty(STDOUT_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0) {
        watch(session, task, sources);
        return json_string("");
    }
    g_autofree char *frame = top_frame_plain(sources);
    return json_text(frame);
}
