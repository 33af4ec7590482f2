/* The validation commands, and their replies in DM's words. */
#include "checker/row/verdict.h"
#include "lib/base/error.h"
#include "lib/binlog/place.h"
#include "lib/rpc/json.h"
#include "lib/rpc/message.h"
#include "worker/api/checking.h"
#include "worker/report/report.h"

G_STATIC_ASSERT((int)PB__VALIDATE_ERROR_STATE__ResolvedErr == ROW_ERROR_RESOLVED);

static char *text_of(Arena *arena, const json_t *object, const char *key)
{
    return message_string(arena, json_string_value(json_object_get(object, key)));
}

static char *three_counts(Arena *arena, const char *names, const uint64_t *counts)
{
    return message_printf(arena,
                          "%s: %" G_GUINT64_FORMAT "/%" G_GUINT64_FORMAT "/%" G_GUINT64_FORMAT,
                          names, counts[0], counts[1], counts[2]);
}

static void describe_status(Arena *arena, const Pb__ValidateRequest *request,
                            const ValidatorStatus *status, Pb__ValidationResponse *reply)
{
    const ValidatorRecord *record = &status->record;
    Pb__ValidationStatus *entry = message_new(arena, &pb__validation_status__descriptor);
    entry->task = request->subject->task;
    entry->source = request->subject->source;
    entry->mode = message_string(arena, VALIDATION_MODES[record->mode]);
    entry->stage = record->running ? PB__STAGE__Running : PB__STAGE__Stopped;
    entry->validatorbinlog = report_position(arena, &record->read);
    entry->validatorbinloggtid = report_gtids(arena, &record->read);
    entry->cutoverbinlogpos = report_position(arena, &record->cutover);
    entry->cutoverbinloggtid = report_gtids(arena, &record->cutover);
    entry->result = status->fault ? report_result(arena, status->fault) : NULL;
    entry->processedrowsstatus = three_counts(arena, "insert/update/delete", record->processed);
    entry->pendingrowsstatus = three_counts(arena, "insert/update/delete", status->pending);
    entry->errorrowsstatus =
        three_counts(arena, "new/ignored/resolved", &status->errors[ROW_ERROR_NEW]);
    MESSAGE_APPEND(arena, reply, validators, entry);

    for (size_t i = 0; i < json_array_size(status->tables); i++) {
        const json_t *known = json_array_get(status->tables, i);
        Pb__ValidationTableStatus *table =
            message_new(arena, &pb__validation_table_status__descriptor);
        table->source = entry->source;
        table->srctable = text_of(arena, known, "source");
        table->dsttable = text_of(arena, known, "target");
        table->stage = json_is_true(json_object_get(known, "running")) ? PB__STAGE__Running
                                                                       : PB__STAGE__Stopped;
        table->message = text_of(arena, known, "message");
        if (!request->request->tablestage || request->request->tablestage == table->stage)
            MESSAGE_APPEND(arena, reply, tablestatuses, table);
    }
}

/* The key, and one side's values of the columns that differ. */
static char *row_text(Arena *arena, const json_t *finding, const char *side)
{
    g_autoptr(json_t) row = json_deep_copy(json_object_get(finding, "key"));
    const json_t *columns = json_object_get(finding, "columns");
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        json_object_set(row, json_string_value(json_object_get(column, "name")),
                        json_object_get(column, side));
    }
    char *text = json_dumps(row, 0);
    char *copy = message_string(arena, text);
    free(text);
    return copy;
}

static Pb__ValidationError *describe_error(Arena *arena, char *source, const json_t *stored)
{
    const json_t *finding = json_object_get(stored, "finding");
    const char *kind = text_of(arena, finding, "kind");
    bool missing = g_str_equal(kind, verdict_kind_name(VERDICT_MISSING));
    bool extra = g_str_equal(kind, verdict_kind_name(VERDICT_EXTRA));
    g_autofree char *line = finding_format(finding);
    Pb__ValidationError *entry = message_new(arena, &pb__validation_error__descriptor);
    entry->id = text_of(arena, stored, "id");
    entry->source = source;
    entry->srctable = text_of(arena, finding, "table");
    entry->srcdata = extra ? "" : row_text(arena, finding, "source");
    entry->dsttable = text_of(arena, finding, "target");
    entry->dstdata = missing ? "" : row_text(arena, finding, "target");
    entry->errortype = missing ? "Expected rows not exist"
                       : extra ? "Deleted rows exist"
                               : "Column data not matched";
    entry->status = (Pb__ValidateErrorState)json_integer_value(json_object_get(stored, "state"));
    entry->time = text_of(arena, stored, "time");
    entry->message = message_string(arena, line);
    return entry;
}

static bool start(Validator *validator, const Pb__ValidateRequest *request, Cancel *cancel,
                  GError **error)
{
    const char *name = request->request->mode;
    ValidationMode mode = VALIDATION_FULL;
    while (mode > VALIDATION_NONE && !g_str_equal(name, VALIDATION_MODES[mode]))
        mode--;
    if (*name && mode == VALIDATION_NONE)
        return error_set(error, ERROR_ARGUMENT, "mode should be either `full` or `fast`");
    return validator_start(validator, mode, request->start_time, cancel, error);
}

bool checking_validate(Subtask *subtask, const Pb__ValidateRequest *request, Cancel *cancel,
                       Arena *arena, Pb__ValidationResponse *reply, GError **error)
{
    Validator *validator = subtask_validator(subtask);
    const Pb__ValidationRequest *order = request->request;
    g_auto(BinlogPoint) place = {0};
    g_auto(ValidatorStatus) status = {0};
    g_autoptr(json_t) errors = NULL;
    RowErrorState state = ROW_ERROR_ANY;
    switch (order ? order->op : PB__VALIDATION_OP__InvalidValidationOp) {
    case PB__VALIDATION_OP__StartValidation:
        return start(validator, request, cancel, error);
    case PB__VALIDATION_OP__StopValidation:
        return validator_stop(validator, cancel, error);
    case PB__VALIDATION_OP__UpdateValidation:
        return place_parse(order->cutover, &place, error) &&
               validator_set_cutover(validator, &place, cancel, error);
    case PB__VALIDATION_OP__GetValidationStatus:
        if (!validator_status(validator, &status, cancel, error))
            return false;
        if (status.record.mode != VALIDATION_NONE)
            describe_status(arena, request, &status, reply);
        return true;
    case PB__VALIDATION_OP__GetValidationError:
        state = (RowErrorState)MIN((unsigned)order->errorstate, ROW_ERROR_RESOLVED);
        errors = validator_list_errors(validator, state, cancel, error);
        for (size_t i = 0; i < json_array_size(errors); i++)
            MESSAGE_APPEND(
                arena, reply, error,
                describe_error(arena, request->subject->source, json_array_get(errors, i)));
        return errors != NULL;
    case PB__VALIDATION_OP__IgnoreValidationError:
    case PB__VALIDATION_OP__ResolveValidationError:
        state = order->op == PB__VALIDATION_OP__IgnoreValidationError ? ROW_ERROR_IGNORED
                                                                      : ROW_ERROR_RESOLVED;
        G_GNUC_FALLTHROUGH;
    case PB__VALIDATION_OP__ClearValidationError:
        return validator_mark_errors(validator, order->errorid, state, &reply->errorschanged,
                                     cancel, error);
    default:
        return error_set(error, ERROR_ARGUMENT, "unknown operation");
    }
}
