/* A program's manual page in roff, appended to a string piece by piece. All text is escaped. */
#pragma once
#include "lib/config/flags/flags.h"

/* The title and the sections NAME and SYNOPSIS. */
GString *man_page_begin(const char *program, const char *summary, const char *usage);
/* Adds the files and the other pages, frees page and returns its text. g_free it. */
char *man_page_end(GString *page);

void man_page_section(GString *page, const char *title);
void man_page_subsection(GString *page, const char *title);
void man_page_paragraph(GString *page, const char *text);
void man_page_flags(GString *page, const Flag *table);
void man_page_example(GString *page, const char *program, const char *arguments);
