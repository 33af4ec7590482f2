/* Line editing on a terminal, with completion and a history in ~/.dmctl_history. Only its owner can
 * read that file, and lines that may hold a secret stay out of it. */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef struct Editor Editor;
/* From then on Ctrl-C drops the line being typed, and does not end the process. */
Editor *editor_new(void);
void editor_free(Editor *editor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Editor, editor_free)

/* NULL at the end of the input. g_free it. */
char *editor_read(Editor *editor);

/* False for a line that is blank, starts with a space, or has a word that goes with secrets. */
bool editor_may_remember(const char *line);
