#include "ctl/output/output.h"

#include <stdio.h>

#include "lib/base/error.h"

json_t *reply_of_message(const void *message)
{
    return message ? message_to_json(message) : NULL;
}

json_t *reply_of_success(const char *text)
{
    return json_pack("{s:b, s:o}", "result", true, "msg", json_text(text));
}

json_t *reply_of_error(const GError *error)
{
    g_autofree char *text = error_format(error);
    json_t *reply = json_pack("{s:b, s:o}", "result", false, "msg", json_text(text));
    if (*error_hint(error))
        json_object_set_new(reply, "hint", json_text(error_hint(error)));
    return reply;
}

bool reply_succeeded(json_t *reply)
{
    bool succeeded = !json_is_false(json_object_get(reply, "result"));
    for (void *at = json_object_iter(reply); at; at = json_object_iter_next(reply, at))
        succeeded = succeeded && reply_succeeded(json_object_iter_value(at));
    for (size_t i = 0; i < json_array_size(reply); i++)
        succeeded = succeeded && reply_succeeded(json_array_get(reply, i));
    return succeeded;
}

bool output_reply(const json_t *reply)
{
    if (json_is_string(reply)) {
        fputs(json_string_value(reply), stdout);
    } else {
        g_autofree char *text = json_format_dm(reply);
        puts(text);
    }
    return fflush(stdout) == 0 && !ferror(stdout);
}

void output_note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    for (char *c = text; *c; c++)
        if (g_ascii_iscntrl(*c) && *c != '\n')
            *c = '?';
    fprintf(stderr, "%s\n", text);
}
