/* The prechecks' findings: ignored items, limits and text. */
#include "lib/base/error.h"
#include "lib/rpc/message.h"
#include "master/precheck/precheck_private.h"

enum {
    DEFAULT_LIMIT = 10,
    MAX_LIMIT = 1000, /* keeps a reply within its size */
};

static const char *const SEVERITY_NAMES[] = {"error", "warning"};

typedef struct {
    const char *item;
    Severity severity;
    int64_t count;
} FindingCount;

void findings_init(Findings *findings, const PrecheckOptions *options, Arena *arena)
{
    *findings = (Findings){.options = options,
                           .arena = arena,
                           .listed = {g_ptr_array_new(), g_ptr_array_new()},
                           .tallies = ARRAY_OF(FindingCount)};
}

bool findings_want(const Findings *findings, const char *item)
{
    return !task_config_ignores_check(findings->options->task, item);
}

bool precheck_judges_definitions(const Findings *findings)
{
    return findings->for_plan || findings_want(findings, DEFINITIONS_ITEM);
}

const char *findings_need(Findings *findings, const SourceCheck *check, const char *privileges,
                          const TableName *object)
{
    g_autofree char *statement =
        grants_format(check ? check->grants : findings->target_grants, privileges, object);
    grant_list_add(check ? check->facts->grants : findings->facts->target_grants, NEEDED_TO_RUN,
                   statement);
    return message_string(findings->arena, statement);
}

char *precheck_label(Arena *arena, const TableName *name, const char *source_id)
{
    g_autofree char *quoted = table_name_format(name);
    return source_id ? message_printf(arena, "%s of source %s", quoted, source_id)
                     : message_string(arena, quoted);
}

bool precheck_lost_server(const GError *cause)
{
    return error_is(cause, ERROR_DB_CONNECTION) || error_is(cause, ERROR_CANCELLED);
}

static int64_t limit_of(const Findings *findings, Severity severity)
{
    const PrecheckOptions *options = findings->options;
    int64_t limit = severity == SEVERITY_ERROR ? options->max_errors : options->max_warnings;
    return limit > 0 ? MIN(limit, MAX_LIMIT) : DEFAULT_LIMIT;
}

static int64_t count_one_more(Findings *findings, Severity severity, const char *item)
{
    FOR_EACH_ELEMENT (FindingCount, tally, findings->tallies)
        if (tally->severity == severity && g_str_equal(tally->item, item))
            return ++tally->count;
    FindingCount first = {item, severity, 1};
    g_array_append_val(findings->tallies, first);
    return first.count;
}

static void list(Findings *findings, Severity severity, const char *item, const char *text,
                 const char *hint)
{
    Pb__CheckFinding *finding = message_new(findings->arena, &pb__check_finding__descriptor);
    finding->severity = message_string(findings->arena, SEVERITY_NAMES[severity]);
    finding->item = message_string(findings->arena, item);
    finding->msg = message_string(findings->arena, text);
    finding->hint = message_string(findings->arena, hint);
    g_ptr_array_add(findings->listed[severity], finding);
}

void findings_add(Findings *findings, Severity severity, const char *item, const char *hint,
                  const char *format, ...)
{
    if (!findings_want(findings, item) ||
        count_one_more(findings, severity, item) > limit_of(findings, severity))
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    list(findings, severity, item, text, hint);
}

GPtrArray *findings_finish(Findings *findings)
{
    FOR_EACH_ELEMENT (const FindingCount, tally, findings->tallies) {
        int64_t more = tally->count - limit_of(findings, tally->severity);
        if (more > 0)
            list(findings, tally->severity, tally->item,
                 message_printf(findings->arena, "and %" G_GINT64_FORMAT " more", more),
                 tally->severity == SEVERITY_ERROR ? "check-task --error N lists up to N"
                                                   : "check-task --warn N lists up to N");
    }
    g_array_unref(findings->tallies);
    g_ptr_array_extend_and_steal(findings->listed[SEVERITY_ERROR],
                                 findings->listed[SEVERITY_WARNING]);
    return findings->listed[SEVERITY_ERROR];
}

static GString *format_findings(const GPtrArray *findings, Severity severity)
{
    GString *text = g_string_new(NULL);
    FOR_EACH (const Pb__CheckFinding, finding, findings) {
        if (g_str_equal(finding->severity, SEVERITY_NAMES[severity]))
            g_string_append_printf(text, "%s%s: %s: %s; fix: %s", text->len ? "\n" : "",
                                   finding->severity, finding->item, finding->msg, finding->hint);
    }
    return text;
}

bool precheck_judge(const GPtrArray *findings, GError **error)
{
    g_autoptr(GString) errors = format_findings(findings, SEVERITY_ERROR);
    if (errors->len == 0)
        return true;
    error_report(error, ERROR_PRECHECK,
                 "fail to check synchronization configuration with type: check was failed, please "
                 "see detail\n%s",
                 errors->str);
    return error_set_hint(error, "an item in the task's ignore-checking-items is not checked");
}

char *precheck_format_warnings(const GPtrArray *findings, Arena *arena)
{
    g_autoptr(GString) warnings = format_findings(findings, SEVERITY_WARNING);
    return message_string(arena, warnings->str);
}
