#include "ctl/commands/encrypt.h"

#include <stdio.h>
#include <unistd.h>

#include "ctl/output/output.h"
#include "ctl/parse/scan.h"
#include "ctl/session/prompt.h"
#include "lib/base/error.h"
#include "lib/config/password.h"

enum {
    MAX_PASSWORD_BYTES = 4096,
};

/* Through stdio, which a shell that reads a pipe shares. */
static char *read_piped(Arena *arena, GError **error)
{
    char *line = arena_alloc0(arena, MAX_PASSWORD_BYTES + 1);
    size_t size = 0;
    for (int c; (c = getchar()) != EOF && c != '\n'; size++)
        if (size < MAX_PASSWORD_BYTES)
            line[size] = (char)c;
    if (size > 0 && size <= MAX_PASSWORD_BYTES && line[size - 1] == '\r')
        line[--size] = '\0';
    if (size > 0 && size == strlen(line) && g_utf8_validate(line, -1, NULL))
        return line;
    error_report(error, ERROR_ARGUMENT, "stdin has no password of 1 to %d bytes in UTF-8",
                 MAX_PASSWORD_BYTES);
    error_set_hint(error, "give it as one line, or run this on a terminal");
    return NULL;
}

static char *password_of(CtlSession *session, const char *argument, GError **error)
{
    Arena *arena = session_arena(session);
    if (argument && !g_str_equal(argument, "-"))
        return message_string(arena, argument);
    return isatty(STDIN_FILENO)
               ? prompt_password(arena, "the database account", session_cancel(session), error)
               : read_piped(arena, error);
}

json_t *run_encrypt(const Invocation *invocation, CtlSession *session, GError **error)
{
    Pb__EncryptRequest request = PB__ENCRYPT_REQUEST__INIT;
    request.plaintext = password_of(session, invocation->args[0], error);
    return request.plaintext ? reply_of_message(session_read(session, "Encrypt", &request, error))
                             : NULL;
}

json_t *encrypt_alone(CtlSession *session, const char *argument, GError **error)
{
    const char *password = password_of(session, argument, error);
    g_autofree char *sealed = password ? password_encrypt(password, NULL, error) : NULL;
    return sealed ? json_sprintf("%s\n", sealed) : NULL;
}

void encrypt_blank_password(char *const *words)
{
    g_auto(LineScan) scan = {0};
    for (bool follows_flag = false; *words; words++) {
        unsigned arguments_before = scan.argument_count;
        scan_word(&scan, *words);
        bool is_argument = scan.argument_count > arguments_before && scan.command &&
                           scan.command->run == run_encrypt;
        bool is_secret = follows_flag || is_argument;
        const char *name = *words + strspn(*words, "-");
        bool is_flag = name != *words && g_str_has_prefix(name, "encrypt");
        follows_flag = is_flag && scan.wants_value;
        if (is_secret || (is_flag && !follows_flag))
            memset(*words, 0, strlen(*words));
    }
}
