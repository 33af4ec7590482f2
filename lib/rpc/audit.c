#include "lib/rpc/audit.h"

#include "lib/config/source.h"
#include "lib/config/task.h"

enum {
    MAX_DESCRIPTION_BYTES = 16 << 10,
};

/* Calls that only read, and those by which the programs keep each other up to date. */
static const char *const UNLOGGED_METHODS[] = {
    "Assign",        "Await",         "CheckSource", "CheckTask",  "Encrypt",
    "FindRelayFile", "Heartbeat",     "Hold",        "Renew",      "Validate",
    "Identify",      "PrepareUpdate", "SettleRelay", "TryPattern", "Visit",
};
/* Of methods, and of the op of a method that has several. */
static const char *const READING_PREFIXES[] = {"Get", "List", "Query", "Show", "Wait"};
/* In SQL, a password follows one of these. */
static const char *const SECRET_MARKS[] = {"passw", "identified", "secret", "crypt"};

static bool only_reads(const char *name)
{
    for (size_t i = 0; name && i < G_N_ELEMENTS(READING_PREFIXES); i++)
        if (g_str_has_prefix(name, READING_PREFIXES[i]))
            return true;
    return false;
}

static bool has_reading_op(json_t *message)
{
    json_t *wrapped = json_object_get(message, "request");
    return only_reads(json_string_value(json_object_get(wrapped ? wrapped : message, "op")));
}

bool audit_wants(const char *method, const void *request)
{
    for (size_t i = 0; i < G_N_ELEMENTS(UNLOGGED_METHODS); i++)
        if (g_str_equal(method, UNLOGGED_METHODS[i]))
            return false;
    if (only_reads(method))
        return false;
    g_autoptr(json_t) fields = message_to_json(request);
    return !has_reading_op(fields);
}

/* None of the text is shown: a slip can put a password anywhere in it. */
static json_t *describe_file(const char *text)
{
    g_autoptr(TaskConfig) task = task_config_parse(slice_of_string(text), "", NULL);
    if (task)
        return json_sprintf("(the file of task %s)", task->name);
    g_autoptr(SourceConfig) source = source_config_parse(slice_of_string(text), "", NULL);
    return source ? json_sprintf("(the file of source %s)", source->source_id)
                  : json_string("(a file)");
}

static json_t *describe_text(const char *text)
{
    if (!text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-")])
        return json_string(text); /* a name, such as secret-santa */
    g_autofree char *lower = g_ascii_strdown(text, -1);
    size_t shown = strlen(text);
    for (size_t i = 0; i < G_N_ELEMENTS(SECRET_MARKS); i++) {
        const char *mark = strstr(lower, SECRET_MARKS[i]);
        if (mark)
            shown = MIN(shown, (size_t)(mark - lower) + strlen(SECRET_MARKS[i]));
    }
    return json_sprintf("%.*s%s", (int)shown, text, text[shown] ? "(withheld)" : "");
}

/* "task" is a file in a request that also names the file, and else the name of a task. */
static bool holds_files(json_t *message, const char *field)
{
    return g_str_equal(field, "config") || g_str_has_suffix(field, "Config") ||
           (g_str_equal(field, "task") && json_object_get(message, "fileName"));
}

/* NULL for what is not set. */
static json_t *describe(json_t *value, bool is_file)
{
    if (json_is_string(value) && json_string_length(value) > 0)
        return (is_file ? describe_file : describe_text)(json_string_value(value));
    if (json_is_true(value) || json_number_value(value) != 0)
        return json_incref(value);

    g_autoptr(json_t) parts = json_is_array(value) ? json_array() : json_object();
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(parts, describe(json_array_get(value, i), is_file));
    const char *field = NULL;
    json_t *member = NULL;
    json_object_foreach(value, field, member)
        json_object_set_new(parts, field, describe(member, holds_files(value, field)));
    return json_array_size(parts) + json_object_size(parts) > 0 ? g_steal_pointer(&parts) : NULL;
}

char *audit_describe_request(const void *request)
{
    g_autoptr(json_t) fields = message_to_json(request);
    g_autoptr(json_t) described = describe(fields, false);
    g_autofree char *text = described ? json_dumps(described, 0) : g_strdup("{}");
    return g_strdup_printf("%.*s%s", MAX_DESCRIPTION_BYTES, text,
                           strlen(text) > MAX_DESCRIPTION_BYTES ? "(cut)" : "");
}

static bool any_result_is_false(json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (any_result_is_false(json_array_get(value, i)))
            return true;
    const char *field = NULL;
    json_t *member = NULL;
    json_object_foreach(value, field,
                        member) if ((g_str_equal(field, "result") && json_is_false(member)) ||
                                    any_result_is_false(member)) return true;
    return false;
}

const char *audit_describe_outcome(const void *reply, const GError *error)
{
    g_autoptr(json_t) fields = error ? NULL : message_to_json(reply);
    return error || any_result_is_false(fields) ? "failed" : "done";
}
