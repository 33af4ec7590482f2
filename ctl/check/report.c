#include "ctl/check/report.h"

#include "checker/row/verdict.h"
#include "ctl/output/output.h"

enum {
    SHOWN_FINDINGS = 20,
    SHOWN_WARNINGS = 20,
    SHOWN_EQUAL_TABLES = 50,
};

static json_int_t number_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static void append_count(GString *line, const json_t *object, const char *key, const char *noun)
{
    if (number_in(object, key) > 0)
        g_string_append_printf(line, ", %" JSON_INTEGER_FORMAT " %s", number_in(object, key), noun);
}

void check_report_progress(Ticker *ticker, const json_t *progress)
{
    json_int_t done = number_in(progress, "tablesDone"), tables = number_in(progress, "tables");
    double share =
        (double)number_in(progress, "rows") / (double)MAX(number_in(progress, "estimatedRows"), 1);
    /* The estimate is the servers' own, and may be low. */
    int percent = done == tables ? 100 : (int)MIN(share * 100, 99);
    g_autoptr(GString) line = g_string_new("check ");
    ticker_append_bar(line, percent);
    g_string_append_printf(line,
                           " %d%%, %" JSON_INTEGER_FORMAT " of %" JSON_INTEGER_FORMAT " tables",
                           percent, done, tables);
    append_count(line, progress, "rows", "rows");
    append_count(line, progress, "differences", "differ");
    append_count(line, progress, "suspects", "to recheck");
    if (*text_in(progress, "busy"))
        g_string_append_printf(line, ", giving way: %s is busy", text_in(progress, "busy"));
    else if (*text_in(progress, "throttled"))
        g_string_append_printf(line, ", throttled: %s", text_in(progress, "throttled"));
    ticker_show(ticker, line->str);
}

/* Empty if the table is equal. */
static void describe_faults(GString *line, const json_t *table)
{
    static const char *const COUNTS[] = {"missing", "extra", "different", "undecided", "repaired"};
    for (size_t i = 0; i < G_N_ELEMENTS(COUNTS); i++)
        append_count(line, table, COUNTS[i], COUNTS[i]);
    append_count(line, table, "collisions", "in a shard collision");
    const json_t *problems = json_object_get(table, "problems");
    for (size_t i = 0; i < json_array_size(problems); i++)
        g_string_append_printf(line, ", %s", json_string_value(json_array_get(problems, i)));
    if (*text_in(table, "error"))
        g_string_append_printf(line, ", failed: %s", text_in(table, "error"));
}

static void show_tables(const json_t *tables)
{
    size_t equal = 0;
    for (size_t i = 0; i < json_array_size(tables); i++) {
        const json_t *table = json_array_get(tables, i);
        g_autoptr(GString) line = g_string_new(NULL);
        describe_faults(line, table);
        if (line->len == 0 && ++equal > SHOWN_EQUAL_TABLES)
            continue;
        if (line->len == 0)
            g_string_append(line, g_str_equal(text_in(table, "method"), "none") ? ", not compared"
                                                                                : ", equal");
        append_count(line, table, "filtered", "excused by the task's filters");
        output_note("%s: %" JSON_INTEGER_FORMAT " rows%s (%s: %s%s)", text_in(table, "target"),
                    number_in(table, "rows"), line->str, text_in(table, "method"),
                    text_in(table, "methodReason"),
                    json_is_true(json_object_get(table, "resumed")) ? "; resumed" : "");
    }
    if (equal > SHOWN_EQUAL_TABLES)
        output_note("and %zu more tables with no difference", equal - SHOWN_EQUAL_TABLES);
}

void check_report_summary(const json_t *reply)
{
    const json_t *warnings = json_object_get(reply, "warnings");
    for (size_t i = 0; i < MIN(json_array_size(warnings), SHOWN_WARNINGS); i++)
        output_note("warning: %s", json_string_value(json_array_get(warnings, i)));
    if (json_array_size(warnings) > SHOWN_WARNINGS)
        output_note("and %zu more warnings in the reply",
                    json_array_size(warnings) - SHOWN_WARNINGS);
    show_tables(json_object_get(reply, "tables"));
    const json_t *findings = json_object_get(reply, "findings");
    for (size_t i = 0; i < MIN(json_array_size(findings), SHOWN_FINDINGS); i++) {
        g_autofree char *line = finding_format(json_array_get(findings, i));
        output_note("  %s", line);
    }
    if (json_array_size(findings) > SHOWN_FINDINGS)
        output_note("  and %zu more findings in the reply",
                    json_array_size(findings) - SHOWN_FINDINGS);
    output_note("%s", text_in(reply, "msg"));
}
