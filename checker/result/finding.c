/* Verdicts as JSON, and as lines for people. */
#include "checker/repair/repair_sql.h"
#include "checker/row/cause.h"
#include "checker/row/value.h"
#include "lib/rpc/json.h"
#include "lib/sql/lex/charset.h"

enum {
    SHOWN_BYTES = 200,
    CONTEXT_BYTES = 20, /* before the first difference in a long value */
    SHOWN_COLUMNS = 32,
    SHOWN_SOURCES = 8,
};

static bool append_as_text(GString *shown, const CheckColumn *column, Slice bytes)
{
    if (column->form == FORM_BYTES && charset_is_binary(column->charset))
        for (size_t i = 0; i < bytes.size; i++)
            if (!g_ascii_isprint(bytes.data[i]))
                return false;
    g_autoptr(GString) raw = g_string_new_len((const char *)bytes.data, (gssize)bytes.size);
    return charset_decode_text(charset_find(column->charset), raw, shown);
}

/* Text where it is text, else hex. A long value is shown from the byte `from` on. */
static json_t *show_value(const CheckColumn *column, Slice value, size_t from)
{
    if (!value.data)
        return json_null();
    if (column->form == FORM_ENUM && value.size == 1 && value_is_marked(value))
        return json_string("(the ENUM's error value)");
    size_t start = value.size > SHOWN_BYTES ? MIN(from, value.size) : 0;
    size_t end = MIN(value.size, start + SHOWN_BYTES);
    bool utf8 = !column->charset || charset_is_utf8(column->charset);
    while (utf8 && start > 0 && start < value.size && (value.data[start] & 0xc0) == 0x80)
        start--;
    while (utf8 && end > start && end < value.size && (value.data[end] & 0xc0) == 0x80)
        end--;
    g_autoptr(GString) shown = g_string_new(start > 0 ? "..." : "");
    size_t lead = shown->len;
    if (!append_as_text(shown, column, slice_of(value.data + start, end - start))) {
        g_string_append(g_string_truncate(shown, lead), "0x");
        for (size_t i = start + (start == 0 && column->converted && value_is_marked(value));
             i < end; i++)
            g_string_append_printf(shown, "%02X", value.data[i]);
    }
    if (start > 0 || end < value.size)
        g_string_append_printf(shown, "%s (%zu bytes)", end < value.size ? "..." : "", value.size);
    return json_text(shown->str);
}

static json_t *show_key(const CheckTable *table, const Row *row)
{
    json_t *key = json_object();
    bool keyless = check_table_is_keyless(table);
    unsigned count = keyless ? MIN(table->compared_count, SHOWN_COLUMNS) : table->key->len;
    for (unsigned i = 0; row && i < count; i++) {
        unsigned column = keyless ? i : check_table_key_column(table, i);
        json_object_set_new(key, table->columns[column].name,
                            show_value(&table->columns[column], row->values[column], 0));
    }
    return key;
}

static size_t first_difference(Slice a, Slice b)
{
    size_t at = 0;
    while (at < a.size && at < b.size && a.data[at] == b.data[at])
        at++;
    return at;
}

/* Those that differ, or all of a row that one side lacks. Appends what their values show. */
static json_t *show_columns(const CheckTable *table, const Row *expected, const Row *actual,
                            GPtrArray *causes)
{
    json_t *columns = json_array();
    for (unsigned i = 0; i < table->compared_count && json_array_size(columns) < SHOWN_COLUMNS;
         i++) {
        if ((!expected && !actual) ||
            (expected && actual && row_values_equal(table, i, expected, actual)))
            continue;
        const CheckColumn *column = &table->columns[i];
        Slice was = expected ? expected->values[i] : (Slice){0};
        Slice is = actual ? actual->values[i] : (Slice){0};
        size_t from = MAX(first_difference(was, is), CONTEXT_BYTES) - CONTEXT_BYTES;
        json_array_append_new(columns, json_pack("{s:o, s:o, s:o}", "name", json_text(column->name),
                                                 "source", show_value(column, was, from), "target",
                                                 show_value(column, is, from)));
        g_autofree char *cause = was.data && is.data ? cause_of_values(column, was, is) : NULL;
        if (cause && !g_ptr_array_find_with_equal_func(causes, cause, g_str_equal, NULL))
            g_ptr_array_add(causes, g_steal_pointer(&cause));
    }
    return columns;
}

static json_t *show_parts(const Row *rows)
{
    json_t *names = json_array();
    for (const Row *row = rows; row && json_array_size(names) < SHOWN_SOURCES; row = row->next) {
        g_autofree char *name = table_part_format(row->part);
        json_array_append_new(names, json_text(name));
    }
    return names;
}

json_t *finding_of(const CheckTable *table, const Verdict *verdict)
{
    const Row *expected = verdict->expected.first, *actual = verdict->actual.first;
    /* Of colliding rows, one that the target does not hold. */
    while (expected && actual && expected->next && expected->hash == actual->hash)
        expected = expected->next;
    g_autoptr(GPtrArray) causes = strings_new();
    json_t *finding = json_pack(
        "{s:o, s:s, s:o, s:I, s:o, s:o}", "target", json_text(table->label), "kind",
        verdict_kind_name(verdict->kind), "key", show_key(table, expected ? expected : actual),
        "rows", (json_int_t)verdict->rows, "sources", show_parts(verdict->expected.first),
        "columns", show_columns(table, expected, actual, causes));
    if (table->parts[SIDE_TARGET]->len > 1)
        json_object_set_new(finding, "shards", show_parts(actual));
    if (verdict->kind != VERDICT_DIFFERENT)
        g_ptr_array_set_size(causes, 0);
    if (verdict->cause)
        g_ptr_array_insert(causes, 0, g_strdup(verdict->cause));
    if (verdict->last_cause && causes->len == 0)
        g_ptr_array_add(causes, g_strdup(verdict->last_cause));
    g_ptr_array_add(causes, NULL);
    g_autofree char *cause = g_strjoinv("; ", (char **)causes->pdata);
    if (*cause)
        json_object_set_new(finding, "cause", json_text(cause));
    g_autofree char *obstacle = verdict->repaired ? NULL : repair_obstacle(table, verdict);
    if (obstacle)
        json_object_set_new(finding, "unrepairable", json_text(obstacle));
    if (verdict->repaired)
        json_object_set_new(finding, "repaired", json_true());
    return finding;
}

static void append_json(GString *line, const char *before, const json_t *value)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY);
    g_string_append_printf(line, "%s%s", before, text);
    free(text);
}

char *finding_format(const json_t *finding)
{
    const char *kind = json_string_value(json_object_get(finding, "kind"));
    GString *line = g_string_new(json_string_value(json_object_get(finding, "target")));
    append_json(line, " ", json_object_get(finding, "key"));
    g_string_append_printf(line, ": %s", kind);
    json_int_t rows = json_integer_value(json_object_get(finding, "rows"));
    if (rows > 1)
        g_string_append_printf(line, " %" JSON_INTEGER_FORMAT " times", rows);
    if (g_strcmp0(kind, verdict_kind_name(VERDICT_COLLISION)) == 0)
        append_json(line, " in ", json_object_get(finding, "sources"));
    const json_t *columns = json_object_get(finding, "columns");
    bool different = g_strcmp0(kind, verdict_kind_name(VERDICT_DIFFERENT)) == 0;
    for (size_t i = 0; different && i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        g_string_append_printf(line, "%s %s", i ? "," : ":",
                               json_string_value(json_object_get(column, "name")));
        append_json(line, " is ", json_object_get(column, "target"));
        append_json(line, " in place of ", json_object_get(column, "source"));
    }
    const char *cause = json_string_value(json_object_get(finding, "cause"));
    const char *obstacle = json_string_value(json_object_get(finding, "unrepairable"));
    if (cause)
        g_string_append_printf(line, "; likely cause: %s", cause);
    if (obstacle)
        g_string_append_printf(line, "; no repair: %s", obstacle);
    if (json_is_true(json_object_get(finding, "repaired")))
        g_string_append(line, "; repaired");
    return g_string_free(line, false);
}
