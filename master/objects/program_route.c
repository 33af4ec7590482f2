/* Gives a source's program the target's names, spelling and settings. */
#include "lib/base/error.h"
#include "lib/catalog/programs.h"
#include "lib/sql/dialect/dialect.h"
#include "master/objects/body_route.h"
#include "master/objects/default_collations.h"
#include "master/objects/objects_private.h"
#include "master/objects/program_read.h"
#include "master/objects/sql_modes.h"

static void replace_text(char **slot, char *text)
{
    g_free(*slot);
    *slot = text;
}

static bool route_for_source(const void *source, const TableName *from, TableName *to,
                             GError **error)
{
    return rules_route(((const ObjectSource *)source)->instance->rules, from, to, error);
}

static bool source_has(const void *source, const TableName *name, bool is_routine)
{
    const ObjectServer *server = &((const ObjectSource *)source)->server;
    return is_routine
               ? server_has(server, "FUNCTION", name) || server_has(server, "PROCEDURE", name)
               : server_has(server, "TABLE", name);
}

/* A server has printed a view with its tables' schemas, so its text is routed as DDL is. Leaves the
 * body NULL if a filter drops it. */
static bool route_view(const RoutedProgram *routed, const BodyRouting *routing, GError **error)
{
    Program *view = routed->program;
    g_autoptr(Statement) statement =
        statement_parse(slice_of_string(view->body), routing->context, error);
    bool kept = false;
    if (!statement || !rules_keep_part(routed->source->instance->rules, statement, 0, &kept, error))
        return false;
    GString *text = kept ? statement_rewrite(statement, NULL, &routing->router, error) : NULL;
    replace_text(&view->body, text ? g_string_free(text, false) : NULL);
    return !kept || view->body;
}

static bool route_body(const RoutedProgram *routed, const SqlContext *context, GError **error)
{
    Program *program = routed->program;
    BodyRouting routing = {context,
                           program->name.schema,
                           {route_for_source, routed->source},
                           source_has,
                           .keeps_tables = program->kind == OBJECT_VIEW,
                           .tables = routed->tables,
                           .functions = routed->functions};
    char *body = body_route(program->body, &routing, error);
    if (body)
        replace_text(&program->body, body);
    return body && (program->kind != OBJECT_VIEW || route_view(routed, &routing, error));
}

/* After an empty statement, a first word is not taken for a keyword if it is a label. */
static bool respell(char **text, const SqlContext *context, const DbServer *target, GError **error)
{
    if (!*text)
        return true;
    g_autofree char *statements = g_strconcat(";", *text, NULL);
    g_autoptr(GString) respelt =
        dialect_translate(slice_of_string(statements), context, target, NULL, error);
    if (respelt && respelt->len > 0)
        replace_text(text, g_strdup(respelt->str + 1));
    return respelt != NULL;
}

static bool target_has_mode(void *data, const char *mode)
{
    ObjectPlanner *planner = data;
    void *known = NULL;
    if (g_hash_table_lookup_extended(planner->modes, mode, NULL, &known))
        return known != NULL;
    bool has = db_exec(planner->target.db, NULL,
                       "SET @sluice_mode=@@sql_mode, sql_mode=%q; SET sql_mode=@sluice_mode", mode);
    g_hash_table_insert(planner->modes, g_strdup(mode), GINT_TO_POINTER(has));
    return has;
}

/* The zone's offsets in winter and in summer, as "+01:00+02:00"; empty if it is unknown there. */
static char *read_offsets(Db *db, const char *zone, GError **error)
{
    g_autoptr(DbResult) rows = db_query(
        db, error,
        "SELECT TIMESTAMPDIFF(MINUTE, day, CONVERT_TZ(day, '+00:00', %q)) FROM (SELECT "
        "MAKEDATE(YEAR(UTC_DATE()), 15) AS day UNION SELECT MAKEDATE(YEAR(UTC_DATE()), 196)) days "
        "ORDER BY day",
        zone);
    GString *offsets = rows ? g_string_new(NULL) : NULL;
    while (rows && db_result_next(rows) && db_result_text(rows, 0)) {
        int minutes = (int)g_ascii_strtoll(db_result_text(rows, 0), NULL, 10);
        g_string_append_printf(offsets, "%c%02d:%02d", minutes < 0 ? '-' : '+', ABS(minutes) / 60,
                               ABS(minutes) % 60);
    }
    return offsets ? g_string_free(offsets, false) : NULL;
}

/* SYSTEM may be another zone on the target, and a name may be unknown there. */
static bool keep_zone(const ObjectPlanner *planner, const RoutedProgram *routed, GError **error)
{
    char **zone = &routed->program->time_zone;
    g_autofree char *wanted = read_offsets(routed->source->server.db, *zone, error);
    g_autofree char *actual = wanted ? read_offsets(planner->target.db, *zone, error) : NULL;
    if (!actual || g_str_equal(wanted, actual))
        return actual != NULL;
    size_t half = strlen(wanted) / 2;
    if (half == 0 || strncmp(wanted, wanted + half, half) != 0)
        return error_set(error, ERROR_UNSUPPORTED,
                         "its time zone '%s' has daylight saving, and is %s on the target", *zone,
                         *actual ? "another" : "unknown");
    replace_text(zone, g_strndup(wanted, half));
    return true;
}

static bool keep_collations(const ObjectPlanner *planner, RoutedProgram *routed,
                            const SqlContext *context, GError **error)
{
    ObjectSource *source = routed->source;
    if (!source->changed_collations) {
        g_autoptr(TargetTraits) here = target_traits_read(source->server.db, error);
        g_autoptr(TargetTraits) there = here ? target_traits_read(planner->target.db, error) : NULL;
        if (!there)
            return false;
        source->changed_collations = default_collations_changed(here, there);
        source->changed_back = default_collations_changed(there, here);
    }
    routed->converts =
        default_collations_name_in(routed->program, context, source->changed_collations);
    return true;
}

static bool translate(ObjectPlanner *planner, RoutedProgram *routed, GError **error)
{
    Program *program = routed->program;
    const DbServer *source = db_server(routed->source->server.db);
    const DbServer *target = db_server(planner->target.db);
    SqlContext context = program_context(routed->original, source);
    context.fold_names = source->lower_case_table_names == 1;
    if (!route_body(routed, &context, error) || !respell(&program->body, &context, target, error) ||
        !respell(&program->parameters, &context, target, error) ||
        (program->kind == OBJECT_ROUTINE && !respell(&program->traits, &context, target, error)) ||
        !keep_collations(planner, routed, &context, error) ||
        (program->time_zone && !keep_zone(planner, routed, error)))
        return false;
    ModeTarget modes = {target_has_mode, planner,
                        server_is_mariadb(source) != server_is_mariadb(target)};
    char *sql_mode = sql_modes_respell(program->sql_mode, &modes, error);
    if (!sql_mode)
        return false;
    replace_text(&program->sql_mode, sql_mode);
    replace_text(&program->collation, dialect_collation(program->collation, target));
    if (program->schema_collation)
        replace_text(&program->schema_collation,
                     dialect_collation(program->schema_collation, target));
    return true;
}

static RoutedProgram *routed_program_new(ObjectSource *source, const Program *original,
                                         const TableName *owner)
{
    Program *program = program_copy(original);
    bool is_view = program->kind == OBJECT_VIEW;
    table_name_set(&program->name, owner->schema, is_view ? owner->table : original->name.table);
    replace_text(&program->table, is_view ? NULL : g_strdup(owner->table));
    RoutedProgram *routed = g_new(RoutedProgram, 1);
    *routed = (RoutedProgram){source,
                              original,
                              program,
                              program_label(program),
                              .tables = table_names_new(),
                              .functions = strings_new()};
    return routed;
}

void routed_program_free(RoutedProgram *routed)
{
    program_free(routed->program);
    g_free(routed->label);
    g_free(routed->form);
    g_ptr_array_unref(routed->tables);
    g_ptr_array_unref(routed->functions);
    g_free(routed);
}

static void object_to(const ObjectPlanner *planner, const ObjectSource *source,
                      const Program *original, const GError *cause)
{
    const ObjectServer *server = &source->server;
    g_autofree char *label = program_label(original);
    g_autofree char *grant = original->kind == OBJECT_ROUTINE && error_is(cause, ERROR_DB_REFUSED)
                                 ? programs_format_grant(server->db, server->grants)
                                 : NULL;
    planner_object(planner, "the %s of %s cannot be moved: %s; %s%s", label, server->label,
                   cause->message, grant ? "run there: " : "create it on the target yourself",
                   grant ? grant : "");
}

bool program_route(ObjectPlanner *planner, ObjectSource *source, Program *original,
                   const TableName *owner, RoutedProgram **routed, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(RoutedProgram) made = NULL;
    if (!server_list_names(&source->server, error))
        return false;
    if (program_read(source->server.db, original, &cause)) {
        made = routed_program_new(source, original, owner);
        translate(planner, made, &cause);
    }
    if (error_is_inconclusive(cause))
        return error_move(error, &cause);
    if (cause)
        object_to(planner, source, original, cause);
    if (cause || !made || !made->program->body)
        return true;
    made->form =
        program_form(made->program, db_server(source->server.db), db_server(planner->target.db));
    *routed = g_steal_pointer(&made);
    return true;
}
