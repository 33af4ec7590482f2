/* A daemon's flags, file, log and signals. */
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/config/flags/man_page.h"
#include "lib/daemon/daemon.h"
#include "lib/rpc/access.h"
#include "lib/rpc/json.h"
#include "lib/rpc/text_file.h"

static const Flag SHARED_FLAGS[] = {
    {"log-level", 'L', "LEVEL", "debug, info (default), warn or error"},
    {"log-file", 0, "FILE", "log there rather than to stderr"},
    {"log-format", 0, "FORMAT", "text (default) or json"},
    {0},
};

/* These are no keys of the file. */
static const Flag COMMAND_FLAGS[] = {
    {"config", 0, "FILE", "read settings from this TOML file; flags beat it"},
    {"print-sample-config", 0, NULL, "print such a file"},
    {"print-man-page", 0, NULL, "print the manual page, in roff"},
    {"version", 'V', NULL, "print the version"},
    {"help", 'h', NULL, "print this text"},
    {0},
};

static const ForeignFlag SHARED_FOREIGN_FLAGS[] = {

    {{"log-rotate", 0, "PERIOD", "the log is not rotated"}, false},
    {{"redact-info-log", 0, NULL, "errors in the log name the keys of rows"}, true},
    {{0}, false},
};

static void append_flags(GArray *table, const Flag *flags)
{
    for (; flags->name; flags++)
        g_array_append_vals(table, flags, 1);
}

static void append_foreign_flags(GArray *table, const ForeignFlag *flags)
{
    for (; flags->flag.name; flags++)
        g_array_append_vals(table, &flags->flag, 1);
}

typedef enum {
    FLAGS_OF_FILE,
    FLAGS_OF_HELP,
    FLAGS_KNOWN,
} FlagScope;

static Flag *flag_table(const Daemon *daemon, FlagScope scope)
{
    GArray *table = g_array_new(true, true, sizeof(Flag));
    append_flags(table, daemon->flags);
    append_flags(table, ACCESS_FLAGS);
    append_flags(table, SHARED_FLAGS);
    if (scope >= FLAGS_OF_HELP)
        append_flags(table, COMMAND_FLAGS);
    if (scope >= FLAGS_KNOWN) {
        append_foreign_flags(table, daemon->foreign_flags);
        append_foreign_flags(table, SHARED_FOREIGN_FLAGS);
    }
    return (Flag *)(void *)g_array_free(table, false);
}

static bool judge_foreign_flags(const ForeignFlag *table, const Flags *flags, GError **error)
{
    for (; table->flag.name; table++) {
        const Flag *flag = &table->flag;
        const char *value = flags_value(flags, flag->name, NULL);
        if (!value || !*value)
            continue;
        if (table->refused)
            return error_set(error, ERROR_UNSUPPORTED, "--%s is not supported: %s", flag->name,
                             flag->help);
        log_warn("--%s: no effect: %s", flag->name, flag->help);
    }
    return true;
}

void daemon_apply_file(Flags *flags, const DaemonFile *file)
{
    flags_set_default(flags, "name", file->name);
    flags_set_default(flags, "advertise-addr", file->advertise_addr);
    flags_set_default(flags, "log-level", file->log_level);
    flags_set_default(flags, "log-file", file->log_file);
    flags_set_default(flags, "log-format", file->log_format);
    flags_set_default(flags, "http-addr", file->http_addr);
    access_settings_set_defaults(&file->access, flags);
}

static bool configure(const Daemon *daemon, Flags *flags, GError **error)
{
    if (flags_arguments(flags)[0])
        return error_set(error, ERROR_ARGUMENT, "unexpected argument \"%s\"",
                         flags_arguments(flags)[0]);
    g_autoptr(Arena) arena = arena_new();
    const char *path = flags_value(flags, "config", "");
    const char *text = *path ? file_read_text(arena, path, error) : "";
    const GPtrArray *warnings =
        text ? daemon->configure(flags, slice_of_string(text), daemon->data, error) : NULL;
    if (!warnings || !log_set_format(flags_value(flags, "log-format", NULL), error) ||
        !log_open(flags_value(flags, "log-level", NULL), flags_value(flags, "log-file", NULL),
                  error))
        return false;
    FOR_EACH (const char, warning, warnings)
        log_warn("%s", warning);
    AccessSettings access = {0};
    access_settings_apply(&access, flags);
    return access_configure(&access, error) &&
           judge_foreign_flags(daemon->foreign_flags, flags, error) &&
           judge_foreign_flags(SHARED_FOREIGN_FLAGS, flags, error);
}

/* A JSON string is a TOML one too. */
void daemon_append_setting(GString *text, const char *key, const char *value)
{
    g_autoptr(json_t) string = json_text(value);
    g_autofree char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    g_string_append_printf(text, "%s = %s\n", key, quoted);
}

static void append_flag(GString *text, const Flags *flags, const Flag *flag)
{
    if (!flag->value) {
        g_string_append_printf(text, "%s = true\n", flag->name);
    } else if (strstr(flag->name, "allowed-")) {
        g_auto(GStrv) names = flags_list(flags, flag->name);
        g_autoptr(json_t) list = json_array();
        for (char **name = names; *name; name++)
            json_array_append_new(list, json_text(*name));
        g_autofree char *written = json_dumps(list, 0);
        g_string_append_printf(text, "%s = %s\n", flag->name, written);
    } else {
        daemon_append_setting(text, flag->name, flags_value(flags, flag->name, NULL));
    }
}

static char *format_settings(const Daemon *daemon, const Flags *flags)
{
    GString *text = g_string_new(NULL);
    g_autofree Flag *table = flag_table(daemon, FLAGS_OF_FILE);
    /* The file spells the checker's flags otherwise, as part of the source. */
    for (const Flag *flag = table; flag->name; flag++)
        if (flags_has(flags, flag->name) && !g_str_has_prefix(flag->name, "checker-"))
            append_flag(text, flags, flag);
    return g_string_free(text, false);
}

/* It goes to stderr too, unless that holds a log in JSON. */
static void report_end(const Daemon *daemon, const GError *error)
{
    g_autoptr(Arena) arena = arena_new();
    const char *text = daemon_error_text(arena, error);
    if (log_has_file() || log_is_json())
        log_error("%s", text);
    if (log_has_file() || !log_is_json())
        (void)fprintf(stderr, "%s: %s\n", daemon->name, text);
}

static sigset_t ending_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    return signals;
}

static int serve(const Daemon *daemon, const Flags *flags)
{
    /* Every thread inherits the mask, so that only daemon_wait sees these signals. */
    sigset_t signals = ending_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN); /* a limit on file sizes is then met like a full disk */
    umask(077);                     /* the store holds passwords, and the relay holds users' rows */

    log_info("%s %s is starting", daemon->name, SLUICE_VERSION);
    g_autofree char *settings = format_settings(daemon, flags);
    g_autoptr(GError) error = NULL;
    if (daemon->serve(flags, settings, daemon->data, &error)) {
        log_info("%s has stopped", daemon->name);
        return 0;
    }
    report_end(daemon, error);
    return 1;
}

static void print_man_page(const Daemon *daemon, const Flag *table)
{
    GString *page = man_page_begin(daemon->name, daemon->summary, "[flags]");
    man_page_section(page, "FLAGS");
    man_page_flags(page, table);
    man_page_section(page, "EXAMPLE");
    man_page_example(page, daemon->name, daemon->example);
    man_page_section(page, "EXIT STATUS");
    man_page_paragraph(page, "0 after SIGTERM or SIGINT, 2 for a bad flag or file, and else 1.");
    g_autofree char *text = man_page_end(page);
    printf("%s", text);
}

/* False if the flags ask for no such text. */
static bool print_information(const Daemon *daemon, const Flags *flags)
{
    g_autofree Flag *table = flag_table(daemon, FLAGS_OF_HELP);
    if (flags_has(flags, "version")) {
        printf("%s (Sluice) %s\n", daemon->name, SLUICE_VERSION);
    } else if (flags_has(flags, "print-sample-config")) {
        printf("%s", daemon->sample_config);
    } else if (flags_has(flags, "print-man-page")) {
        print_man_page(daemon, table);
    } else if (flags_has(flags, "help")) {
        g_autofree char *help = flags_help(table);
        printf("%s: %s\n\nUsage: %s [flags]\n\n%s\nExample:\n  %s %s\n", daemon->name,
               daemon->summary, daemon->name, help, daemon->name, daemon->example);
    } else {
        return false;
    }
    return true;
}

int daemon_main(const Daemon *daemon, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autofree Flag *table = flag_table(daemon, FLAGS_KNOWN);
    g_autoptr(Flags) flags = flags_parse(table, argv + 1, &error);
    if (flags && print_information(daemon, flags))
        return 0;
    if (flags && configure(daemon, flags, &error))
        return serve(daemon, flags);
    report_end(daemon, error);
    return 2;
}

void daemon_wait(void)
{
    sigset_t signals = ending_signals();
    int received = 0;
    sigwait(&signals, &received);
    log_info("stopping");
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

void daemon_quit(void)
{
    kill(getpid(), SIGTERM);
}
