#include "lib/daemon/operator_request.h"

#include "lib/base/error.h"
#include "lib/binlog/position.h"
#include "lib/rpc/message.h"
#include "lib/rules/pattern.h"
#include "lib/sql/statement/statement.h"

static bool check_position(const char *position, GError **error)
{
    BinlogPos pos = {0};
    g_autoptr(GError) cause = NULL;
    return !*position || binlog_pos_parse(position, &pos, &cause) ||
           error_set(error, ERROR_SQL_OPERATION, "invalid --binlog-pos %s in sql operation: %s",
                     position, cause->message);
}

bool operator_request_check_pattern(const char *pattern, GError **error)
{
    if (*pattern != '~')
        return true;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Pattern) compiled = pattern_compile(pattern + 1, false, &cause);
    return compiled ||
           error_set(error, ERROR_SQL_OPERATION, "invalid --sql-pattern %s in sql operation: %s",
                     pattern, cause->message);
}

static bool add_statements(Pb__OperatorRequest *to, char *const *texts, size_t count, Arena *arena,
                           GError **error)
{
    if (to->op != PB__ERROR_OP__Replace && to->op != PB__ERROR_OP__Inject)
        return count == 0 || error_set(error, ERROR_ARGUMENT, "only replace and inject take SQL");
    if (count == 0)
        return error_set(error, ERROR_SQL_SYNTAX, "check SQLs error: no valid SQLs");
    for (size_t i = 0; i < count; i++) {
        g_autoptr(GPtrArray) statements = statement_split(texts[i], error);
        if (!statements) {
            g_prefix_error(error, "check SQLs error: ");
            return false;
        }
        for (guint j = 0; j < statements->len; j++)
            MESSAGE_APPEND(arena, to, statements,
                           message_string(arena, g_ptr_array_index(statements, j)));
    }
    return true;
}

static bool check_event(const Pb__HandleSQLsRequest *request, GError **error)
{
    if (*request->binlogpos && *request->sqlpattern)
        return error_set(error, ERROR_SQL_OPERATION,
                         "cannot specify both --binlog-pos and --sql-pattern in sql operation");
    if (!check_position(request->binlogpos, error) ||
        !operator_request_check_pattern(request->sqlpattern, error))
        return false;
    if (!*request->binlogpos && !*request->sqlpattern && request->op != PB__SQLOP__INJECT)
        return error_set(error, ERROR_SQL_OPERATION,
                         "must specify one of --binlog-pos and --sql-pattern in sql operation");
    if (request->sharding && *request->binlogpos)
        return error_set(error, ERROR_SQL_OPERATION,
                         "cannot specify --binlog-pos with --sharding in sql operation");
    if (request->sharding && request->op == PB__SQLOP__INJECT)
        return error_set(error, ERROR_SQL_OPERATION,
                         "--sharding goes only with sql-skip and sql-replace");
    if (request->wholetransaction && (request->op != PB__SQLOP__SKIP || !*request->binlogpos))
        return error_set(error, ERROR_SQL_OPERATION,
                         "--whole-transaction goes only with sql-skip --binlog-pos");
    return true;
}

static bool check_addressee(const Pb__HandleSQLsRequest *request, GError **error)
{
    if (request->sharding && *request->worker)
        return error_set(error, ERROR_SQL_OPERATION,
                         "cannot specify both --worker and --sharding in sql operation");
    if (!request->sharding && !*request->worker)
        return error_set(error, ERROR_ARGUMENT, "should only specify one worker, but got []");
    return *request->name || error_set(error, ERROR_ARGUMENT, "must specify the task-name");
}

Pb__OperatorRequest *operator_request_from_sqls(const Pb__HandleSQLsRequest *request, Arena *arena,
                                                GError **error)
{
    static const Pb__ErrorOp OPS[] = {[PB__SQLOP__SKIP] = PB__ERROR_OP__Skip,
                                      [PB__SQLOP__REPLACE] = PB__ERROR_OP__Replace,
                                      [PB__SQLOP__INJECT] = PB__ERROR_OP__Inject};
    if ((size_t)request->op >= G_N_ELEMENTS(OPS)) {
        error_report(error, ERROR_ARGUMENT, "unknown operation %d", request->op);
        return NULL;
    }
    Pb__OperatorRequest *result = message_new(arena, &pb__operator_request__descriptor);
    result->op = OPS[request->op];
    result->anchor =
        request->wholetransaction ? PB__ANCHOR__WholeTransaction : PB__ANCHOR__EventEnd;
    result->position = request->binlogpos;
    result->pattern = request->sqlpattern;
    bool valid = check_event(request, error) && check_addressee(request, error) &&
                 add_statements(result, request->args, request->n_args, arena, error);
    return valid ? result : NULL;
}

static bool check_error_request(const Pb__HandleErrorRequest *request, GError **error)
{
    if (request->op < PB__ERROR_OP__Skip || request->op > PB__ERROR_OP__List)
        return error_set(error, ERROR_ARGUMENT, "unknown operation %d", request->op);
    if (request->op != PB__ERROR_OP__Revert && (*request->sqlpattern || *request->operatorid))
        return error_set(error, ERROR_ARGUMENT, "only revert takes a pattern or an operator's ID");
    if (!!*request->binlogpos + !!*request->sqlpattern + !!*request->operatorid > 1)
        return error_set(error, ERROR_ARGUMENT, "give only one of a position, a pattern and an ID");
    return check_position(request->binlogpos, error);
}

Pb__OperatorRequest *operator_request_from_error(const Pb__HandleErrorRequest *request,
                                                 Arena *arena, GError **error)
{
    Pb__OperatorRequest *result = message_new(arena, &pb__operator_request__descriptor);
    result->op = request->op;
    result->anchor = PB__ANCHOR__EventStart;
    result->position = request->binlogpos;
    result->pattern = request->sqlpattern;
    result->id = request->operatorid;
    bool valid = check_error_request(request, error) &&
                 add_statements(result, request->sqls, request->n_sqls, arena, error);
    return valid ? result : NULL;
}
