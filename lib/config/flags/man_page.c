#include "lib/config/flags/man_page.h"

/* roff would print the dashes, quotes and tildes of a command as characters that no shell takes. */
static void append_text(GString *page, const char *before, const char *text)
{
    static const char *const ESCAPES[128] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['`'] = "\\(ga",
        ['"'] = "\\(dq", ['~'] = "\\(ti", ['^'] = "\\(ha",  ['\n'] = " "};
    g_string_append_printf(page, "%s%s", before, *text == '.' ? "\\&" : "");
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (character >= G_N_ELEMENTS(ESCAPES))
            g_string_append_printf(page, "\\[u%04X]", character);
        else if (ESCAPES[character])
            g_string_append(page, ESCAPES[character]);
        else
            g_string_append_c(page, *at);
    }
}

GString *man_page_begin(const char *program, const char *summary, const char *usage)
{
    GString *page = g_string_new(NULL);
    g_autofree char *title = g_ascii_strup(program, -1);
    append_text(page, ".TH ", title);
    append_text(page, " 1 \"\" \"Sluice " SLUICE_VERSION "\"\n.nh\n.ad l\n.SH NAME\n", program);
    append_text(page, " \\- ", summary);
    append_text(page, "\n.SH SYNOPSIS\n.B ", program);
    append_text(page, "\n", usage);
    return page;
}

char *man_page_end(GString *page)
{
    man_page_section(page, "SEE ALSO");
    g_string_append(page, "\n.BR dmctl (1),\n.BR dm\\-master (1),\n.BR dm\\-worker (1)");
    man_page_paragraph(page, "The manual starts at share/doc/sluice/README.md, under the prefix "
                             "that holds this page.");
    return g_string_free(g_string_append_c(page, '\n'), false);
}

void man_page_section(GString *page, const char *title)
{
    append_text(page, "\n.SH ", title);
}

void man_page_subsection(GString *page, const char *title)
{
    append_text(page, "\n.SS \"", title);
    g_string_append_c(page, '"');
}

void man_page_paragraph(GString *page, const char *text)
{
    append_text(page, "\n.PP\n", text);
}

void man_page_flags(GString *page, const Flag *table)
{
    for (const Flag *flag = table; flag->name; flag++) {
        g_autofree char *synopsis = flag_synopsis(flag);
        append_text(page, "\n.TP\n\\fB", g_strstrip(synopsis));
        append_text(page, "\\fR\n", flag->help);
    }
}

void man_page_example(GString *page, const char *program, const char *arguments)
{
    append_text(page, "\n.PP\n.RS 4\n$ ", program);
    append_text(page, " ", arguments);
    g_string_append(page, "\n.RE");
}
