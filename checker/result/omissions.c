#include "checker/result/omissions.h"

#include <inttypes.h>

#include "lib/rpc/json.h"

enum {
    MAX_NAMED = 3
};

/* A text is the count, its noun and the rest. Only kinds that block a cutover have a hint. */
static const struct {
    const char *name;
    const char *one;
    const char *many;
    const char *rest;
    const char *hint;
} KINDS[OMISSION_KIND_COUNT] = {
    [OMISSION_UNREADABLE] =
        {"unreadable", "table is", "tables are",
         "not checked, as a source's account may not read what feeds the target",
         "grant SELECT on the source, or exclude the table in check-data.only"},
    [OMISSION_ENGINE] = {"engine", "source table is", "source tables are",
                         "not checked, as the engine keeps no rows of its own",
                         "see to those rows yourself, and exclude the table in check-data.only"},
    [OMISSION_ABSENT] = {"absent", "table is", "tables are",
                         "skipped, as one side has no such table",
                         "check without skip-non-existing-table"},
    [OMISSION_DEFINITIONS] = {"definitions", "table has", "tables have",
                              "unread rows: only definitions were compared",
                              "check without check-struct-only"},
    [OMISSION_QUICK] = {"quick", "table had", "tables had",
                        "a quick check: only row counts were compared", "check without --quick"},
    [OMISSION_FILTERED] = {"filtered", "row that differs is", "rows that differ are",
                           "excused by the task's filters", NULL},
    [OMISSION_UNRECORDED] = {"unrecorded", "excused row has", "excused rows have",
                             "no record of a dropped event, so damage would look the same",
                             "copy those tables again with resync-table --rebuild --delete-kept, "
                             "or make sure yourself that the filters account for the rows"},
    [OMISSION_RESUMED] = {"resumed", "row was", "rows were",
                          "read before the check was cut short, and --restart reads all again",
                          NULL},
    [OMISSION_ONLY] = {"only", "source table is", "source tables are",
                       "left out by the list of tables to check", NULL},
    [OMISSION_RANGE] = {"range", "table is", "tables are", "checked only within a range", NULL},
    [OMISSION_IGNORED_COLUMNS] = {"ignored-columns", "column is", "columns are",
                                  "left out by ignore-columns", NULL},
    [OMISSION_TARGET_COLUMNS] = {"target-columns", "column of the target is",
                                 "columns of the target are",
                                 "not compared where the source has no such column", NULL},
    [OMISSION_TARGET_TABLES] = {"target-tables", "table of the target is",
                                "tables of the target are", "on no source, and not checked", NULL},
    [OMISSION_ONLINE_DDL_UNASKED] =
        {"online-ddl", "source table is", "source tables are",
         "left out by name, as part of an online schema change",
         "let the tool finish and drop what it leaves, or put those tables in ignore-tables; for "
         "tables that only have such names, set online-ddl: false"},
    [OMISSION_ONLINE_DDL] = {"online-ddl", "source table is", "source tables are",
                             "left out as part of an online schema change", NULL},
    [OMISSION_SEQUENCES] = {"sequences", "sequence is", "sequences are",
                            "compared only once the writes have stopped", NULL},
};

void omissions_add_table(Omissions *omissions, OmissionKind kind, const TableName *name)
{
    if (++omissions->counts[kind] > MAX_NAMED + 1)
        return;
    g_autofree char *earlier = omissions->names[kind];
    g_autofree char *text =
        omissions->counts[kind] <= MAX_NAMED ? table_name_format(name) : g_strdup("...");
    omissions->names[kind] = earlier ? g_strconcat(earlier, ", ", text, NULL) : g_strdup(text);
}

void omissions_clear(Omissions *omissions)
{
    for (size_t kind = 0; kind < OMISSION_KIND_COUNT; kind++)
        g_clear_pointer(&omissions->names[kind], g_free);
}

bool omissions_block_cutover(const Omissions *omissions)
{
    for (size_t kind = 0; kind < OMISSION_KIND_COUNT; kind++)
        if (omissions->counts[kind] > 0 && KINDS[kind].hint)
            return true;
    return false;
}

json_t *omissions_to_json(const Omissions *omissions)
{
    json_t *list = json_array();
    for (size_t kind = 0; kind < OMISSION_KIND_COUNT; kind++) {
        uint64_t count = omissions->counts[kind];
        if (count == 0)
            continue;
        g_autoptr(GString) text = g_string_new(NULL);
        g_string_printf(text, "%" PRIu64 " %s %s", count,
                        count == 1 ? KINDS[kind].one : KINDS[kind].many, KINDS[kind].rest);
        if (omissions->names[kind])
            g_string_append_printf(text, " (%s)", omissions->names[kind]);
        json_array_append_new(list, json_pack("{s:s, s:I, s:o, s:b, s:s*}", "kind",
                                              KINDS[kind].name, "count", (json_int_t)count, "text",
                                              json_text(text->str), "blocksCutover",
                                              KINDS[kind].hint != NULL, "hint", KINDS[kind].hint));
    }
    return list;
}
