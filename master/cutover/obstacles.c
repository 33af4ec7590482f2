#include "master/cutover/obstacles.h"

#include "lib/base/shell_word.h"

enum {
    ID_DIGITS = 8,
    MAX_DESCRIBED = 10,
};

static const char *text_of(const json_t *entry, const char *key)
{
    return json_string_value(json_object_get(entry, key));
}

static bool is_accepted(const json_t *entry)
{
    return json_is_true(json_object_get(entry, "accepted"));
}

void obstacles_add(json_t *list, const Obstacle *obstacle, const char *const *accepted)
{
    g_autofree char *id = g_compute_checksum_for_string(G_CHECKSUM_SHA256, obstacle->text, -1);
    id[ID_DIGITS] = '\0';
    bool passed = g_strv_contains(accepted, id) || g_strv_contains(accepted, obstacle->kind);
    json_array_append_new(list, json_pack("{s:s, s:s, s:o, s:o, s:b, s:b}", "id", id, "kind",
                                          obstacle->kind, "msg", json_text(obstacle->text), "hint",
                                          json_text(obstacle->hint), "certain",
                                          !obstacle->allows_no_verdict, "accepted", passed));
}

void obstacles_add_inspected(json_t *list, const Pb__CutoverResponse *inspection,
                             const char *const *accepted)
{
    for (size_t i = 0; i < inspection->n_obstacles; i++) {
        const Pb__CutoverObstacle *one = inspection->obstacles[i];
        obstacles_add(list, &(Obstacle){one->kind, one->msg, one->hint, one->allowsnoverdict},
                      accepted);
    }
}

void obstacles_add_omitted(json_t *list, const json_t *omissions, const char *const *accepted)
{
    for (size_t i = 0; i < json_array_size(omissions); i++) {
        const json_t *one = json_array_get(omissions, i);
        if (json_is_true(json_object_get(one, "blocksCutover")))
            obstacles_add(
                list, &(Obstacle){"unchecked", text_of(one, "text"), text_of(one, "hint"), false},
                accepted);
    }
}

size_t obstacles_count(const json_t *list, bool accepted)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(list); i++)
        count += is_accepted(json_array_get(list, i)) == accepted;
    return count;
}

bool obstacles_are_certain(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        if (!is_accepted(entry) && json_is_true(json_object_get(entry, "certain")))
            return true;
    }
    return false;
}

char *obstacles_describe(const json_t *list, bool accepted)
{
    GString *text = g_string_new(NULL);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        if (is_accepted(entry) == accepted && ++count <= MAX_DESCRIBED)
            g_string_append_printf(text, "%s%s", count > 1 ? "; " : "", text_of(entry, "msg"));
    }
    if (count > MAX_DESCRIBED)
        g_string_append_printf(text, "; and %zu more, in `obstacles`", count - MAX_DESCRIBED);
    return g_string_free(text, false);
}

char *obstacles_hint(const json_t *list, const char *command, const char *task)
{
    GString *hint = g_string_new(NULL);
    g_autoptr(GString) ids = g_string_new(NULL);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        if (!is_accepted(entry) && ++count <= MAX_DESCRIBED)
            g_string_append_printf(hint, "%s\n", text_of(entry, "hint"));
        g_string_append_printf(ids, "%s%s", i ? "," : "", text_of(entry, "id"));
    }
    g_autofree char *word = shell_word(task);
    g_string_append_printf(hint,
                           "or, if you have made sure that no application suffers from any of "
                           "this:\n%s %s --accept %s",
                           command, word, ids->str);
    return g_string_free(hint, false);
}
