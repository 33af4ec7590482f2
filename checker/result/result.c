#include "checker/result/result.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "lib/rpc/json.h"

typedef struct {
    unsigned differing;
    unsigned failed;
    unsigned unfinished;
    unsigned resumed;
    uint64_t undecided;
    uint64_t repaired;
    const char *first_error;
} Totals;

uint64_t counts_differences(const Counts *counts)
{
    return counts->of_kind[VERDICT_MISSING] + counts->of_kind[VERDICT_EXTRA] +
           counts->of_kind[VERDICT_DIFFERENT] + counts->of_kind[VERDICT_COLLISION];
}

uint64_t counts_unrepaired(const Counts *counts)
{
    return counts_differences(counts) - counts->repaired - counts->kept;
}

void check_result_clear(CheckResult *result)
{
    g_clear_pointer(&result->tables, g_free);
}

static Totals totals_of(const CheckResult *result)
{
    Totals totals = {0};
    for (unsigned i = 0; i < result->table_count; i++) {
        const TableOutcome *outcome = &result->tables[i];
        const Counts *counts = &outcome->counts;
        totals.differing +=
            counts_differences(counts) > counts->repaired || outcome->table->problems->len > 0;
        totals.failed += outcome->error != NULL;
        totals.unfinished += !outcome->done && !outcome->error;
        totals.resumed += outcome->resumed;
        totals.undecided += counts->of_kind[VERDICT_UNDECIDED];
        totals.repaired += counts->repaired;
        totals.first_error = totals.first_error ? totals.first_error : outcome->error;
    }
    return totals;
}

CheckVerdict check_result_verdict(const CheckResult *result)
{
    Totals totals = totals_of(result);
    if (result->failure || totals.failed > 0 || totals.unfinished > 0 || totals.undecided > 0)
        return CHECK_INCOMPLETE;
    if (totals.differing > 0)
        return CHECK_DIFFERS;
    /* A resumed table's saved state does not say whether its earlier chunks were behind. */
    if (result->saw_backlog || (result->pause && totals.resumed > 0))
        return CHECK_BEHIND;
    return omissions_block_cutover(&result->omitted) ? CHECK_NO_DIFFERENCE : CHECK_EQUAL;
}

static json_t *texts_of(const GPtrArray *strings)
{
    json_t *texts = json_array();
    for (guint i = 0; i < strings->len; i++)
        json_array_append_new(texts, json_text(strings->pdata[i]));
    return texts;
}

static json_t *problems_of(const TableOutcome *outcome)
{
    json_t *problems = texts_of(outcome->table->problems);
    for (size_t kind = 0; kind < VERDICT_KIND_COUNT; kind++)
        if (outcome->surplus[kind])
            json_array_append_new(problems, json_text(outcome->surplus[kind]));
    return problems;
}

static json_t *entry_of(const TableOutcome *outcome)
{
    const CheckTable *table = outcome->table;
    const uint64_t *of_kind = outcome->counts.of_kind;
    json_t *entry = json_pack(
        "{s:o, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:b, s:o}", "target",
        json_text(table->label), "method", check_method_name(table->method), "rows",
        json_count(outcome->counts.rows), "missing", json_count(of_kind[VERDICT_MISSING]), "extra",
        json_count(of_kind[VERDICT_EXTRA]), "different",
        json_count(of_kind[VERDICT_DIFFERENT] + of_kind[VERDICT_COLLISION]), "undecided",
        json_count(of_kind[VERDICT_UNDECIDED]), "collisions",
        json_count(of_kind[VERDICT_COLLISION]), "filtered", json_count(of_kind[VERDICT_FILTERED]),
        "repaired", json_count(outcome->counts.repaired), "methodReason",
        json_text(table->method_reason), "resumed", outcome->resumed, "problems",
        problems_of(outcome));
    if (outcome->error)
        json_object_set_new(entry, "error", json_text(outcome->error));
    return entry;
}

static json_t *pause_note_of(const CheckResult *result)
{
    g_autofree char *word = shell_word(result->task);
    g_autofree char *note = g_strdup_printf(
        "%s; rows were compared%s as of where it stands, and `resume-task %s` brings later changes",
        result->pause ? result->pause : "the task was paused",
        totals_of(result).repaired ? " and repaired" : "", word);
    return json_text(note);
}

static json_t *warnings_of(const CheckResult *result)
{
    json_t *warnings = texts_of(result->warnings);
    for (unsigned i = 0; i < result->table_count; i++) {
        const CheckTable *table = result->tables[i].table;
        for (guint w = 0; w < table->warnings->len; w++) {
            g_autofree char *text =
                g_strconcat(table->label, ": ", table->warnings->pdata[w], NULL);
            json_array_append_new(warnings, json_text(text));
        }
    }
    if (result->pause || result->saw_backlog)
        json_array_append_new(warnings, pause_note_of(result));
    return warnings;
}

static json_t *message_of(const CheckResult *result, CheckVerdict verdict, const json_t *omissions)
{
    if (result->failure) {
        g_autofree char *failure = error_format(result->failure);
        return json_text(failure);
    }
    if (verdict == CHECK_BEHIND)
        return pause_note_of(result);
    Totals totals = totals_of(result);
    unsigned all = result->table_count;
    g_autoptr(GString) text =
        g_string_new(verdict == CHECK_EQUAL           ? "; the tables are equal"
                     : verdict == CHECK_NO_DIFFERENCE ? "; no difference was found"
                                                      : "");
    if (totals.failed > 0)
        g_string_append_printf(text, "; %u of %u tables could not be checked: %s", totals.failed,
                               all, totals.first_error);
    if (totals.unfinished > 0)
        g_string_append_printf(text, "; %u of %u tables are not checked yet", totals.unfinished,
                               all);
    if (totals.differing > 0)
        g_string_append_printf(text, "; %u of %u tables differ", totals.differing, all);
    if (totals.undecided > 0)
        g_string_append_printf(text, "; %" PRIu64 " rows kept changing, and are undecided",
                               totals.undecided);
    if (totals.repaired > 0)
        g_string_append_printf(text, "; %" PRIu64 " rows were repaired", totals.repaired);
    for (size_t i = 0; i < json_array_size(omissions); i++)
        g_string_append_printf(
            text, "; %s", json_string_value(json_object_get(json_array_get(omissions, i), "text")));
    return json_text(text->str + strlen("; "));
}

json_t *check_result_to_json(const CheckResult *result)
{
    CheckVerdict verdict = check_result_verdict(result);
    bool consistent = verdict == CHECK_EQUAL || verdict == CHECK_NO_DIFFERENCE;
    g_autoptr(json_t) omissions = omissions_to_json(&result->omitted);
    json_t *tables = json_array();
    for (unsigned i = 0; i < result->table_count; i++)
        json_array_append_new(tables, entry_of(&result->tables[i]));
    json_t *reply = json_pack(
        "{s:b, s:o, s:b, s:o}", "result", consistent || verdict == CHECK_DIFFERS, "msg",
        message_of(result, verdict, omissions), "consistent", consistent, "tables", tables);
    if (!result->failure) {
        json_object_set_new(reply, "warnings", warnings_of(result));
        json_object_set_new(reply, "findings", json_deep_copy(result->findings));
        json_object_set(reply, "omissions", omissions);
    } else if (*error_hint(result->failure)) {
        json_object_set_new(reply, "hint", json_text(error_hint(result->failure)));
    }
    if (result->id) {
        json_object_set_new(reply, "id", json_count(result->id));
        json_object_set_new(reply, "resumed", json_boolean(result->resumed));
    }
    return reply;
}
