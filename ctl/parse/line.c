#include "ctl/parse/line.h"

#include <string.h>

#include "ctl/parse/scan.h"
#include "lib/base/error.h"

#define SPACES " \t\r\n\v\f"
/* How bash spells a quote between single quotes. Hints use it, and must paste here too. */
#define ESCAPED_QUOTE "'\\''"

static bool is_quote(char c)
{
    return c == '\'' || c == '"';
}

/* Each of the take functions appends to word, and returns what follows. */

/* NULL if the quote is not closed. */
static const char *take_quoted(const char *text, GString *word)
{
    for (const char *c = text + 1; *c; c++) {
        if (text[0] == '\'' && strncmp(c, ESCAPED_QUOTE, strlen(ESCAPED_QUOTE)) == 0)
            c += strlen(ESCAPED_QUOTE) - 1;
        else if (*c == text[0] && (!c[1] || g_ascii_isspace(c[1])))
            return c + 1;
        g_string_append_c(word, *c);
    }
    return NULL;
}

static const char *take_word(const char *text, GString *word)
{
    if (flag_word_is_flag(text)) {
        size_t length = strcspn(text, "=" SPACES);
        length += text[length] == '=';
        g_string_append_len(word, text, (gssize)length);
        text += length;
    }
    if (is_quote(*text))
        return take_quoted(text, word);
    size_t length = strcspn(text, SPACES);
    g_string_append_len(word, text, (gssize)length);
    return text + length;
}

static bool starts_with_flag(const char *text, const Flag *flags)
{
    g_autofree char *word = g_strndup(text, strcspn(text, SPACES));
    const char *value;
    return flag_find(flags, word, &value) != NULL;
}

static const char *take_sql(const char *text, const LineScan *scan, GString *word)
{
    g_autofree Flag *flags = scan->flags_ended ? flag_set_table(0) : scan_flags(scan);
    char quote = 0;
    int depth = 0;
    const char *end = text;
    for (const char *c = text; *c; c++) {
        if (quote && quote != '`' && c[0] == '\\' && c[1])
            c++;
        else if (quote && *c == quote)
            quote = 0;
        else if (!quote && (is_quote(*c) || *c == '`'))
            quote = *c;
        else if (!quote && (*c == '(' || *c == ')'))
            depth += *c == '(' ? 1 : -1;
        else if (!quote && depth == 0 && g_ascii_isspace(*c) && starts_with_flag(c + 1, flags))
            break;
        if (!g_ascii_isspace(*c))
            end = c + 1;
    }
    g_string_append_len(word, text, end - text);
    return end;
}

static bool starts_bare_sql(const char *text, const LineScan *scan)
{
    bool ends_flags = strcspn(text, SPACES) == 2 && strncmp(text, "--", 2) == 0;
    return scan_wants_sql(scan) && !is_quote(*text) && !flag_word_is_flag(text) && !ends_flags;
}

char **line_split(const char *line, GError **error)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autoptr(GString) word = g_string_new(NULL);
    g_auto(LineScan) scan = {0};
    for (line += strspn(line, SPACES); *line; line += strspn(line, SPACES)) {
        g_string_truncate(word, 0);
        line = starts_bare_sql(line, &scan) ? take_sql(line, &scan, word) : take_word(line, word);
        if (!line) {
            error_report(error, ERROR_ARGUMENT, "a quote is not closed");
            error_set_hint(error, "a closing quote is followed by a space or ends the line");
            return NULL;
        }
        scan_word(&scan, word->str);
        g_strv_builder_add(words, word->str);
    }
    return g_strv_builder_end(words);
}
