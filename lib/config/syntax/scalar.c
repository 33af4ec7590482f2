#include "lib/config/syntax/scalar.h"

#include <errno.h>
#include <string.h>

bool scalar_read_bool(const char *text, int64_t *value)
{
    static const char *const WORDS[] = {"false", "true", "no", "yes", "off", "on", "n", "y"};
    for (size_t i = 0; i < G_N_ELEMENTS(WORDS); i++) {
        if (g_ascii_strcasecmp(text, WORDS[i]) == 0) {
            *value = (int64_t)(i % 2);
            return true;
        }
    }
    return false;
}

bool scalar_read_number(const char *text, int64_t *value)
{
    text += *text == '+';
    if (!g_ascii_isdigit(*text))
        return false;
    g_autoptr(GString) digits = g_string_new(NULL);
    for (; *text; text++)
        if (*text != '_')
            g_string_append_c(digits, *text);
    if (digits->str[0] == '0' && g_ascii_isdigit(digits->str[1]))
        return false;
    char *end = NULL;
    errno = 0;
    *value = g_ascii_strtoll(digits->str, &end, 0);
    return errno == 0 && !*end;
}

/* Takes a unit off *text and returns its nanoseconds, or 0. */
static double take_unit(const char **text)
{
    static const struct {
        const char *name;
        double nanoseconds;
    } UNITS[] = {{"ns", 1},  {"us", 1e3}, {"µs", 1e3},  {"ms", 1e6},
                 {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}};
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++) {
        if (g_str_has_prefix(*text, UNITS[i].name)) {
            *text += strlen(UNITS[i].name);
            return UNITS[i].nanoseconds;
        }
    }
    return 0;
}

bool scalar_read_duration(const char *text, int64_t *milliseconds)
{
    const double most_nanoseconds = 9e18; /* about Go's own limit */
    const int64_t per_millisecond = 1000000;
    double total = 0;
    if (g_str_equal(text, "0"))
        text = "0s";
    do {
        char *end = NULL;
        double amount = g_ascii_strtod(text, &end);
        if (end == text || end != text + strspn(text, "0123456789."))
            return false;
        text = end;
        double unit = take_unit(&text);
        total += amount * unit;
        if (unit == 0 || total > most_nanoseconds)
            return false;
    } while (*text);
    *milliseconds = ((int64_t)total + per_millisecond - 1) / per_millisecond;
    return true;
}

enum {
    LONGEST_WORD = 64
};

/* Levenshtein's distance, ignoring case. b has at most LONGEST_WORD bytes. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t size = strlen(b);
    size_t row[LONGEST_WORD + 1] = {0};
    for (size_t j = 0; j <= size; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= size; j++) {
            size_t replaced = diagonal + (g_ascii_tolower(*a) != g_ascii_tolower(b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(row[j], row[j - 1]) + 1;
            row[j] = MIN(row[j], replaced);
        }
    }
    return row[size];
}

void nearest_offer(Nearest *nearest, const char *word)
{
    size_t typo_size = strnlen(nearest->typo, LONGEST_WORD + 1);
    size_t word_size = strnlen(word, LONGEST_WORD + 1);
    size_t longer = MAX(typo_size, word_size);
    if (longer > LONGEST_WORD)
        return;
    size_t distance = edit_distance(nearest->typo, word);
    bool near =
        distance <= longer / 2 || (MIN(typo_size, word_size) > 2 &&
                                   (strstr(word, nearest->typo) || strstr(nearest->typo, word)));
    /* Only a slip of one letter is nearer than a name that goes on with another word. */
    bool goes_on = g_ascii_strncasecmp(word, nearest->typo, typo_size) == 0 && word[typo_size] &&
                   !g_ascii_isalnum(word[typo_size]);
    distance = goes_on ? LONGEST_WORD + distance : distance * LONGEST_WORD;
    if ((near || goes_on) && (!nearest->word || distance < nearest->distance)) {
        nearest->word = word;
        nearest->distance = distance;
    }
}

char *nearest_suggestion(const Nearest *nearest)
{
    return nearest->word ? g_strdup_printf("; did you mean \"%s\"?", nearest->word) : g_strdup("");
}
