/* A server says what it quotes: "column 'c'" and "index 'i'" are names, whatever the error. At any
 * other quote, number or sign, a value may start. */
#include <stdbool.h>
#include <string.h>

#include "master/web/redact.h"

/* The errors that hold only names, limits and addresses, but not all in that form. */
static const unsigned HARMLESS_ERRORS[] = {
    1005, 1025, 1030, 1040, 1044, 1045, 1048, 1049, 1050, 1051, 1054, 1060, 1061, 1067, 1069,
    1070, 1071, 1072, 1074, 1091, 1114, 1118, 1142, 1146, 1153, 1205, 1213, 1226, 1227, 1235,
    1236, 1239, 1253, 1264, 1265, 1267, 1290, 1294, 1347, 1364, 1406, 1425, 1426, 1439, 1449,
    1451, 1452, 1701, 1709, 1845, 1846, 2002, 2003, 2005, 2006, 2013, 2026,
};

/* What comes before a name in quotes. */
static const char *const NAME_WORDS[] = {
    "collation", "column",     "constraint", "database", "engine",   "field",     "function",
    "host",      "index",      "key",        "name",     "plugin",   "partition", "set:",
    "table",     "tablespace", "trigger",    "user",     "variable", "view",      "collation:",
};

/* Where these errors go on after their one value. */
static const struct {
    unsigned number;
    const char *delimiter;
} AFTER_VALUE[] = {{1062, "' for key '"}, {1586, "' for key '"}, {1366, "' for column "}};

/* A trigger's SIGNAL has a text of its own, under one of these numbers or one that no server uses.
 */
static bool is_signalled(guint64 number)
{
    bool is_servers = (number > 1003 && number < 2100) || (number >= 3000 && number < 4300) ||
                      (number > 6000 && number < 6500) || (number > 8000 && number < 9100);
    return !is_servers || (number >= 1642 && number <= 1644);
}

static bool follows_word(const char *text, const char *at, const char *word)
{
    size_t length = strlen(word) + 1;
    return (size_t)(at - text) >= length && at[-1] == ' ' &&
           g_ascii_strncasecmp(at - length, word, length - 1) == 0;
}

static bool starts_name(const char *text, const char *at)
{
    bool named = *at == '`';
    for (size_t i = 0; *at == '\'' && i < G_N_ELEMENTS(NAME_WORDS); i++)
        named |= follows_word(text, at, NAME_WORDS[i]);
    /* The second part of 'schema'.'table' or of 'user'@'host'. */
    return named || (*at == '\'' && at - text > 1 && at[-2] == '\'' && strchr(".@", at[-1]));
}

/* Past the piece that starts there, or NULL if it may be a value. */
static const char *skip_safe_piece(const char *text, const char *at)
{
    if (starts_name(text, at))
        return redact_skip_quoted(at);
    if (follows_word(text, at, "at row") && g_ascii_isdigit(*at))
        return at + strspn(at, "0123456789");
    bool in_word = at > text && g_ascii_isalnum(at[-1]);
    bool safe = g_ascii_isalpha(*at) || strchr(" _.,:;@()", *at) ||
                (in_word && (g_ascii_isdigit(*at) || strchr("-/", *at) ||
                             g_str_has_prefix(at, "'t ") || g_str_has_prefix(at, "'s ")));
    return safe ? at + 1 : NULL;
}

/* Returns where it had to stop, or NULL at the end. */
static const char *append_up_to_value(GString *kept, const char *text)
{
    const char *at = text;
    for (const char *next; *at && (next = skip_safe_piece(text, at));)
        at = next;
    g_string_append_len(kept, text, at - text);
    if (*at)
        g_string_append(kept, REDACTED);
    return *at ? at : NULL;
}

void redact_server_message(GString *kept, guint64 number, const char *text)
{
    bool harmless = false;
    for (size_t i = 0; i < G_N_ELEMENTS(HARMLESS_ERRORS); i++)
        harmless |= number == HARMLESS_ERRORS[i];
    if (harmless || is_signalled(number)) {
        g_string_append(kept, harmless ? text : REDACTED);
        return;
    }
    const char *value = append_up_to_value(kept, text);
    for (size_t i = 0; value && i < G_N_ELEMENTS(AFTER_VALUE); i++) {
        const char *end = number == AFTER_VALUE[i].number
                              ? redact_find_only(value, AFTER_VALUE[i].delimiter)
                              : NULL;
        if (end)
            append_up_to_value(kept, end + 1);
    }
}
