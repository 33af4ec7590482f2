#include "syncer/writers/name_case.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"

bool name_case_refuse(const TableName *one, const TableName *other, GError **error)
{
    g_autofree char *first = table_name_format(one);
    g_autofree char *second = table_name_format(other);
    error_report(error, ERROR_RULE,
                 "%s and %s would be one table on the target, which ignores the case of names "
                 "(lower_case_table_names)",
                 first, second);
    return error_set_hint(error, "set case-sensitive: true in the task file, and route one of "
                                 "them to another name or leave it out");
}

bool name_case_check_listing(const GArray *writers, const Db *target, GError **error)
{
    g_autoptr(GHashTable) seen = string_map_new(NULL);
    for (guint i = 0; db_server(target)->lower_case_table_names && i < writers->len; i++) {
        Writer *writer = &g_array_index(writers, Writer, i);
        if (!writer_names_a_table(writer))
            continue;
        char *id = writers_table_id("", &writer->routed);
        const Writer *other = g_hash_table_lookup(seen, id);
        g_hash_table_replace(seen, id, writer);
        if (other && !table_name_equal(&other->routed, &writer->routed))
            return name_case_refuse(&other->routed, &writer->routed, error);
    }
    return true;
}

/* A record may be of the same table under an earlier or a later name. */
static bool are_two_tables(const Registration *registration, const SchemaTracker *tracker,
                           const TableName *name, const TableName *other, bool *two, GError **error)
{
    g_autoptr(Db) source =
        db_connect(&registration->options->source->from, registration->cancel, error);
    g_autofree char *first = NULL;
    g_autofree char *second = NULL;
    if (!source || !definition_find_text(source, name, &first, error) ||
        !definition_find_text(source, other, &second, error))
        return error_prefix(error, "source: ");
    g_autofree char *one_id = writers_table_id("", name);
    g_autofree char *other_id = writers_table_id("", other);
    bool are_spellings = db_server(source)->lower_case_table_names && g_str_equal(one_id, other_id);
    *two = !are_spellings &&
           ((first && second) || (tracker && schema_tracker_record(tracker, other).text));
    return true;
}

bool name_case_check(const Registration *registration, const SchemaTracker *tracker,
                     const TableName *name, const TableName *routed, GError **error)
{
    const Checkpoint *checkpoint = registration->checkpoint;
    if (!db_server(checkpoint->db)->lower_case_table_names || !routed->table)
        return true;
    g_autoptr(GPtrArray) writers = writers_read(checkpoint->db, routed, error);
    FOR_EACH (const Writer, other, writers) {
        if (!writer_names_a_table(other) || !writer_is_of_task(other, checkpoint->meta) ||
            table_name_equal(&other->routed, routed))
            continue;
        bool two = !g_str_equal(other->source_id, registration->options->source->source_id);
        if (!two && !are_two_tables(registration, tracker, name, &other->source, &two, error))
            return false;
        if (two)
            return name_case_refuse(&other->routed, routed, error);
    }
    return writers != NULL;
}
