#include "lib/config/syntax/syntax.h"

size_t syntax_line_at(Slice text, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < MIN(offset, text.size); i++)
        line += text.data[i] == '\n';
    return line;
}

/* Names the line in which the first mark ends. */
static void note(GString *cause, Slice text, const char *mark, const char *remark)
{
    const uint8_t *found = text.size ? memmem(text.data, text.size, mark, strlen(mark)) : NULL;
    if (found)
        g_string_append_printf(cause, "; line %zu %s",
                               syntax_line_at(text, (size_t)(found - text.data) + strlen(mark)),
                               remark);
}

void syntax_note_tab(GString *cause, Slice text)
{
    note(cause, text, "\n\t", "is indented with a tab");
}

void syntax_note_pasted(GString *cause, Slice text)
{
    note(cause, text, NO_BREAK_SPACE, "has a no-break space");
    note(cause, text, "```", "has Markdown's ```");
}
