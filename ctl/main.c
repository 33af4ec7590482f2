#include <stdlib.h>

#include "ctl/commands/encrypt.h"
#include "ctl/parse/scan.h"
#include "ctl/parse/url.h"
#include "ctl/shell/execute.h"
#include "ctl/shell/shell.h"

enum {
    EXIT_NO_VERDICT = 2
};

static CommandOutcome run(char *const *words)
{
    g_autoptr(GError) error = NULL;
    Settings settings = settings_default();
    g_autoptr(Invocation) invocation = invocation_parse(words, &error);
    if (invocation && !execute_is_idle(invocation))
        return execute(invocation, settings);
    if (invocation && settings_apply(&settings, invocation->flags, &error))
        return (CommandOutcome){.succeeded = shell_run(&settings)};
    return execute_failure(error);
}

/* Also for a line with mistakes, which must not pass for the verdict "different". */
static bool asks_for_verdict(char *const *words)
{
    g_auto(LineScan) scan = {0};
    while (*words)
        scan_word(&scan, *words++);
    return scan.command &&
           (scan.command->run == run_check_data || scan.command->run == run_cutover);
}

int main(int argc, char **argv)
{
    g_auto(GStrv) words = g_strdupv(argv + MIN(argc, 1));
    for (int i = 1; i < argc; i++)
        url_mask_password(argv[i]); /* the process list reads this memory */
    encrypt_blank_password(argv + MIN(argc, 1));
    CommandOutcome outcome = run(words);
    if (outcome.succeeded)
        return EXIT_SUCCESS;
    return !outcome.differs && asks_for_verdict(words) ? EXIT_NO_VERDICT : EXIT_FAILURE;
}
