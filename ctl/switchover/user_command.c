#include "ctl/switchover/user_command.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"

enum {
    POLL_US = 1000
};

/* dmctl blocks the signals that it waits for, and ignores SIGPIPE. */
static void set_up_child(G_GNUC_UNUSED void *data)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    (void)signal(SIGPIPE, SIG_DFL);
    setpgid(0, 0);
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

char *user_command_run(const char *what, const char *command, int64_t deadline_ms,
                       const Cancel *cancel)
{
    char *words[] = {"/bin/sh", "-c", (char *)command, NULL};
    GPid child = 0;
    g_autoptr(GError) failure = NULL;
    if (!g_spawn_async(NULL, words, NULL, G_SPAWN_DO_NOT_REAP_CHILD, set_up_child, NULL, &child,
                       &failure))
        return g_strdup_printf("the %s command could not be started: %s", what, failure->message);
    int status = 0;
    pid_t ended;
    while ((ended = waitpid(child, &status, WNOHANG)) == 0) {
        if (cancel_fired(cancel) || (deadline_ms && clock_now_ms() >= deadline_ms)) {
            kill(-child, SIGKILL);
            waitpid(child, NULL, 0);
            return g_strdup_printf("the %s command was killed %s", what,
                                   cancel_fired(cancel) ? "as dmctl was interrupted"
                                                        : "at --max-outage");
        }
        g_usleep(POLL_US);
    }
    if (ended < 0 || !WIFEXITED(status))
        return g_strdup_printf("the %s command has ended abnormally", what);
    return WEXITSTATUS(status) == 0 ? g_strdup("")
                                    : g_strdup_printf("the %s command has exited with status %d",
                                                      what, WEXITSTATUS(status));
}
