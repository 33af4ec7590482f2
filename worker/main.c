/* dm-worker: relays the binlogs of the sources that the master gives it, and runs their subtasks.
 */
#include <malloc.h>

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/config/text.h"
#include "lib/daemon/daemon.h"
#include "worker/api/service.h"
#include "worker/api/web.h"
#include "worker/core/heartbeat.h"
#include "worker/core/purge.h"

static const char SUMMARY[] = "copy and replicate the sources that a Sluice master hands out";
static const char EXAMPLE[] =
    "--worker-addr 127.0.0.1:8262 --join 127.0.0.1:8261 --relay-dir relay";

static const Flag FLAGS[] = {
    {"worker-addr", 0, "HOST:PORT", "where to listen (default 127.0.0.1:8262)"},
    {"advertise-addr", 0, "HOST:PORT", "where the master finds this worker, if not there"},
    {"http-addr", 0, "HOST:PORT", "where to serve /metrics and /status"},
    {"join", 0, "HOST:PORT,..", "the masters (default 127.0.0.1:8261; none with a DM 1.0 file)"},
    {"relay-dir", 0, "DIRECTORY", "where to keep binlogs (default relay_log)"},
    {"name", 0, "NAME", "keeps its sources when its address changes (default: its address)"},
    {"keepalive-ttl", 0, "SECONDS", "after so long a silence, others get its sources (default 5)"},
    {"purge-interval", 0, "SECONDS", "with a DM 1.0 file: how often to purge (default 3600)"},
    {"purge-expires", 0, "HOURS", "with a DM 1.0 file: purge relay files older than this; 0 never"},
    {"purge-remain-space", 0, "GIB", "with a DM 1.0 file: purge all below this (default 15)"},
    {"checker-check-enable", 0, NULL, "with a DM 1.0 file: retry transient errors (default true)"},
    {"checker-backoff-max", 0, "DURATION", "with a DM 1.0 file: the longest delay of a retry"},
    {0},
};

static const char NO_TRACER[] = "there is no tracer";

static const ForeignFlag FOREIGN_FLAGS[] = {
    {{"checker-backoff-rollback", 0, "DURATION", "the delay of a retry just doubles"}, false},
    {{"tracer-enable", 0, NULL, NO_TRACER}, false},
    {{"tracer-server-addr", 0, "HOST:PORT", NO_TRACER}, false},
    {{"tracer-batch-size", 0, "COUNT", NO_TRACER}, false},
    {{"tracer-checksum", 0, NULL, NO_TRACER}, false},
    {{"relay-keepalive-ttl", 0, "SECONDS", "keepalive-ttl holds for every worker"}, false},
    {{0}, false},
};

static const char SAMPLE_CONFIG[] =
    "# dm-worker --config FILE. Flags beat this file.\n"
    "name = \"worker-1\"\n"
    "worker-addr = \"127.0.0.1:8262\"\n"
    "# advertise-addr = \"HOST:8262\" # where the master finds this worker, if not there\n"
    "# http-addr = \"127.0.0.1:8362\" # /metrics and /status\n"
    "join = \"127.0.0.1:8261\"\n"
    "relay-dir = \"relay_log\"\n"
    "log-level = \"info\"\n"
    "# log-file = \"dm-worker.log\"\n";

/* Lays --SECTION-KEY over that key of the source's file. */
static bool apply_source_flag(WorkerFile *file, const Flags *flags, const char *section,
                              const char *key, GError **error)
{
    g_autofree char *flag = g_strconcat("--", section, "-", key, NULL);
    const char *value = flags_value(flags, flag + 2, "");
    if (!value) /* a switch that is turned off */
        value = "false";
    if (!*value)
        return true;
    if (file->source_text)
        return worker_file_override(file, section, key, value, flag, error);
    error_report(error, ERROR_ARGUMENT, "%s needs a --config with source-id and [from]", flag);
    return error_set_hint(error, "put %s under %s in the source's file", key, section);
}

/* 0 if it is not given, or is not valid. */
static uint32_t keepalive_seconds(const Flags *flags)
{
    guint64 seconds = 0;
    g_ascii_string_to_unsigned(flags_value(flags, "keepalive-ttl", ""), 10, 1, UINT32_MAX, &seconds,
                               NULL);
    return (uint32_t)seconds;
}

static const GPtrArray *configure(Flags *flags, Slice text, void *data, GError **error)
{
    WorkerFile *file = worker_file_parse(text, flags_value(flags, "config", ""), error);
    *(WorkerFile **)data = file;
    if (!file)
        return NULL;
    daemon_apply_file(flags, &file->daemon);
    flags_set_default(flags, "worker-addr", file->worker_addr);
    flags_set_default(flags, "join", file->join);
    flags_set_default(flags, "relay-dir", file->relay_dir);
    flags_set_default(flags, "keepalive-ttl", file->keepalive_ttl);
    flags_set_default(flags, "worker-addr", "127.0.0.1:8262");
    flags_set_default(flags, "join", file->source_id ? NULL : "127.0.0.1:8261");
    flags_set_default(flags, "relay-dir", "relay_log");

    if (flags_has(flags, "keepalive-ttl") && !keepalive_seconds(flags)) {
        error_report(error, ERROR_ARGUMENT,
                     "keepalive-ttl takes a number of seconds from 1, not '%s'",
                     flags_value(flags, "keepalive-ttl", ""));
        return NULL;
    }
    if (!apply_source_flag(file, flags, "checker", "check-enable", error) ||
        !apply_source_flag(file, flags, "purge", "interval", error) ||
        !apply_source_flag(file, flags, "purge", "expires", error) ||
        !apply_source_flag(file, flags, "purge", "remain-space", error) ||
        !apply_source_flag(file, flags, "checker", "backoff-max", error))
        return NULL;
    return file->warnings;
}

static bool serve_as(const WorkerProfile *profile, const Flags *flags, GError **error)
{
    g_autoptr(RelayDir) dir = relay_dir_open(flags_value(flags, "relay-dir", NULL), error);
    g_autoptr(Worker) worker = dir ? worker_new(dir, profile, error) : NULL;
    g_autoptr(Purger) purger = worker ? purger_start(worker, error) : NULL;
    if (!purger)
        return false;
    const char *listen_on = flags_value(flags, "worker-addr", NULL);
    RpcService service = worker_service(worker);
    g_autoptr(RpcServer) server = rpc_server_start(listen_on, &service, error);
    if (!server)
        return false;

    g_autofree char *bound = daemon_address(listen_on, server);
    log_info("listening on %s", bound);
    if (profile->joins || flags_has(flags, "advertise-addr"))
        worker_set_address(worker, flags_value(flags, "advertise-addr", bound));
    const char *http_address = flags_value(flags, "http-addr", "");
    WorkerWeb web = {worker, g_get_real_time() / G_USEC_PER_SEC};
    g_autoptr(HttpServer) http = NULL;
    if (*http_address && !(http = http_server_start(http_address, worker_web_serve, &web, error)))
        return false;
    if (!profile->joins) {
        log_info("waiting for a master that has source %s in [[deploy]]", profile->source_id);
        daemon_wait();
        return true;
    }
    Heartbeat *heartbeat =
        heartbeat_start(worker, flags_value(flags, "join", NULL), daemon_quit, error);
    if (!heartbeat)
        return false;
    daemon_wait();
    return heartbeat_finish(heartbeat, error);
}

/* Left alone, glibc keeps freed blocks of up to 32 MiB in each of many heaps, so that the resident
 * memory would be far above what the budgets allow. */
static void tame_allocator(void)
{
    mallopt(M_MMAP_THRESHOLD, 256 * 1024);
    mallopt(M_TRIM_THRESHOLD, 1024 * 1024);
    mallopt(M_ARENA_MAX, 8);
}

static bool serve(const Flags *flags, const char *settings, void *data, GError **error)
{
    const WorkerFile *file = *(WorkerFile **)data;
    tame_allocator();
    db_library_init();
    g_autofree char *source_text = NULL;
    if (file->source_text) {
        source_text =
            config_text_export(slice_of_string(file->source_text), file->source_id, NULL, error);
        if (!source_text)
            return false;
    }
    const char *name = flags_value(flags, "name", "");
    WorkerProfile profile = {.name = *name ? name : NULL,
                             .settings = settings,
                             .keepalive_seconds = keepalive_seconds(flags),
                             .joins = flags_has(flags, "join"),
                             .source_id = file->source_id,
                             .source_text = source_text};
    return serve_as(&profile, flags, error);
}

int main(G_GNUC_UNUSED int argc, char **argv)
{
    g_autoptr(WorkerFile) file = NULL;
    return daemon_main(&(Daemon){"dm-worker", SUMMARY, EXAMPLE, FLAGS, FOREIGN_FLAGS, SAMPLE_CONFIG,
                                 configure, serve, &file},
                       argv);
}
