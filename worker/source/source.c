#include "worker/source/source.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/rpc/message.h"
#include "relay/fetch/control.h"

enum {
    CHECK_TIMEOUT_MS = 10000,
};

static SourceConfig *parse(const Pb__SourceSpec *spec, GError **error)
{
    return source_config_parse(slice_of_string(spec->config), spec->id, error);
}

static RelayDuty duty_of(const SourceConfig *config, const Pb__SourceSpec *spec, bool has_subtasks)
{
    if (spec->relay_paused)
        return DUTY_PAUSED;
    if (!config->enabled)
        return DUTY_STOPPED;
    if (spec->relay_wish == PB__RELAY_WISH__RelayStopped)
        return has_subtasks ? DUTY_ON_DEMAND : DUTY_STOPPED;
    return spec->relay_wish == PB__RELAY_WISH__RelayStarted || config->enable_relay
               ? DUTY_ALWAYS
               : DUTY_ON_DEMAND;
}

void source_steer_relay(const Source *source, const Pb__SourceSpec *wanted, bool has_subtasks)
{
    if (!source->failure)
        relay_set_duty(source->relay, duty_of(source->config, wanted, has_subtasks));
}

static bool open_parts(Source *source, bool has_subtasks, RelayDir *dir, GError **error)
{
    source->config = parse(source->spec, error);
    if (!source->config)
        return false;
    RelayDuty duty = duty_of(source->config, source->spec, has_subtasks);
    const char *path = source->relay_path = relay_dir_for_source(dir, source->spec->id, error);
    if (!path || !relay_dir_bind(path, source->config, source->spec->generation, error))
        return false;
    source->relay = relay_open(source->config, path, duty, error);
    source->probe = source->relay ? probe_new(source->config, source->relay, error) : NULL;
    if (source->probe)
        log_info("source %s: serving it, with its relay in %s", source->spec->id, path);
    return source->probe != NULL;
}

Source *source_open(const Pb__SourceSpec *spec, bool has_subtasks, RelayDir *dir)
{
    Source *source = g_new0(Source, 1);
    source->arena = arena_new();
    source->spec = message_copy(source->arena, spec);
    source->facts.config = source->spec->config;
    source->facts.generation = spec->generation;
    source->facts.broken = !open_parts(source, has_subtasks, dir, &source->failure);
    source->facts.opened_ms = clock_now_ms();
    if (source->failure) {
        g_prefix_error(&source->failure, "open source %s: ", spec->id);
        log_error("%s", source->failure->message);
    }
    return source;
}

void source_close(Source *source)
{
    g_clear_pointer(&source->probe, probe_free);
    g_clear_pointer(&source->relay, relay_close);
    g_clear_pointer(&source->config, source_config_free);
    if (!source->failure)
        log_info("source %s: no longer serving it", source->spec->id);
    g_clear_error(&source->failure);
    g_free(source->relay_path);
    arena_free(source->arena);
    g_free(source);
}

bool source_find_relay_file(const Source *source, const char *name, GError **error)
{
    if (source->failure) {
        g_propagate_error(error, g_error_copy(source->failure));
        return false;
    }
    g_auto(RelayStatus) status = {0};
    relay_status(source->relay, &status);
    if (!name && status.sub_dir)
        return true;
    g_autoptr(GDir) dir = name ? g_dir_open(source->relay_path, 0, NULL) : NULL;
    for (const char *sub_dir; dir && (sub_dir = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(source->relay_path, sub_dir, name, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return true;
    }
    return error_set(error, ERROR_NOT_FOUND, "the relay does not hold it");
}

static bool check_login(const SourceConfig *config, GError **error)
{
    g_autoptr(Db) db = db_connect(&config->from, NULL, error);
    if (!db)
        return false;
    bool mariadb = db_is_mariadb(db);
    if (config->flavor == SOURCE_FLAVOR_ANY || mariadb == (config->flavor == SOURCE_FLAVOR_MARIADB))
        return true;
    error_report(error, ERROR_CONFIG, "flavor is %s, but the server at %s:%u is %s",
                 mariadb ? "mysql" : "mariadb", config->from.host, config->from.port,
                 mariadb ? "MariaDB" : "MySQL");
    return error_set_hint(error, "check the host and port, or leave flavor out");
}

bool source_check(const Pb__SourceSpec *spec, GError **error)
{
    g_autoptr(SourceConfig) config = parse(spec, error);
    g_autoptr(SourceProbe) probe = config ? probe_new(config, NULL, error) : NULL;
    if (!probe)
        return false;
    g_autoptr(SourceAnswer) answer = probe_ask(probe, 0, CHECK_TIMEOUT_MS);
    const GError *cause = answer->failure;
    /* A task that only copies needs no binlog, and the prechecks of the others ask for one. */
    if (cause && !error_is(cause, ERROR_PRECHECK) && !error_is(cause, ERROR_DB_REFUSED)) {
        g_propagate_error(error, g_error_copy(cause));
        return false;
    }
    return check_login(config, error);
}
