#include "lib/config/flags/flags.h"

#include <string.h>

#include "lib/base/error.h"

typedef struct {
    const Flag *flag;
    char *value; /* NULL for a switch that is turned off */
} Setting;

struct Flags {
    const Flag *table;
    GArray *settings;
    GPtrArray *arguments;
};

bool flag_word_is_flag(const char *word)
{
    return word[0] == '-' && g_ascii_isalpha(word[word[1] == '-' ? 2 : 1]);
}

const Flag *flag_find(const Flag *table, const char *word, const char **value)
{
    *value = NULL;
    if (!flag_word_is_flag(word))
        return NULL;
    const char *name = word + strspn(word, "-");
    size_t length = strcspn(name, "=");
    if (name[length] == '=')
        *value = name + length + 1;
    for (const Flag *flag = table; flag->name; flag++)
        if ((length == 1 && name[0] == flag->letter) ||
            (length == strlen(flag->name) && strncmp(name, flag->name, length) == 0))
            return flag;
    return NULL;
}

/* Takes the flag at **cursor, and moves on to its value if that is the next word. */
static bool take_flag(Flags *flags, const Flag *table, char *const **cursor, GError **error)
{
    const char *word = **cursor;
    const char *value;
    const Flag *flag = flag_find(table, word, &value);
    if (!flag) /* what follows "=" may be a secret */
        return error_set(error, ERROR_ARGUMENT, "unknown flag %.*s", (int)strcspn(word, "="), word);
    if (flag->value && !value) {
        value = *++*cursor;
        if (!value)
            return error_set(error, ERROR_ARGUMENT, "--%s needs a value: %s", flag->name,
                             flag->value);
    } else if (!flag->value) {
        if (!value || strcmp(value, "true") == 0)
            value = "true";
        else if (strcmp(value, "false") == 0)
            value = NULL;
        else
            return error_set(error, ERROR_ARGUMENT, "--%s takes true or false, not '%s'",
                             flag->name, value);
    }
    Setting setting = {flag, g_strdup(value)};
    g_array_append_val(flags->settings, setting);
    return true;
}

static void setting_clear(void *setting)
{
    g_free(((Setting *)setting)->value);
}

Flags *flags_parse(const Flag *table, char *const *words, GError **error)
{
    g_autoptr(Flags) flags = g_new0(Flags, 1);
    flags->table = table;
    flags->settings = ARRAY_CLEARED_BY(Setting, setting_clear);
    flags->arguments = strings_new();

    for (bool ended = false; *words; words++) {
        if (!ended && strcmp(*words, "--") == 0)
            ended = true;
        else if (ended || !flag_word_is_flag(*words))
            g_ptr_array_add(flags->arguments, g_strdup(*words));
        else if (!take_flag(flags, table, &words, error))
            return NULL;
    }
    g_ptr_array_add(flags->arguments, NULL);
    return g_steal_pointer(&flags);
}

void flags_free(Flags *flags)
{
    if (!flags)
        return;
    g_array_unref(flags->settings);
    g_ptr_array_unref(flags->arguments);
    g_free(flags);
}

void flags_set_default(Flags *flags, const char *name, const char *value)
{
    for (const Flag *flag = flags->table; value && flag->name; flag++) {
        if (strcmp(flag->name, name) == 0) {
            Setting setting = {flag, g_strdup(value)};
            g_array_prepend_val(flags->settings, setting);
        }
    }
}

bool flags_has(const Flags *flags, const char *name)
{
    return flags_value(flags, name, NULL) != NULL;
}

const char *flags_value(const Flags *flags, const char *name, const char *fallback)
{
    for (guint i = flags->settings->len; i > 0; i--) {
        const Setting *setting = &g_array_index(flags->settings, Setting, i - 1);
        if (strcmp(setting->flag->name, name) == 0)
            return setting->value;
    }
    return fallback;
}

char **flags_values(const Flags *flags, const char *name)
{
    g_autoptr(GStrvBuilder) values = g_strv_builder_new();
    FOR_EACH_ELEMENT (const Setting, setting, flags->settings)
        if (setting->value && strcmp(setting->flag->name, name) == 0)
            g_strv_builder_add(values, setting->value);
    return g_strv_builder_end(values);
}

char **flags_list(const Flags *flags, const char *name)
{
    g_auto(GStrv) values = flags_values(flags, name);
    g_autoptr(GStrvBuilder) items = g_strv_builder_new();
    for (char **value = values; *value; value++)
        for (char *rest = *value; rest;)
            g_strv_builder_add(items, strsep(&rest, ","));
    return g_strv_builder_end(items);
}

char **flags_arguments(const Flags *flags)
{
    return (char **)flags->arguments->pdata;
}

char *flag_synopsis(const Flag *flag)
{
    char letter[] = {'-', flag->letter, ',', '\0'};
    return g_strdup_printf("%3s --%s %s", flag->letter ? letter : "", flag->name,
                           flag->value ? flag->value : "");
}

char *flags_help(const Flag *table)
{
    size_t width = 0;
    for (const Flag *flag = table; flag->name; flag++) {
        g_autofree char *left = flag_synopsis(flag);
        width = MAX(width, strlen(left));
    }
    GString *text = g_string_new(NULL);
    for (const Flag *flag = table; flag->name; flag++) {
        g_autofree char *left = flag_synopsis(flag);
        g_string_append_printf(text, "  %-*s  %s\n", (int)width, left, flag->help);
    }
    return g_string_free(text, false);
}
