#include "ctl/run/children.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/output/output.h"
#include "ctl/run/port.h"
#include "lib/base/cancel.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"

enum {
    STOP_TIMEOUT_MS = 30000,
    STOP_POLL_MS = 10,
    LOG_TAIL_BYTES = 1024,
};

typedef struct {
    char *name;
    char *folder;
    char *log_path;
    Port *port;
    pid_t pid; /* 0 unless it has been started and not yet waited for */
    int status;
} Child;

struct Children {
    DataDir *dir;
    AccessSettings access;
    GPtrArray *all; /* Child; the master is first */
};

static void child_free(void *data)
{
    Child *child = data;
    port_free(child->port);
    g_free(child->log_path);
    g_free(child->folder);
    g_free(child->name);
    g_free(child);
}

Children *children_new(DataDir *dir, const AccessSettings *access)
{
    Children *children = g_new0(Children, 1);
    children->dir = dir;
    children->access = *access;
    children->all = g_ptr_array_new_with_free_func(child_free);
    signal(SIGCHLD, SIG_DFL); /* were it inherited as ignored, no child could be waited for */
    return children;
}

static bool is_running(Child *child)
{
    if (child->pid != 0 && waitpid(child->pid, &child->status, WNOHANG) != 0)
        child->pid = 0;
    return child->pid != 0;
}

static void stop(Child *child)
{
    if (!is_running(child))
        return;
    kill(child->pid, SIGTERM);
    for (int64_t deadline = clock_now_ms() + STOP_TIMEOUT_MS; is_running(child);) {
        if (clock_now_ms() >= deadline)
            kill(child->pid, SIGKILL);
        cancel_sleep(NULL, STOP_POLL_MS, NULL);
    }
    if (child->status != 0 && !(WIFSIGNALED(child->status) && WTERMSIG(child->status) == SIGTERM))
        output_note("warning: %s did not stop cleanly; see %s", child->name, child->log_path);
}

void children_free(Children *children)
{
    if (!children)
        return;
    for (guint i = children->all->len; i > 0; i--)
        stop(children->all->pdata[i - 1]);
    g_ptr_array_unref(children->all);
    g_free(children);
}

static Child *add_child(Children *children, const char *name, const char *address, GError **error)
{
    const char *last = data_dir_address(children->dir, name);
    Port *port = !address && last && g_str_has_prefix(last, PORT_LOOPBACK ":")
                     ? port_reserve(last, NULL)
                     : NULL;
    if (!port)
        port = port_reserve(address ? address : PORT_LOOPBACK ":0", error);
    if (!port)
        return NULL;
    Child *child = g_new0(Child, 1);
    child->name = g_strdup(name);
    child->folder = g_build_filename(data_dir_path(children->dir), name, NULL);
    child->log_path = g_strconcat(child->folder, ".log", NULL);
    child->port = port;
    g_ptr_array_add(children->all, child);
    return data_dir_set_address(children->dir, name, port_address(port), error) ? child : NULL;
}

/* Runs between fork and exec. SIGKILL loses nothing, and frees ports and locks at once. */
static void bind_to_parent(void *parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != *(pid_t *)parent)
        raise(SIGKILL);
    setsid(); /* Ctrl-C reaches dmctl alone, which stops its children in order */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* argv[0] is the program's name, and is replaced by its path beside this one. */
static bool spawn(const Children *children, Child *child, const char **argv, GError **error)
{
    g_autofree char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return error_set_errno(error, "find dmctl's own path");
    g_autofree char *folder = g_path_get_dirname(self);
    g_autofree char *path = g_build_filename(folder, argv[0], NULL);
    argv[0] = path;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, argv);
    access_settings_add_words(&children->access, builder);
    g_auto(GStrv) words = g_strv_builder_end(builder);

    int log = open(child->log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log < 0)
        return error_set_errno(error, "open %s", child->log_path);
    pid_t parent = getpid();
    g_autoptr(GError) cause = NULL;
    g_spawn_async_with_fds(NULL, words, NULL, G_SPAWN_DO_NOT_REAP_CHILD, bind_to_parent, &parent,
                           &child->pid, -1, log, log, &cause);
    close(log);
    if (!cause)
        return true;
    error_report(error, ERROR_IO, "%s", cause->message);
    return error_set_hint(error, "dm-master and dm-worker must be in dmctl's folder, %s", folder);
}

const char *children_start_master(Children *children, const Flags *flags, GError **error)
{
    const char *address = flags_value(flags, "master-addr", NULL);
    Child *child = add_child(children, DATA_DIR_MASTER, address, error);
    if (!child)
        return NULL;
    address = port_address(child->port);
    const char *argv[] = {"dm-master",
                          "--master-addr",
                          address,
                          "--data-dir",
                          child->folder,
                          "--http-addr",
                          flags_value(flags, "http-addr", ""),
                          flags_has(flags, "http-show-values") ? "--http-show-values"
                                                               : "--http-show-values=false",
                          NULL};
    return spawn(children, child, argv, error) ? address : NULL;
}

bool children_start_worker(Children *children, const char *name, GError **error)
{
    const Child *master = children->all->pdata[0];
    Child *child = add_child(children, name, NULL, error);
    if (!child)
        return false;
    const char *argv[] = {"dm-worker",
                          "--worker-addr",
                          port_address(child->port),
                          "--name",
                          name,
                          "--join",
                          port_address(master->port),
                          "--keepalive-ttl",
                          "31536000", /* its source stays with its relay */
                          "--relay-dir",
                          child->folder,
                          NULL};
    return spawn(children, child, argv, error);
}

/* Empty if the log cannot be read. */
static char *last_log_line(const Child *child)
{
    char tail[LOG_TAIL_BYTES + 1] = "";
    int log = open(child->log_path, O_RDONLY | O_CLOEXEC);
    if (log >= 0) {
        off_t size = lseek(log, 0, SEEK_END);
        ssize_t got = pread(log, tail, LOG_TAIL_BYTES, MAX(size - LOG_TAIL_BYTES, 0));
        tail[MAX(got, 0)] = '\0';
        close(log);
    }
    const char *newline = strrchr(g_strchomp(tail), '\n');
    return g_strdup(newline ? newline + 1 : tail);
}

bool children_check(Children *children, GError **error)
{
    FOR_EACH (Child, child, children->all) {
        if (is_running(child))
            continue;
        g_autofree char *line = last_log_line(child);
        bool killed = WIFSIGNALED(child->status);
        error_report(error, ERROR_IO, "%s ended with %s %d; its log ends: %s", child->name,
                     killed ? "signal" : "status",
                     killed ? WTERMSIG(child->status) : WEXITSTATUS(child->status), line);
        return error_set_hint(error, "see %s; run again, the task continues", child->log_path);
    }
    return true;
}
