/* completion: Tab in bash. The script asks dmctl itself, so it is never out of date. */
#include "ctl/parse/help.h"
#include "ctl/session/session.h"
#include "lib/rpc/text_file.h"

/* The line goes through a pipe, since it may hold a password. With no word, bash offers files. */
static const char BASH_SCRIPT[] =
    "# shellcheck shell=bash\n"
    "_dmctl() {\n"
    "    local line=${COMP_LINE:0:COMP_POINT}\n"
    "    mapfile -t COMPREPLY < <(printf %s \"${line#*\"$1\" }\" |\n"
    "        \"${1/#\\~/$HOME}\" completion words 2>/dev/null | grep -x '[a-z0-9-]*')\n"
    "}\n"
    "complete -o default -F _dmctl dmctl\n";

json_t *run_completion_script(G_GNUC_UNUSED const Invocation *invocation,
                              G_GNUC_UNUSED CtlSession *session, G_GNUC_UNUSED GError **error)
{
    return json_string(BASH_SCRIPT);
}

json_t *run_completion_words(G_GNUC_UNUSED const Invocation *invocation, CtlSession *session,
                             GError **error)
{
    const char *line = file_read_text(session_arena(session), "/dev/stdin", error);
    if (!line)
        return NULL;
    g_auto(GStrv) words = help_completions(line);
    g_autofree char *lines = g_strjoinv("\n", words);
    return json_sprintf("%s%s", lines, *lines ? "\n" : "");
}
