#include "lib/base/shell_word.h"

#include <string.h>

#include "lib/base/error.h"

char *shell_word(const char *text)
{
    size_t plain = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.:/@");
    return plain > 0 && !text[plain] ? g_strdup(text) : g_shell_quote(text);
}

bool shell_word_hint(GError **error, const char *hint, const char *word)
{
    g_autofree char *quoted = shell_word(word);
    g_autoptr(GString) text = g_string_new(hint);
    g_string_replace(text, "%s", quoted, 0);
    return error_set_hint(error, "%s", text->str);
}
