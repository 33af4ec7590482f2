#include "master/web/validation.h"

#include "lib/base/error.h"
#include "lib/daemon/vitals.h"
#include "master/web/redact.h"

enum {
    SHOWN_ERRORS = 20,
    SHOWN_TABLES = 20,
};

/* That no source has a validator is a refusal of the command, but no failure here. */
static const Pb__ValidationResponse *ask(const Viewer *viewer, Pb__ValidationOp op,
                                         const char *task, Cancel *cancel, Arena *arena,
                                         GError **error)
{
    Pb__ValidationRequest request = PB__VALIDATION_REQUEST__INIT;
    request.op = op;
    request.task = message_string(arena, task);
    request.tablestage = PB__STAGE__Stopped;
    request.errorstate = PB__VALIDATE_ERROR_STATE__NewErr;
    const Pb__ValidationResponse *reply =
        view_ask(viewer, "Validation", &request, cancel, arena, error);
    if (!reply)
        return NULL;
    bool answered = reply->n_sources > 0;
    for (size_t i = 0; i < reply->n_sources; i++)
        answered &= reply->sources[i]->result != 0;
    if (!answered)
        error_report(error, ERROR_RPC, "%s", reply->msg);
    return answered ? reply : NULL;
}

static json_t *list_stopped_tables(const Viewer *viewer, const Pb__ValidationResponse *reply,
                                   const char *source)
{
    json_t *texts = json_array();
    for (size_t i = 0; i < reply->n_tablestatuses && json_array_size(texts) < SHOWN_TABLES; i++) {
        const Pb__ValidationTableStatus *table = reply->tablestatuses[i];
        g_autofree char *text =
            g_strdup_printf("%s is not validated: %s", table->srctable, table->message);
        if (g_str_equal(table->source, source))
            json_array_append_new(texts, json_text(text));
    }
    view_hide(viewer, texts, redact_message);
    return texts;
}

static json_t *show_validator(const Viewer *viewer, const Pb__ValidationResponse *reply,
                              const Pb__ValidationStatus *status)
{
    const Pb__ProcessError *fault = status_error(status->result);
    /* As DM has it: "new/ignored/resolved: 3/0/0". */
    json_int_t errors = g_ascii_strtoll(strchrnul(status->errorrowsstatus, ' '), NULL, 10);
    json_t *shown = json_pack(
        "{s:o, s:o, s:b, s:b, s:I, s:o, s:o}", "source", json_text(status->source), "mode",
        json_text(status->mode), "running", status->stage == PB__STAGE__Running && !fault, "failed",
        fault != NULL, "errors", errors, "position", json_text(status->validatorbinlog), "notes",
        list_stopped_tables(viewer, reply, status->source));
    vitals_set_error(shown, status->result);
    view_hide(viewer, json_object_get(json_object_get(shown, "error"), "text"), redact_message);
    return shown;
}

json_t *validation_of_task(const Viewer *viewer, const char *task, Cancel *cancel, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    const Pb__ValidationResponse *reply =
        ask(viewer, PB__VALIDATION_OP__GetValidationStatus, task, cancel, arena, error);
    json_t *validators = reply ? json_array() : NULL;
    for (size_t i = 0; reply && i < reply->n_validators; i++)
        json_array_append_new(validators, show_validator(viewer, reply, reply->validators[i]));
    return validators;
}

/* Each side's data has the key and the columns that differ; it is empty if there is no row. */
static json_t *show_error(const Viewer *viewer, const Pb__ValidationError *error)
{
    g_autoptr(json_t) source = json_loads(error->srcdata, JSON_ALLOW_NUL, NULL);
    g_autoptr(json_t) target = json_loads(error->dstdata, JSON_ALLOW_NUL, NULL);
    json_t *key = json_array(), *columns = json_array(), *row = source ? source : target, *value;
    const char *name;
    json_object_foreach(row, name, value)
    {
        json_t *ours = json_object_get(source, name), *theirs = json_object_get(target, name);
        if (json_equal(ours, theirs))
            json_array_append_new(key, json_pack("[s, o]", name, view_value(viewer, value)));
        else
            json_array_append_new(columns, json_pack("[s, o, o]", name, view_value(viewer, ours),
                                                     view_value(viewer, theirs)));
    }
    const char *kind = source && target ? "different" : source ? "missing" : "extra";
    return json_pack("{s:o, s:o, s:s, s:i, s:[], s:o, s:o}", "id", json_text(error->id), "target",
                     json_text(error->dsttable), "kind", kind, "rows", 1, "sources", "key", key,
                     "columns", columns);
}

json_t *validation_findings(const Viewer *viewer, const char *task, Cancel *cancel, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    const Pb__ValidationResponse *reply =
        ask(viewer, PB__VALIDATION_OP__GetValidationError, task, cancel, arena, error);
    json_t *findings = reply ? json_array() : NULL;
    for (size_t i = 0; reply && i < MIN(reply->n_error, SHOWN_ERRORS); i++)
        json_array_append_new(findings, show_error(viewer, reply->error[i]));
    return findings;
}
