#include "master/web/quality.h"

#include "lib/base/error.h"
#include "lib/daemon/vitals.h"
#include "lib/rpc/http.h"
#include "master/web/redact.h"

enum {
    SHOWN_CHECKS = 30,
    SHOWN_FINDINGS = 100,
    SHOWN_FINDINGS_OF_TABLE = 10,
};

/* With an id of 0, the list. */
static json_t *fetch(const Viewer *viewer, const char *task, uint64_t id, Cancel *cancel,
                     GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    Pb__DataCheckRequest request = PB__DATA_CHECK_REQUEST__INIT;
    request.op = PB__DATA_CHECK_OP__GetChecks;
    request.task = message_string(arena, task);
    request.id = id;
    const Pb__DataCheckResponse *reply =
        view_call(viewer, "CheckData", &request, cancel, arena, error);
    json_t *value = reply ? json_loads(reply->json, JSON_ALLOW_NUL, NULL) : NULL;
    if (reply && !value)
        error_report(error, ERROR_RPC, "the stored check cannot be read");
    return value;
}

/* A check that has failed says nothing of the data, and equal counts say nothing of the rows. So
 * the last full check stands until the next, together with the last quick one after it. */
static void mark_standing(json_t *checks)
{
    bool has_quick = false;
    for (size_t i = 0; i < json_array_size(checks); i++) {
        json_t *check = json_array_get(checks, i);
        bool quick = json_is_true(json_object_get(check, "quick"));
        bool compared = vitals_number(check, "tables") > 0 ||
                        json_is_true(json_object_get(check, "consistent"));
        if (!compared || (quick && has_quick))
            continue;
        json_object_set_new(check, "standing", json_true());
        if (!quick)
            return;
        has_quick = true;
    }
}

json_t *quality_of_task(const Viewer *viewer, const char *task, Cancel *cancel, GError **error)
{
    json_t *checks = fetch(viewer, task, 0, cancel, error);
    mark_standing(checks);
    for (size_t i = json_array_size(checks); i > SHOWN_CHECKS; i--)
        if (!json_object_get(json_array_get(checks, i - 1), "standing"))
            json_array_remove(checks, i - 1);
    for (size_t i = 0; i < json_array_size(checks); i++) {
        json_t *check = json_array_get(checks, i);
        view_hide(viewer, json_object_get(check, "msg"), redact_message);
        view_hide(viewer, json_object_get(json_object_get(check, "progress"), "obstacle"),
                  redact_message);
    }
    return checks;
}

/* Fields are taken by name, so a field that findings gain later is not sent unredacted. */
static json_t *show_finding(const Viewer *viewer, json_t *finding)
{
    json_t *key = json_array(), *columns = json_array(), *value;
    const char *name;
    json_object_foreach(json_object_get(finding, "key"), name, value)
        json_array_append_new(key, json_pack("[s, o]", name, view_value(viewer, value)));
    const json_t *stored = json_object_get(finding, "columns");
    for (size_t i = 0; i < json_array_size(stored); i++) {
        const json_t *column = json_array_get(stored, i);
        json_array_append_new(columns,
                              json_pack("[s, o, o]", vitals_text(column, "name"),
                                        view_value(viewer, json_object_get(column, "source")),
                                        view_value(viewer, json_object_get(column, "target"))));
    }
    json_t *shown = json_pack("{s:o, s:o}", "key", key, "columns", columns);
    static const char *const KEPT[] = {"target", "kind",         "rows",    "sources",
                                       "cause",  "unrepairable", "repaired"};
    for (size_t i = 0; i < G_N_ELEMENTS(KEPT); i++)
        if (json_object_get(finding, KEPT[i]))
            json_object_set(shown, KEPT[i], json_object_get(finding, KEPT[i]));
    view_hide(viewer, json_object_get(shown, "cause"), redact_message);
    view_hide(viewer, json_object_get(shown, "unrepairable"), redact_message);
    return shown;
}

/* findings come table by table. */
static json_t *show_findings(const Viewer *viewer, const json_t *findings)
{
    json_t *shown = json_array();
    const char *table = "";
    for (size_t i = 0, of_table = 0;
         i < json_array_size(findings) && json_array_size(shown) < SHOWN_FINDINGS; i++) {
        json_t *finding = json_array_get(findings, i);
        of_table = g_str_equal(table, vitals_text(finding, "target")) ? of_table + 1 : 0;
        table = vitals_text(finding, "target");
        if (of_table < SHOWN_FINDINGS_OF_TABLE)
            json_array_append_new(shown, show_finding(viewer, finding));
    }
    return shown;
}

static json_t *show_faults(const Viewer *viewer, const json_t *tables)
{
    json_t *faults = json_array();
    for (size_t i = 0; i < json_array_size(tables) && json_array_size(faults) < SHOWN_FINDINGS;
         i++) {
        const json_t *table = json_array_get(tables, i);
        g_autoptr(json_t) texts = json_deep_copy(json_object_get(table, "problems"));
        json_array_append(texts, json_object_get(table, "error"));
        view_hide(viewer, texts, redact_message);
        if (json_array_size(texts) > 0)
            json_array_append_new(faults, json_pack("{s:s, s:O}", "target",
                                                    vitals_text(table, "target"), "texts", texts));
    }
    return faults;
}

/* Differences of definitions are among them. */
static json_t *show_warnings(const Viewer *viewer, const json_t *warnings)
{
    json_t *shown = json_array();
    for (size_t i = 0; i < MIN(json_array_size(warnings), SHOWN_FINDINGS); i++)
        json_array_append(shown, json_array_get(warnings, i));
    view_hide(viewer, shown, redact_message);
    if (json_array_size(warnings) > SHOWN_FINDINGS)
        json_array_append_new(shown, json_sprintf("and %zu more in the check's reply",
                                                  json_array_size(warnings) - SHOWN_FINDINGS));
    return shown;
}

json_t *quality_of_check(const Viewer *viewer, const char *task, const char *id, Cancel *cancel,
                         GError **error)
{
    guint64 number = 0;
    if (!g_ascii_string_to_unsigned(id, 10, 1, G_MAXINT64, &number, NULL)) {
        http_report_no_such_page(error);
        return NULL;
    }
    g_autoptr(json_t) reply = fetch(viewer, task, number, cancel, error);
    const json_t *findings = json_object_get(reply, "findings");
    return reply ? json_pack("{s:o, s:o, s:o, s:I}", "warnings",
                             show_warnings(viewer, json_object_get(reply, "warnings")), "faults",
                             show_faults(viewer, json_object_get(reply, "tables")), "findings",
                             show_findings(viewer, findings), "stored",
                             (json_int_t)json_array_size(findings))
                 : NULL;
}
