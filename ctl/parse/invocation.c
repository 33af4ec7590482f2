#include "ctl/parse/invocation.h"

#include <inttypes.h>
#include <string.h>

#include "ctl/parse/scan.h"
#include "ctl/parse/url.h"
#include "lib/base/error.h"
#include "lib/config/syntax/scalar.h"

bool invocation_hint_usage(const Invocation *invocation, GError **error)
{
    const Command *command = invocation->command;
    if (!command)
        return error_set_hint(error, "`help` lists the commands and the global flags");
    return error_set_hint(error, "see `help %s`; for example: %s", command->name, command->example);
}

bool invocation_refuse(const Invocation *invocation, GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    error_report(error, ERROR_ARGUMENT, "%s", text);
    return invocation_hint_usage(invocation, error);
}

bool invocation_read_number(const Invocation *invocation, const char *flag, int64_t least,
                            int64_t most, int64_t *value, GError **error)
{
    const char *text = flags_value(invocation->flags, flag, NULL);
    return !text || (scalar_read_number(text, value) && *value >= least && *value <= most) ||
           invocation_refuse(invocation, error, "--%s takes a number from %" PRId64 " to %" PRId64,
                             flag, least, most);
}

/* An unset variable in a script must not widen a command to every source or to the failed event. */
static bool check_no_empty_value(const Invocation *invocation, GError **error)
{
    for (const Flag *flag = invocation->flag_table; flag->name; flag++)
        if (g_strcmp0(flags_value(invocation->flags, flag->name, NULL), "") == 0)
            return invocation_refuse(invocation, error, "--%s is empty", flag->name);
    g_auto(GStrv) selectors = invocation_selectors(invocation);
    if (g_strv_contains((const char *const *)selectors, ""))
        return invocation_refuse(invocation, error, "a worker or source in the list is empty");
    return true;
}

static bool take_arguments(Invocation *invocation, GError **error)
{
    const Command *command = invocation->command;
    invocation->args = flags_arguments(invocation->flags);
    invocation->args += strcmp(invocation->args[0], command->name) == 0 ? 1 : 2;
    invocation->arg_count = g_strv_length(invocation->args);
    if (command->takes_sql && invocation->arg_count > command->max_args) {
        invocation->sql = g_strjoinv(" ", invocation->args + command->max_args);
        invocation->arg_count = command->max_args;
    }
    if (invocation->arg_count < command->min_args || invocation->arg_count > command->max_args)
        return invocation_refuse(invocation, error, "too %s arguments; usage: %s [flags] %s",
                                 invocation->arg_count < command->min_args ? "few" : "many",
                                 command->name, command->usage);
    return true;
}

static bool parse(Invocation *invocation, char *const *words, GError **error)
{
    g_auto(LineScan) scan = {0};
    for (char *const *word = words; *word; word++) {
        if (!g_utf8_validate(*word, -1, NULL))
            return error_set(error, ERROR_ARGUMENT, "'%s' is not valid UTF-8", *word);
        scan_word(&scan, *word);
    }
    invocation->name = g_strdup(scan.name);
    invocation->command = scan.command;
    invocation->flag_table = scan_flags(&scan);
    invocation->flags = flags_parse(invocation->flag_table, words, error);
    if (invocation->flags && flags_has(invocation->flags, "help"))
        return true;
    if (scan.name && !scan.command && !scan.name_is_doubtful) {
        g_clear_error(error);
        return command_report_unknown(scan.name, error);
    }
    if (!invocation->flags)
        return invocation_hint_usage(invocation, error);
    return check_no_empty_value(invocation, error) &&
           (!scan.command || take_arguments(invocation, error));
}

Invocation *invocation_parse(char *const *words, GError **error)
{
    g_autoptr(Invocation) invocation = g_new0(Invocation, 1);
    if (parse(invocation, words, error))
        return g_steal_pointer(&invocation);
    if (error)
        url_mask_password((*error)->message); /* it may quote a word that is out of place */
    return NULL;
}

void invocation_free(Invocation *invocation)
{
    if (!invocation)
        return;
    g_free(invocation->name);
    flags_free(invocation->flags);
    g_free(invocation->flag_table);
    g_free(invocation->sql);
    g_free(invocation);
}

char **invocation_selectors(const Invocation *invocation)
{
    g_auto(GStrv) workers = flags_list(invocation->flags, "worker");
    g_auto(GStrv) sources = flags_list(invocation->flags, "source");
    g_autoptr(GStrvBuilder) both = g_strv_builder_new();
    g_strv_builder_addv(both, (const char **)workers);
    g_strv_builder_addv(both, (const char **)sources);
    return g_strv_builder_end(both);
}
