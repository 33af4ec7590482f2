#include "ctl/commands/export_state.h"

#include "ctl/session/files.h"
#include "lib/base/error.h"

enum {
    STATE_FORMAT = 1,
};

char *export_state_format(const Pb__ExportConfigsResponse *all)
{
    g_autoptr(json_t) fields = message_to_json(all);
    g_autoptr(json_t) state = json_pack("{s:i, s:O, s:O}", "format", STATE_FORMAT, "relays",
                                        json_object_get(fields, "relays"), "subtasks",
                                        json_object_get(fields, "subtasks"));
    g_autofree char *text = json_format_dm(state);
    return g_strconcat(text, "\n", NULL);
}

static bool read_relays(Arena *arena, json_t *list, Pb__ExportConfigsResponse *all,
                        json_error_t *fault)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        Pb__RelayState *state = message_new(arena, &pb__relay_state__descriptor);
        if (json_unpack_ex(json_array_get(list, i), fault, JSON_STRICT, "{s:s, s:b, s:b, s:b}",
                           "source", &state->source, "paused", &state->paused, "started",
                           &state->started, "stopped", &state->stopped) != 0)
            return false;
        MESSAGE_APPEND(arena, all, relays, message_copy(arena, state));
    }
    return true;
}

static bool read_subtasks(Arena *arena, json_t *list, Pb__ExportConfigsResponse *all,
                          json_error_t *fault)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        Pb__SubtaskState *state = message_new(arena, &pb__subtask_state__descriptor);
        if (json_unpack_ex(json_array_get(list, i), fault, JSON_STRICT, "{s:s, s:s, s:b, s:b, s:s}",
                           "task", &state->task, "source", &state->source, "paused", &state->paused,
                           "stopped", &state->stopped, "pauseAt", &state->pauseat) != 0)
            return false;
        MESSAGE_APPEND(arena, all, subtasks, message_copy(arena, state));
    }
    return true;
}

bool export_state_read(Arena *arena, const char *path, Pb__ExportConfigsResponse *all,
                       GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    const char *text = file_read_text(arena, path, error);
    if (!text)
        return false;
    json_error_t fault;
    g_autoptr(json_t) state = json_loads(text, 0, &fault);
    json_int_t format = json_integer_value(json_object_get(state, "format"));
    if (format > STATE_FORMAT) {
        error_report(error, ERROR_FORMAT_VERSION,
                     "%s has format %" JSON_INTEGER_FORMAT "; this release reads %d", path, format,
                     STATE_FORMAT);
        return error_set_hint(error, "run the newer release that wrote it");
    }
    if (state &&
        json_unpack_ex(state, &fault, JSON_VALIDATE_ONLY, "{s:i, s:[], s:[]}", "format", "relays",
                       "subtasks") == 0 &&
        read_relays(arena, json_object_get(state, "relays"), all, &fault) &&
        read_subtasks(arena, json_object_get(state, "subtasks"), all, &fault))
        return true;
    error_report(error, ERROR_CONFIG, "%s: %s", path, fault.text);
    return error_set_hint(error, "export again, or delete the file to start every task and relay");
}
