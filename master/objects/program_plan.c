/* Decides which routines, views, events and triggers the target needs, and spells their SQL. */
#include "lib/base/error.h"
#include "lib/catalog/listing.h"
#include "lib/config/task_tables.h"
#include "lib/db/quote.h"
#include "master/objects/default_collations.h"
#include "master/objects/objects_private.h"
#include "master/objects/program_read.h"
#include "master/objects/script.h"

typedef struct {
    ObjectPlanner *planner;
    GPtrArray *lists;     /* arrays of Program, which the rest borrow from */
    GHashTable *present;  /* a key to the target's Program */
    GHashTable *chosen;   /* a key to the RoutedProgram that stands for all sources */
    GHashTable *triggers; /* a table's key to the RoutedProgram of its first trigger */
    GPtrArray *all;       /* RoutedProgram */
    GPtrArray *due;       /* those to create */
} ProgramPlanner;

static char *key_of(const ProgramPlanner *programs, const Program *program)
{
    return server_key(&programs->planner->target,
                      program->kind == OBJECT_VIEW ? "TABLE" : program->type, &program->name);
}

static Program *find_present(const ProgramPlanner *programs, const Program *program)
{
    g_autofree char *key = key_of(programs, program);
    return g_hash_table_lookup(programs->present, key);
}

static void add_in_session(GPtrArray *statements, const Program *program, const char *sql)
{
    /* A view's text is the server's print, whose literals would change with the character set. */
    bool keeps_charset = program->kind != OBJECT_VIEW || g_str_is_ascii(sql);
    ProgramSession session = {keeps_charset ? program->charset : "utf8mb4", program->collation,
                              program->sql_mode, program->time_zone};
    script_add_in_session(statements, &session, sql);
}

/* ALTER EVENT also stores the session's character set, and its account as the definer. */
static char *format_status_change(const Program *event, const char *status)
{
    g_autofree char *definer = account_name_format(&event->definer);
    g_autofree char *sql = sql_format("ALTER DEFINER=%s EVENT %t %s", definer, event->name.schema,
                                      event->name.table, status);
    g_autoptr(GPtrArray) statements = strings_new();
    add_in_session(statements, event, sql);
    return script_block(statements);
}

static char *format_alter_schema(const Program *program, const char *collation)
{
    return sql_format("ALTER DATABASE %n COLLATE %n", program->name.schema, collation);
}

/* A program takes its schema's collation as it is created. now is that, if it must be changed
 * meanwhile. precedes may be NULL too. */
static char *format_creation(const Program *program, bool replaces, const char *precedes,
                             const char *now)
{
    g_autofree char *create = program_format_create(program, precedes);
    g_autoptr(GPtrArray) statements = strings_new();
    g_ptr_array_add(statements, sql_format("USE %n", program->name.schema));
    if (replaces)
        g_ptr_array_add(statements, program_format_drop(program));
    if (now)
        g_ptr_array_add(statements, format_alter_schema(program, program->schema_collation));
    add_in_session(statements, program, create);
    if (now)
        g_ptr_array_add(statements, format_alter_schema(program, now));
    return script_block(statements);
}

static void note_event(const ObjectPlan *plan, const RoutedProgram *event)
{
    EventSwitch change = {g_strdup(event->source->instance->source_id), g_strdup(event->label),
                          format_status_change(event->original, "DISABLE"),
                          format_status_change(event->original, "ENABLE"),
                          format_status_change(event->program, "ENABLE")};
    g_ptr_array_add(plan->events, g_memdup2(&change, sizeof change));
}

/* Also one that cannot be moved, which would fire on the rows that come back. */
static void note_trigger(const ObjectPlan *plan, const ObjectSource *source, const Program *trigger)
{
    SourceTrigger noted = {g_strdup(source->instance->source_id), program_label(trigger),
                           program_format_drop(trigger), NULL};
    noted.create = trigger->body ? format_creation(trigger, false, NULL, NULL)
                                 : g_strdup("-- a trigger whose text could not be read");
    g_ptr_array_add(plan->triggers, g_memdup2(&noted, sizeof noted));
}

static bool is_on_same_table(const RoutedProgram *a, const RoutedProgram *b)
{
    return a->source == b->source && g_str_equal(a->original->table, b->original->table) &&
           g_str_equal(a->original->name.schema, b->original->name.schema);
}

/* Shards' triggers may have different names, and each must fire once on the merged table. So the
 * first shard that has any stands for all. */
static bool is_another_shards(ProgramPlanner *programs, RoutedProgram *trigger)
{
    const Program *program = trigger->program;
    g_autofree char *key = server_key(&programs->planner->target, "TABLE",
                                      &(TableName){program->name.schema, program->table});
    const RoutedProgram *first = g_hash_table_lookup(programs->triggers, key);
    if (!first)
        g_hash_table_insert(programs->triggers, g_steal_pointer(&key), trigger);
    if (!first || is_on_same_table(first, trigger))
        return false;
    FOR_EACH (const RoutedProgram, other, programs->all)
        if (other->program->kind == OBJECT_TRIGGER && is_on_same_table(first, other) &&
            g_str_equal(other->form, trigger->form))
            return true;
    g_autofree char *label = program_label(trigger->original);
    planner_object(programs->planner,
                   "the %s of %s is on a shard of a merged table, and another shard has other "
                   "triggers; make them alike",
                   label, trigger->source->server.label);
    return true;
}

/* Sets *same, which starts as false. One that cannot be read counts as different. */
static bool compare(const ProgramPlanner *programs, const RoutedProgram *routed, Program *present,
                    bool *same, GError **error)
{
    Db *target = programs->planner->target.db;
    g_autoptr(GError) cause = NULL;
    if (!program_read(target, present, &cause))
        return !error_is_inconclusive(cause) || error_move(error, &cause);
    /* The source's may be a copy of this one, with its default collations written out. */
    g_autoptr(Program) spelt = program_copy(present);
    SqlContext context = program_context(present, db_server(target));
    default_collations_name_in(spelt, &context, routed->source->changed_back);
    const Program *spellings[] = {present, spelt};
    for (size_t i = 0; !*same && i < G_N_ELEMENTS(spellings); i++) {
        g_autofree char *form =
            program_form(spellings[i], db_server(routed->source->server.db), db_server(target));
        *same = g_str_equal(form, routed->form);
    }
    return true;
}

static bool choose(ProgramPlanner *programs, RoutedProgram *routed, GError **error)
{
    const ObjectPlanner *planner = programs->planner;
    if (routed->program->kind == OBJECT_TRIGGER && is_another_shards(programs, routed))
        return true;
    g_autofree char *key = key_of(programs, routed->program);
    const RoutedProgram *earlier = g_hash_table_lookup(programs->chosen, key);
    if (earlier && !g_str_equal(earlier->form, routed->form))
        planner_object(planner, "the sources differ in the %s; make it the same on all",
                       routed->label);
    if (earlier)
        return true;
    g_hash_table_insert(programs->chosen, g_steal_pointer(&key), routed);
    Program *present = find_present(programs, routed->program);
    bool same = false;
    if (present && !compare(programs, routed, present, &same, error))
        return false;
    if (same)
        g_hash_table_add(planner->plan->current, g_strdup(routed->label));
    else if (!present || planner->scope->replaces)
        g_ptr_array_add(programs->due, routed);
    return true;
}

static bool object_to_target(const ObjectPlanner *planner, const Program *original)
{
    g_autofree char *label = program_label(original);
    planner_object(planner, "the target cannot have the %s; move it into the application", label);
    return true;
}

static bool consider(ProgramPlanner *programs, ObjectSource *source, Program *original,
                     GError **error)
{
    ObjectPlanner *planner = programs->planner;
    g_auto(TableName) owner = {0};
    TaskTables tables = task_tables_of(planner->scope->task->config, source->instance);
    char *table = original->kind == OBJECT_VIEW ? original->name.table : original->table;
    if (!task_tables_route(&tables, &(TableName){original->name.schema, table}, &owner, NULL,
                           error))
        return false;
    /* Replication keeps a view current. */
    if (!owner.schema || (original->kind == OBJECT_VIEW &&
                          find_present(programs, &(Program){OBJECT_VIEW, .name = owner})))
        return true;
    if (original->kind != OBJECT_VIEW && !db_can(planner->target.db, HAS_PROGRAMS))
        return object_to_target(planner, original);
    RoutedProgram *routed = NULL;
    if (!program_route(planner, source, original, &owner, &routed, error))
        return false;
    if (original->kind == OBJECT_TRIGGER)
        note_trigger(planner->plan, source, original);
    if (!routed)
        return true;
    g_ptr_array_add(programs->all, routed);
    bool runs = g_strcmp0(original->status, "ENABLED") == 0;
    if (runs)
        note_event(planner->plan, routed);
    return (!runs || event_check_needs(planner, routed, error)) && choose(programs, routed, error);
}

/* A later trigger of the same moment that the target has and keeps; or NULL. */
static const char *find_follower(const ProgramPlanner *programs, const RoutedProgram *trigger)
{
    bool is_later = false;
    FOR_EACH (const RoutedProgram, other, programs->all) {
        if (is_later && other->program->kind == OBJECT_TRIGGER &&
            is_on_same_table(trigger, other) &&
            g_str_equal(trigger->program->moment, other->program->moment) &&
            find_present(programs, other->program))
            return other->program->name.table;
        is_later |= other == trigger;
    }
    return NULL;
}

/* The schema's collation, if the program needs another; or NULL. */
static const char *find_unfit_collation(const ObjectServer *target, const Program *program)
{
    FOR_EACH (const ServerObject, object, target->listed)
        if (!object->name.table && g_str_equal(object->name.schema, program->name.schema) &&
            program_needs_other_collation(program, object->collation, db_server(target->db)))
            return object->collation;
    return NULL;
}

static bool add_creation(const ProgramPlanner *programs, const RoutedProgram *routed,
                         GError **error)
{
    ObjectPlanner *planner = programs->planner;
    const Program *program = routed->program;
    bool met = false;
    if (!program_check_needs(planner, routed, &met, error))
        return false;
    if (!met) {
        g_autofree char *key = key_of(programs, program);
        g_hash_table_remove(planner->target.names, key);
        return true;
    }
    if (routed->converts)
        planner_warn(planner,
                     "the %s converts text to a character set that has another default collation "
                     "on the target; if it compares or sorts the result, add a COLLATE",
                     routed->label);
    bool replaces = find_present(programs, program) != NULL;
    const char *now = find_unfit_collation(&planner->target, program);
    g_autofree char *drop = program_format_drop(program);
    g_autofree char *restore = now ? format_alter_schema(program, now) : NULL;
    planner_add(
        planner,
        (NewObject){program->kind, g_strdup(routed->label),
                    format_creation(program, replaces,
                                    program->table ? find_follower(programs, routed) : NULL, now),
                    .undo = replaces ? g_strdup(restore)
                                     : g_strconcat(drop, now ? "; " : "", restore, NULL)});
    return true;
}

static bool reads_one_of(const ObjectServer *target, const RoutedProgram *view,
                         const GPtrArray *views)
{
    FOR_EACH (const TableName, table, view->tables) {
        g_autofree char *key = server_key(target, "TABLE", table);
        FOR_EACH (const RoutedProgram, other, views) {
            g_autofree char *name = server_key(target, "TABLE", &other->program->name);
            if (other != view && g_str_equal(key, name))
                return true;
        }
    }
    return false;
}

/* By kind, and a view after those that it reads. */
static bool add_creations(const ProgramPlanner *programs, GError **error)
{
    ObjectServer *target = &programs->planner->target;
    if (programs->due->len > 0 && !server_list_names(target, error))
        return false;
    FOR_EACH (const RoutedProgram, routed, programs->due)
        g_hash_table_add(target->names, key_of(programs, routed->program));
    for (unsigned kind = OBJECT_ROUTINE; kind <= OBJECT_TRIGGER; kind *= 2) {
        g_autoptr(GPtrArray) waiting = g_ptr_array_new();
        FOR_EACH (RoutedProgram, routed, programs->due)
            if (routed->program->kind == kind)
                g_ptr_array_add(waiting, routed);
        while (waiting->len > 0) {
            guint next = 0;
            while (kind == OBJECT_VIEW && next + 1 < waiting->len &&
                   reads_one_of(target, waiting->pdata[next], waiting))
                next++;
            if (!add_creation(programs, g_ptr_array_remove_index(waiting, next), error))
                return false;
        }
    }
    return true;
}

static GPtrArray *list_on(const ProgramPlanner *programs, const ObjectServer *server,
                          GError **error)
{
    unsigned kinds = programs->planner->scope->kinds;
    GPtrArray *list = program_list(
        server->db, db_can(server->db, HAS_PROGRAMS) ? kinds : kinds & OBJECT_VIEW, error);
    if (list)
        g_ptr_array_add(programs->lists, list);
    else
        g_prefix_error(error, "%s: ", server->label);
    return list;
}

bool plan_programs(ObjectPlanner *planner, GError **error)
{
    g_autoptr(GPtrArray) lists = POINTERS_FREED_BY(g_ptr_array_unref);
    g_autoptr(GHashTable) present = string_map_new(NULL);
    g_autoptr(GHashTable) chosen = string_map_new(NULL);
    g_autoptr(GHashTable) triggers = string_map_new(NULL);
    g_autoptr(GPtrArray) all = POINTERS_FREED_BY(routed_program_free);
    g_autoptr(GPtrArray) due = g_ptr_array_new();
    ProgramPlanner programs = {planner, lists, present, chosen, triggers, all, due};
    const GPtrArray *there = list_on(&programs, &planner->target, error);
    if (!there)
        return false;
    FOR_EACH (Program, program, there)
        g_hash_table_insert(present, key_of(&programs, program), program);
    FOR_EACH (ObjectSource, source, planner->sources) {
        const GPtrArray *list = list_on(&programs, &source->server, error);
        FOR_EACH (Program, original, list)
            if (!consider(&programs, source, original, error))
                return false;
        if (!list)
            return false;
    }
    return add_creations(&programs, error);
}
