#include "master/objects/program_read.h"

#include "lib/base/error.h"
#include "lib/catalog/listing.h"

enum {
    TYPE,
    SCHEMA,
    NAME,
    DEFINER,
    TABLE,
    MOMENT,
    STATUS,
    RESULT_COLLATION
};

static const struct {
    ObjectKind kind;
    const char *query;
} LISTS[] = {
    {OBJECT_ROUTINE,
     "SELECT routine_type, routine_schema, routine_name, definer, NULL, NULL, NULL, collation_name "
     "FROM information_schema.routines WHERE routine_schema NOT IN (" SYSTEM_SCHEMAS_SQL
     ") ORDER BY 2, 1, 3"},
    {OBJECT_VIEW, "SELECT 'VIEW', table_schema, table_name, definer, NULL, NULL, NULL, NULL "
                  "FROM information_schema.views WHERE table_schema NOT IN (" SYSTEM_SCHEMAS_SQL
                  ") ORDER BY 2, 3"},
    {OBJECT_EVENT, "SELECT 'EVENT', event_schema, event_name, definer, NULL, NULL, status, NULL "
                   "FROM information_schema.events ORDER BY 2, 3"},
    {OBJECT_TRIGGER,
     "SELECT 'TRIGGER', trigger_schema, trigger_name, definer, event_object_table, "
     "CONCAT(action_timing, ' ', event_manipulation), NULL, NULL FROM information_schema.triggers "
     "WHERE trigger_schema NOT IN (" SYSTEM_SCHEMAS_SQL ") ORDER BY 2, 5, 6, action_order"},
};

static Program *program_of_row(ObjectKind kind, const DbResult *row)
{
    Program *program = g_new(Program, 1);
    const char *definer = db_result_text(row, DEFINER);
    *program = (Program){.kind = kind,
                         .type = g_strdup(db_result_text(row, TYPE)),
                         .definer = account_name_of(definer ? definer : ""),
                         .table = g_strdup(db_result_text(row, TABLE)),
                         .moment = g_strdup(db_result_text(row, MOMENT)),
                         .status = g_strdup(db_result_text(row, STATUS)),
                         .result_collation = g_strdup(db_result_text(row, RESULT_COLLATION))};
    table_name_set(&program->name, db_result_text(row, SCHEMA), db_result_text(row, NAME));
    return program;
}

GPtrArray *program_list(Db *db, unsigned kinds, GError **error)
{
    g_autoptr(GPtrArray) programs = POINTERS_FREED_BY(program_free);
    for (size_t i = 0; i < G_N_ELEMENTS(LISTS); i++) {
        if (!(kinds & LISTS[i].kind))
            continue;
        g_autoptr(DbResult) rows = db_query(db, error, "%s", LISTS[i].query);
        if (!rows)
            return NULL;
        while (db_result_next(rows))
            g_ptr_array_add(programs, program_of_row(LISTS[i].kind, rows));
    }
    return g_steal_pointer(&programs);
}

static DbResult *show_create(Db *db, const Program *program, GError **error)
{
    bool as_bytes = program->kind != OBJECT_VIEW;
    if (as_bytes && !db_exec(db, error, "SET character_set_results=binary"))
        return NULL;
    g_autoptr(DbResult) row = db_query(db, error, "SHOW CREATE %s %t", program->type,
                                       program->name.schema, program->name.table);
    if (as_bytes && !db_exec(db, row ? error : NULL, "SET character_set_results=utf8mb4"))
        return NULL;
    return g_steal_pointer(&row);
}

bool program_read(Db *db, Program *program, GError **error)
{
    if (program->body)
        return true;
    if (g_str_has_prefix(program->type, "PACKAGE"))
        return error_set(error, ERROR_UNSUPPORTED, "packages are not supported");
    g_autoptr(DbResult) row = show_create(db, program, error);
    if (!row)
        return false;
    bool is_view = program->kind == OBJECT_VIEW;
    unsigned text = is_view ? 1 : program->kind == OBJECT_EVENT ? 3 : 2;
    if (!db_result_next(row) || !db_result_text(row, text))
        return error_set(error, ERROR_DB_REFUSED, "the account may not read its body");
    Program read = {.kind = program->kind,
                    .type = program->type,
                    .name = program->name,
                    .result_collation = program->result_collation,
                    .sql_mode = is_view ? "" : (char *)db_result_text(row, 1),
                    .time_zone = text == 3 ? (char *)db_result_text(row, 2) : NULL,
                    .charset = (char *)db_result_text(row, text + 1),
                    .collation = (char *)db_result_text(row, text + 2),
                    .schema_collation = is_view ? NULL : (char *)db_result_text(row, text + 3)};
    bool parsed = program_parse(&read, db_result_bytes(row, text), db_server(db), error);
    g_autofree char *parameters = read.parameters, *traits = read.traits, *comment = read.comment;
    if (!parsed)
        return false;
    program->sql_mode = g_strdup(read.sql_mode);
    program->time_zone = g_strdup(read.time_zone);
    program->charset = g_strdup(read.charset);
    program->collation = g_strdup(read.collation);
    program->schema_collation = g_strdup(read.schema_collation);
    program->is_aggregate = read.is_aggregate;
    program->parameters = g_steal_pointer(&parameters);
    program->traits = g_steal_pointer(&traits);
    program->comment = g_steal_pointer(&comment);
    program->body = read.body;
    return true;
}
