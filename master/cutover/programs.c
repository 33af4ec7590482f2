/* Whether a trigger, routine or event that was created on the target is still the source's. */
#include "lib/catalog/programs.h"
#include "lib/sql/definition/canonical.h"
#include "master/cutover/inspection.h"

static bool report_unseen(const Inspection *inspection, Db *db, const char *source_id,
                          GError **error)
{
    g_autoptr(Grants) grants = grants_read(db, error);
    if (!grants)
        return false;
    g_autofree char *grant = programs_format_grant(db, grants);
    inspection_report_unseen(inspection, source_id, "the bodies of routines that both sides have",
                             grant);
    return true;
}

static char *rename_in(const char *text, GHashTable *renames)
{
    g_autoptr(TokenList) list = token_list_new(slice_of_string(text), &(SqlContext){0});
    return token_list_complete(list, NULL) ? canonical_rename(cursor_of(list), renames)
                                           : g_strdup(text);
}

/* Sets *found if the target has it as a switch would create it, routed and respelt. */
static bool find_in_plan(const Inspection *inspection, const char *kind, const char *name,
                         bool *found, GError **error)
{
    const Cutover *cutover = inspection->cutover;
    ObjectScope scope = {cutover->task, OBJECT_ROUTINE | OBJECT_EVENT | OBJECT_TRIGGER,
                         .cancel = cutover->cancel};
    if (!*inspection->programs && !(*inspection->programs = object_plan_new(&scope, error)))
        return false;
    g_autofree char *label = g_strconcat(kind, " ", name, NULL);
    *found = g_hash_table_contains((*inspection->programs)->current, label);
    return true;
}

bool inspect_program(const Inspection *inspection, const CutoverSource *source, const char *kind,
                     const TableName *name, const char *table, const TableName *routed,
                     GError **error)
{
    g_autofree char *wanted = NULL, *actual = NULL;
    TableName there = {routed->schema, name->table};
    if (!programs_read_definition(source->db, kind, name, &wanted, error) ||
        !programs_read_definition(inspection->target, kind, &there, &actual, error) ||
        (!wanted && !report_unseen(inspection, source->db, source->instance->source_id, error)) ||
        (!actual && !report_unseen(inspection, inspection->target, NULL, error)))
        return false;
    if (!wanted || !actual)
        return true;
    /* Whoever created it may have put in the target's names. */
    g_autoptr(GHashTable) renames = string_map_new(NULL);
    g_hash_table_insert(renames, name_fold(name->schema), routed->schema);
    if (table)
        g_hash_table_insert(renames, name_fold(table), routed->table);
    g_autofree char *first = rename_in(wanted, renames), *second = rename_in(actual, renames);
    if (canonical_equal(first, second))
        return true;
    g_autofree char *label = table_name_format(&there);
    bool is_as_planned = false;
    if (!find_in_plan(inspection, kind, label, &is_as_planned, error) || is_as_planned)
        return is_as_planned;
    g_autofree char *upper = g_ascii_strup(kind, -1);
    g_autofree char *hint = g_strdup_printf(
        "run on the target, and create it again after stop-task:\nDROP %s %s", upper, label);
    inspection_object(inspection, OBSTACLE_PROGRAM, hint,
                      "the %s %s differs from that of source %s", kind, label,
                      source->instance->source_id);
    return true;
}
