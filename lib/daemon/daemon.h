/* What dm-worker and dm-master do alike as processes and as RPC services. */
#pragma once
#include "lib/config/flags/flags.h"
#include "lib/config/server.h"
#include "lib/rpc/server.h"
#include "proto/status.pb-c.h"

/* One of DM's flags that has no counterpart. Its help is the reason. */
typedef struct {
    Flag flag;
    bool refused; /* else it is accepted with a warning */
} ForeignFlag;

/* Tables end with a zeroed row, and leave out the flags that both programs have. */
typedef struct {
    const char *name;
    const char *summary;
    const char *example; /* its flags */
    const Flag *flags;
    const ForeignFlag *foreign_flags;
    const char *sample_config;
    /* Reads the text of --config, which may be empty, and gives the flags that are not set their
     * values from it, or their defaults. Returns the file's warnings, which data keeps. */
    const GPtrArray *(*configure)(Flags *flags, Slice text, void *data, GError **error);
    /* Starts the program's threads, calls daemon_wait, and ends them. settings is the flags that
     * have values, as TOML. */
    bool (*serve)(const Flags *flags, const char *settings, void *data, GError **error);
    void *data;
} Daemon;

/* The whole of main. Returns its exit status: 2 for bad flags or a bad file, else 1 or 0. */
int daemon_main(const Daemon *daemon, char **argv);
/* Appends a line of TOML. */
void daemon_append_setting(GString *text, const char *key, const char *value);
/* For configure: the keys that both programs have. */
void daemon_apply_file(Flags *flags, const DaemonFile *file);
/* Returns on SIGTERM, SIGINT or daemon_quit. A second signal then ends the process at once. */
void daemon_wait(void);
/* Callable from any thread. */
void daemon_quit(void);

/* Creates the directory if it is missing, makes it private, and locks lock_name in it against
 * other processes. Returns a descriptor that holds the lock until it is closed, or -1. */
int daemon_claim_directory(const char *directory, const char *lock_name, GError **error);

/* The address that server was started with, with an empty host and port 0 filled in. */
char *daemon_address(const char *address, const RpcServer *server);
/* The error and its hint, for a reply's msg. */
char *daemon_error_text(Arena *arena, const GError *error);
/* ERROR_NOT_RUNNING or ERROR_NOT_PAUSED, in DM's words, unless stage is needed. */
bool daemon_check_stage(Pb__Stage stage, Pb__Stage needed, GError **error);
