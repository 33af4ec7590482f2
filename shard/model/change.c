#include "shard/model/change.h"

#include "lib/base/error.h"
#include "lib/rpc/message.h"
#include "lib/sql/effect/meaning.h"
#include "syncer/operator/operator_steps.h"
#include "target/ddl/table_sql.h"

/* The altered table may be a shadow, or a shard that only another source's rules know. */
typedef struct {
    const Rules *rules;
    const Statement *statement;
    const TableName *target;
} RouteToTarget;

static bool route_to_target(const void *data, const TableName *from, TableName *to, GError **error)
{
    const RouteToTarget *aim = data;
    const TableName *altered = &statement_part(aim->statement, 0)->table;
    if (from->table ? !table_name_equal(from, altered)
                    : !g_str_equal(from->schema, altered->schema))
        return rules_route(aim->rules, from, to, error);
    table_name_set(to, aim->target->schema, from->table ? aim->target->table : NULL);
    return true;
}

static int compare_strings(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The order of clauses does not count. */
static char *join_meanings(GPtrArray *meanings)
{
    GString *text = g_string_new(NULL);
    g_ptr_array_sort(meanings, compare_strings);
    FOR_EACH (const char, meaning, meanings)
        g_string_append_printf(text, "%zu:%s", strlen(meaning), meaning);
    return g_string_free(text, false);
}

static Pb__ShardStep *store_step(Arena *arena, const DdlStep *step)
{
    const Event *event = &step->query->origin;
    Pb__ShardStep *stored = message_new(arena, &pb__shard_step__descriptor);
    stored->body =
        (ProtobufCBinaryData){event->body.size, (uint8_t *)arena_copy(arena, event->body).data};
    stored->type = event->type;
    stored->timestamp = event->timestamp;
    stored->server_version = event->format.server_version;
    stored->mariadb = event->format.mariadb;
    stored->fold_names = step->query->context.fold_names;
    g_autofree char *source = step->source ? table_def_format_tracked(step->source, "t") : NULL;
    stored->source = message_string(arena, source);
    stored->keep.len = statement_part_count(step->statement);
    stored->keep.data = arena_alloc(arena, stored->keep.len);
    for (size_t i = 0; i < stored->keep.len; i++)
        stored->keep.data[i] = step->keep[i];
    return stored;
}

Pb__ShardChange *change_new(Arena *arena, const GPtrArray *steps, const Rules *rules,
                            const TableName *target, GError **error)
{
    Pb__ShardChange *change = message_new(arena, &pb__shard_change__descriptor);
    g_autoptr(GPtrArray) meanings = strings_new();
    g_autoptr(GPtrArray) texts = strings_new();
    FOR_EACH (const DdlStep, step, steps) {
        Router router = {route_to_target, &(RouteToTarget){rules, step->statement, target}};
        MESSAGE_APPEND(arena, change, steps, store_step(arena, step));
        for (unsigned k = 0; k < statement_part_count(step->statement); k++) {
            if (!step->keep[k])
                continue;
            statement_part_add_meanings(step->statement, k, &router, meanings);
            if (!ddl_part_append_texts(texts, step->statement, k, &router, error))
                return NULL;
        }
    }
    for (guint i = 0; i < texts->len; i++)
        MESSAGE_APPEND(arena, change, texts, message_string(arena, texts->pdata[i]));
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *meaning = join_meanings(meanings);
    change->id = message_string(arena, id);
    change->meaning = message_string(arena, meaning);
    return change;
}

bool change_is_made_by(const char *meaning, const Operator *op)
{
    g_autoptr(GPtrArray) meanings = strings_new();
    g_autoptr(GPtrArray) steps = operator_steps(op, NULL, "", NULL);
    FOR_EACH (const DdlStep, step, steps) {
        if (!ddl_step_alters(step) && step->kind != STATEMENT_USE)
            return false;
        for (unsigned k = 0; k < statement_part_count(step->statement); k++)
            statement_part_add_meanings(step->statement, k, NULL, meanings);
    }
    g_autofree char *made = join_meanings(meanings);
    return g_str_equal(made, meaning);
}

char *change_format(const Pb__ShardChange *change)
{
    GString *text = g_string_new("[");
    for (size_t i = 1; i < change->n_texts; i += 2)
        g_string_append_printf(text, "%s%s", i > 1 ? " " : "", change->texts[i]);
    return g_string_free(g_string_append_c(text, ']'), false);
}

GPtrArray *change_texts(const Pb__ShardChange *change)
{
    GPtrArray *texts = g_ptr_array_new();
    for (size_t i = 0; i < change->n_texts; i++)
        g_ptr_array_add(texts, change->texts[i]);
    return texts;
}

bool change_is_replaced(const Pb__ShardChange *change)
{
    g_autoptr(Operator) op = *change->operator_id
                                 ? operator_from_json(change->operator_id, change->operator_, NULL)
                                 : NULL;
    return op && op->action != OPERATOR_INJECT;
}

bool change_moves_primary_key(const Pb__ShardChange *change)
{
    for (size_t i = 0; i < change->n_texts; i++)
        if (strstr(change->texts[i], " PRIMARY KEY"))
            return true;
    return false;
}

void change_set_operator(Arena *arena, Pb__ShardChange *change, const Operator *op)
{
    g_autofree char *json = op ? operator_to_json(op) : NULL;
    change->operator_id = message_string(arena, op ? op->id : NULL);
    change->operator_ = message_string(arena, json);
}

bool change_decode_step(const Pb__ShardStep *step, Query *query, GError **error)
{
    Event event = {.body = slice_of(step->body.data, step->body.len),
                   .format = {.mariadb = step->mariadb, .server_version = step->server_version},
                   .timestamp = step->timestamp,
                   .type = (uint8_t)step->type};
    if (!query_decode(&event, step->fold_names, false, query, error))
        return false;
    if (!query->statement)
        return error_move(error, &query->parse_error);
    return statement_part_count(query->statement) == step->keep.len ||
           error_set(error, ERROR_META_CORRUPT, "a stored statement has other parts than it had");
}

static void query_free(Query *query)
{
    query_clear(query);
    g_free(query);
}

static bool add_clauses(ChangeScript *script, const char *clauses, const TableName *target,
                        GError **error)
{
    g_autofree char *sql = target_sql_alter(target, clauses);
    DdlStep *step = ddl_step_from_text(sql, target->schema, NULL, error);
    if (!step)
        return false;
    bool adds = false;
    for (unsigned i = 0; i < statement_part_count(step->statement); i++)
        adds |= statement_part(step->statement, i)->clause == CLAUSE_ADD_COLUMN;
    if (!adds)
        step->recovery = RECOVER_BY_REPEATING;
    g_ptr_array_add(script->steps, step);
    return true;
}

static bool add_own_step(ChangeScript *script, const Pb__ShardStep *stored, RouteToTarget aim,
                         GError **error)
{
    if (*stored->clauses)
        return add_clauses(script, stored->clauses, aim.target, error);
    Query *query = g_new0(Query, 1);
    g_ptr_array_add(script->queries, query);
    if (!change_decode_step(stored, query, error))
        return false;
    g_autofree bool *keep = g_new0(bool, stored->keep.len);
    for (size_t i = 0; i < stored->keep.len; i++)
        keep[i] = stored->keep.data[i];
    aim.statement = query->statement;
    DdlStep *step = ddl_step_from_query(query, keep, &(Router){route_to_target, &aim}, error);
    if (step)
        g_ptr_array_add(script->steps, step);
    return step != NULL;
}

bool change_script_read(ChangeScript *script, const Pb__ShardChange *change, const Rules *rules,
                        const TableName *target, GError **error)
{
    script->queries = POINTERS_FREED_BY(query_free);
    if (*change->operator_id) {
        script->op = operator_from_json(change->operator_id, change->operator_, error);
        g_auto(Query) logged = {0};
        const Pb__ShardStep *last = change->n_steps ? change->steps[change->n_steps - 1] : NULL;
        if (!script->op || (last && !*last->clauses && !change_decode_step(last, &logged, error)))
            return false;
        const char *schema = script->op->routed && logged.statement
                                 ? statement_part(logged.statement, 0)->table.schema
                                 : target->schema;
        script->steps = operator_steps(script->op, rules, schema, error);
        if (!script->steps || script->op->action != OPERATOR_INJECT)
            return script->steps != NULL;
    } else {
        script->steps = POINTERS_FREED_BY(ddl_step_free);
    }
    for (size_t i = 0; i < change->n_steps; i++) {
        const Pb__ShardStep *stored = change->steps[i];
        if (!add_own_step(script, stored, (RouteToTarget){rules, NULL, target}, error))
            return false;
        DdlStep *step = script->steps->pdata[script->steps->len - 1];
        if (*stored->source && !(step->source = table_def_parse(stored->source, false, error)))
            return false;
    }
    return true;
}

void change_script_clear(ChangeScript *script)
{
    g_clear_pointer(&script->steps, g_ptr_array_unref);
    g_clear_pointer(&script->queries, g_ptr_array_unref);
    g_clear_pointer(&script->op, operator_free);
}
