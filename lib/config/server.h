/* dm-master.toml, dm-worker.toml and dmctl.toml, of DM 1.0 and of today's. They hold what the file
 * says and no defaults, so that flags can be laid over them: a key that is not given is NULL or 0.
 * Each owns its memory. Errors read "ORIGIN:LINE: KEY: cause", and warnings are strings: the keys
 * that were accepted but have no effect, and why. */
#pragma once
#include <glib.h>

#include "lib/base/bytes.h"
#include "lib/config/access.h"

typedef struct {
    char *name;
    char *advertise_addr;
    char *log_level;
    char *log_file;
    char *log_format;
    char *http_addr;
    AccessSettings access;
} DaemonFile;

/* One of 1.0's [[deploy]] tables: the worker that serves a source. */
typedef struct {
    char *source_id;
    char *worker_addr;
} Deployment;

typedef struct {
    DaemonFile daemon;
    char *master_addr;
    bool http_show_values;
    char *data_dir;
    char *etcd; /* URL,.. */
    char *etcd_prefix;
    char *etcd_user;
    char *etcd_password_file;
    char *etcd_ssl_ca;
    char *etcd_ssl_cert;
    char *etcd_ssl_key;
    char *secret_key_path;
    GPtrArray *deployments; /* Deployment */
    GPtrArray *warnings;
} MasterFile;

typedef struct {
    DaemonFile daemon;
    char *worker_addr;
    char *join; /* H:P,.. */
    char *relay_dir;
    char *keepalive_ttl;
    /* From 1.0's source-id, [from] and so on: its ID and the text of an equivalent source file,
     * which holds the password as it was written. */
    char *source_id;
    char *source_text;
    GPtrArray *warnings;
} WorkerFile;

typedef struct {
    char *master_addr; /* H:P,.. */
    int64_t rpc_timeout_ms;
    AccessSettings access;
    GPtrArray *warnings;
} CtlFile;

MasterFile *master_file_parse(Slice text, const char *origin, GError **error);
void master_file_free(MasterFile *master);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MasterFile, master_file_free)

WorkerFile *worker_file_parse(Slice text, const char *origin, GError **error);
/* Overrides a key of a section of source_text, which is not NULL. origin names the flag. */
bool worker_file_override(WorkerFile *worker, const char *section_name, const char *key,
                          const char *value, const char *origin, GError **error);
void worker_file_free(WorkerFile *worker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WorkerFile, worker_file_free)

CtlFile *ctl_file_parse(Slice text, const char *origin, GError **error);
void ctl_file_free(CtlFile *ctl);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CtlFile, ctl_file_free)
