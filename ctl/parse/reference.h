/* The whole command table as a document. g_free the results. */
#pragma once

/* The text of docs/reference/commands.md. */
char *reference_markdown(void);
char *reference_man_page(void);
