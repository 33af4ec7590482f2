#include "target/ddl/step_text.h"

#include "lib/catalog/definition.h"
#include "lib/sql/dialect/alter_split.h"
#include "lib/sql/dialect/dialect.h"
#include "target/ddl/step_types.h"

/* An operator's SQL, and Sluice's own, is read as MySQL 8.4 would read it. */
static const SqlContext PLAIN = {.server_version = 80400};

static const SqlContext *context_of(const DdlStep *step, SqlContext *room)
{
    *room = PLAIN;
    room->default_schema = step->schema;
    return step->query ? &step->query->context : room;
}

/* Whoever writes a comment that only TiDB runs has written the statement for TiDB. */
static bool is_in_mysqls_words(const DdlStep *step)
{
    return step->query || (step->tables->len > 0 && !strstr(step->sql->str, "/*T!"));
}

static bool read_definition(void *db, const TableName *name, char **text, GError **error)
{
    return definition_find_text(db, name, text, error);
}

/* Sets *def to dialect_translate_on's original, or leaves it NULL if that cannot be told. */
static bool define_original(const DdlStep *step, const SqlContext *context, Db *target,
                            TableDef **def, GError **error)
{
    g_autoptr(Statement) statement =
        statement_parse(slice_of(step->sql->str, step->sql->len), context, NULL);
    if (statement && step->kind == STATEMENT_CREATE_TABLE)
        *def = table_def_create(statement, step->charset, NULL);
    if (!statement || step->kind != STATEMENT_ALTER_TABLE)
        return true;
    if (step->source && (*def = table_def_alter(step->source, statement, NULL)))
        return true;
    /* The columns that a statement defines take nothing from their table but its default. */
    const char *charset = step->source ? step->source->charset : step->charset;
    g_autofree char *text = NULL;
    if (charset && !definition_find_text(target, step->tables->pdata[0], &text, error))
        return false;
    g_autoptr(TableDef) before = text ? table_def_parse(text, false, NULL) : NULL;
    if (!before)
        return true;
    g_free(before->charset);
    before->charset = g_strdup(charset);
    g_clear_pointer(&before->collation, g_free);
    *def = table_def_alter(before, statement, NULL);
    return true;
}

GString *ddl_step_spell(const DdlStep *step, Db *target, GPtrArray *notes, GError **error)
{
    bool converts = !db_can(target, CONVERTS_TEXT);
    g_autoptr(GString) typed = ddl_step_keep_types(step, target, notes, error);
    if (!typed || !(step->query || (converts && is_in_mysqls_words(step))))
        return g_steal_pointer(&typed);
    SqlContext room;
    const SqlContext *context = context_of(step, &room);
    g_autoptr(TableDef) original = NULL;
    if (converts && !define_original(step, context, target, &original, error))
        return NULL;
    return dialect_translate_on(slice_of(typed->str, typed->len), context, db_server(target),
                                &(DefinitionReader){read_definition, target}, original, notes,
                                error);
}

/* A statement with a NUL byte in it is left whole, for the target to take or refuse. */
bool ddl_step_needs_split(const DdlStep *step, const GString *sql, const DbServer *target)
{
    return !server_can(target, COMBINES_ALTER_CLAUSES) && ddl_step_alters(step) &&
           is_in_mysqls_words(step) && strlen(sql->str) == sql->len;
}

GPtrArray *ddl_step_split(const DdlStep *step, const char *sql, Db *target, GPtrArray *notes,
                          GError **error)
{
    SqlContext room;
    g_autofree char *definition = NULL;
    return definition_find_text(target, step->tables->pdata[0], &definition, error)
               ? alter_split(sql, context_of(step, &room), definition, notes, error)
               : NULL;
}
