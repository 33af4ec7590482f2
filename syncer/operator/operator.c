#include "syncer/operator/operator.h"

#include <jansson.h>

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/sql/statement/statement.h"

static const char *const ACTION_NAMES[] = {"SKIP", "REPLACE", "INJECT"};
static const char *const ANCHOR_NAMES[] = {"end", "start", "transaction"};

const char *operator_action_name(OperatorAction action)
{
    return ACTION_NAMES[action];
}

static bool set_target(Operator *op, const char *position, const char *pattern, GError **error)
{
    op->position = position && *position ? g_strdup(position) : NULL;
    op->pattern = pattern && *pattern ? g_strdup(pattern) : NULL;
    g_autoptr(GError) cause = NULL;
    if (op->position && op->pattern)
        return error_set(error, ERROR_SQL_OPERATION,
                         "cannot specify both --binlog-pos and --sql-pattern in sql operation");
    if (op->position && !binlog_pos_parse(position, &op->pos, &cause))
        return error_set(error, ERROR_SQL_OPERATION, "invalid --binlog-pos %s in sql operation: %s",
                         position, cause->message);
    if (op->pattern && op->pattern[0] == '~')
        op->expression = pattern_compile(op->pattern + 1, false, &cause);
    return !cause ||
           error_set(error, ERROR_SQL_OPERATION, "invalid --sql-pattern %s in sql operation: %s",
                     pattern, cause->message);
}

static bool add_statements(Operator *op, const OperatorRequest *request, GError **error)
{
    for (size_t i = 0; i < request->statement_count; i++) {
        GPtrArray *split = statement_split(request->statements[i], error);
        if (!split)
            return error_prefix(error, "check SQLs error: ");
        g_ptr_array_extend_and_steal(op->statements, split);
    }
    if ((op->action == OPERATOR_SKIP) != (op->statements->len == 0))
        return error_set(error, ERROR_SQL_OPERATION, "%s",
                         op->action == OPERATOR_SKIP ? "a skip takes no SQL"
                                                     : "check SQLs error: no valid SQLs");
    return true;
}

Operator *operator_new(const OperatorRequest *request, GError **error)
{
    g_autoptr(Operator) op = g_new0(Operator, 1);
    op->id = g_uuid_string_random();
    op->action = request->action;
    op->anchor = request->anchor;
    op->routed = request->anchor == ANCHOR_START || request->action == OPERATOR_INJECT;
    op->statements = strings_new();
    if (!set_target(op, request->position, request->pattern, error) ||
        !add_statements(op, request, error))
        return NULL;
    if (op->anchor == ANCHOR_TRANSACTION && (op->pattern || op->action != OPERATOR_SKIP)) {
        error_report(error, ERROR_SQL_OPERATION,
                     "a whole transaction can only be skipped, by position");
        return NULL;
    }
    return g_steal_pointer(&op);
}

void operator_free(Operator *op)
{
    g_free(op->id);
    g_free(op->position);
    g_free(op->pattern);
    g_ptr_array_unref(op->statements);
    g_clear_pointer(&op->expression, pattern_free);
    g_free(op);
}

char *operator_to_json(const Operator *op)
{
    json_t *statements = json_array();
    for (guint i = 0; i < op->statements->len; i++)
        json_array_append_new(statements, json_string_nocheck(op->statements->pdata[i]));
    json_auto_t *root =
        json_pack("{s:i, s:s, s:s, s:s, s:s, s:b, s:o}", "inner", (int)op->inner, "action",
                  ACTION_NAMES[op->action], "anchor", ANCHOR_NAMES[op->anchor], "position",
                  op->position ? op->position : "", "pattern", op->pattern ? op->pattern : "",
                  "routed", op->routed, "statements", statements);
    if (op->server_uuid[0])
        json_object_set_new(root, "server", json_string(op->server_uuid));
    return root ? json_dumps(root, JSON_COMPACT) : NULL;
}

static int index_of(const char *const names[3], const char *name)
{
    for (int i = 0; i < 3; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return -1;
}

Operator *operator_from_json(const char *id, const char *json, GError **error)
{
    json_auto_t *root = json_loads(json, 0, NULL);
    const char *action = NULL;
    const char *anchor = NULL;
    const char *position = NULL;
    const char *pattern = NULL;
    int routed = 0;
    int inner = 0;
    json_t *statements = NULL;
    if (json_unpack(root, "{s:i, s:s, s:s, s:s, s:s, s:b, s:o}", "inner", &inner, "action", &action,
                    "anchor", &anchor, "position", &position, "pattern", &pattern, "routed",
                    &routed, "statements", &statements) != 0 ||
        index_of(ACTION_NAMES, action) < 0 || index_of(ANCHOR_NAMES, anchor) < 0) {
        error_report(error, ERROR_META_CORRUPT, "the stored operator %s is damaged", id);
        return NULL;
    }
    g_autoptr(Operator) op = g_new0(Operator, 1);
    op->id = g_strdup(id);
    op->action = (OperatorAction)index_of(ACTION_NAMES, action);
    op->anchor = (OperatorAnchor)index_of(ANCHOR_NAMES, anchor);
    op->routed = routed;
    op->inner = (unsigned)inner;
    const char *server = json_string_value(json_object_get(root, "server"));
    g_strlcpy(op->server_uuid, server ? server : "", sizeof op->server_uuid);
    op->statements = strings_new();
    for (size_t i = 0; i < json_array_size(statements); i++)
        if (json_is_string(json_array_get(statements, i)))
            g_ptr_array_add(op->statements,
                            g_strdup(json_string_value(json_array_get(statements, i))));
    return set_target(op, position, pattern, error) ? g_steal_pointer(&op) : NULL;
}

static bool same_place(const Operator *a, const Operator *b)
{
    BinlogPos pos = a->pos;
    if (a->server_uuid[0] && b->server_uuid[0]) {
        if (!g_str_equal(a->server_uuid, b->server_uuid))
            return false;
        pos.suffix = 0;
    }
    return binlog_pos_compare(&pos, &b->pos) == 0;
}

bool operator_same_target(const Operator *a, const Operator *b)
{
    /* One event's end is the next one's start. */
    if (a->position && b->position)
        return same_place(a, b) && (a->anchor == ANCHOR_START) == (b->anchor == ANCHOR_START) &&
               (!a->inner || !b->inner || a->inner == b->inner);
    return a->pattern && b->pattern && strcmp(a->pattern, b->pattern) == 0;
}

bool operator_matches_texts(const Operator *op, const GPtrArray *texts, bool *matched,
                            GError **error)
{
    *matched = false;
    for (guint i = 0; op->pattern && i < texts->len && !*matched; i++) {
        if (!op->expression) {
            *matched = strcmp(op->pattern, texts->pdata[i]) == 0;
        } else if (!pattern_match(op->expression, texts->pdata[i], matched, error)) {
            return error_prefix(error, "pattern %s of operator %s: ", op->pattern, op->id);
        }
    }
    return true;
}

void operator_log(const Operator *op, const char *task, const char *what)
{
    g_autoptr(GString) statements = g_string_new(NULL);
    for (guint i = 0; i < op->statements->len; i++) {
        const char *sql = g_ptr_array_index(op->statements, i);
        SqlContext context = {.default_schema = "?"};
        g_autoptr(Statement) parsed = statement_parse(slice_of_string(sql), &context, NULL);
        bool secret = parsed && statement_kind(parsed) == STATEMENT_ACCOUNT;
        g_string_append_printf(statements, "%s%s", i ? "; " : "",
                               secret ? "(about an account)" : sql);
    }
    const char *place = op->position ? op->position : "(next)";
    log_info("[sql-operator] %s: task %s, uuid %s, %s %s, op %s%s, statements [%s]", what, task,
             op->id, op->pattern ? "pattern" : "position", op->pattern ? op->pattern : place,
             ACTION_NAMES[op->action],
             op->anchor == ANCHOR_TRANSACTION ? " (whole transaction)" : "", statements->str);
}
