#include "target/ddl/own_types.h"

#include "lib/db/abilities.h"
#include "lib/db/quote.h"
#include "lib/fit/column_span.h"
#include "lib/sql/definition/column_type.h"
#include "lib/sql/definition/retype.h"
#include "lib/sql/dialect/dialect.h"
#include "target/ddl/own_column.h"

enum {
    FIRST_WITH_0900_COLLATIONS = 80000,
};

typedef struct {
    const Statement *statement;
    const SqlContext *context;
    const TypeFacts *facts;
    const TableDef *before; /* the source's, as is the next */
    const TableDef *after;
    const TableDef *target;
    ColumnDef *own_default; /* the table's encoding afterwards, if it is the target's own */
    bool converts;
    bool expands; /* CONVERT TO cannot run as it is */
} TypeJudge;

static const ColumnDef *find_column(const TableDef *def, const char *name)
{
    int index = name ? table_def_find_column(def, name) : -1;
    return index < 0 ? NULL : table_def_column(def, (unsigned)index);
}

/* A table's default character set and collation, as a column that borrows them. */
static ColumnDef default_of(const TableDef *def)
{
    return (ColumnDef){
        .type = COLUMN_VARCHAR, .charset = def->charset, .collation = def->collation};
}

/* A server leaves out a default collation, and a statement's session may have another default. */
static void name_collation(char **collation, const char *charset)
{
    if (!*collation && g_strcmp0(charset, "utf8mb4") == 0)
        *collation = g_strdup("utf8mb4_general_ci");
}

/* Whether target is what the dialect makes of a type that the target lacks. */
static bool is_stand_in(const ColumnDef *source, const ColumnDef *target, bool mariadb)
{
    if (mariadb)
        return source->type == COLUMN_JSON && target->type == COLUMN_TEXT &&
               target->text_size == LARGEST_TEXT_SIZE;
    return source->type >= COLUMN_UUID && target->type < COLUMN_TEXT && fit_is_string(target) &&
           !fit_is_binary(target);
}

static bool has_same_encoding(const ColumnDef *a, const ColumnDef *b)
{
    return g_strcmp0(a->charset, b->charset) == 0 && g_strcmp0(a->collation, b->collation) == 0;
}

/* Whether the source's column, whose collation is not tracked, may have had target's: by row
 * metadata, or from the default that its schema had when the table was made. In doubt the source is
 * followed, as keys that it tells apart could else collide. */
static bool may_have_had(const TypeJudge *judge, const ColumnDef *old, const ColumnDef *new,
                         const char *collation)
{
    if (!judge->before->charset || !collation)
        return true;
    if (judge->context->server_version < FIRST_WITH_0900_COLLATIONS && strstr(collation, "_0900_"))
        return false;
    const char *text = judge->facts->schema_text;
    const char *found = text ? strstr(text, collation) : NULL;
    if (found && found[strlen(collation)] != '_')
        return true;
    if (statement_kind(judge->statement) == STATEMENT_CREATE_TABLE)
        return !span_has_same_collation(old, new);
    /* The table's default stays with each column that the statement gives no other. */
    return !has_same_encoding(old, new) || g_strcmp0(collation, judge->target->collation) == 0;
}

/* The source's column goes from source to new. */
static bool has_own_encoding(const TypeJudge *judge, const ColumnDef *source, const ColumnDef *new,
                             const ColumnDef *target)
{
    if (!source->charset || !target->charset)
        return false;
    const char *named = source->collation;
    if (!named && g_str_equal(source->charset, "utf8mb4"))
        named = judge->context->utf8mb4_is_0900 ? "utf8mb4_0900_ai_ci" : "utf8mb4_general_ci";
    /* The dialect may change the character set too, and treats all defaults alike. */
    g_autofree char *general = g_strconcat(source->charset, "_general_ci", NULL);
    g_autofree char *nearest = dialect_collation(named ? named : general, judge->facts->server);
    if (g_strcmp0(nearest, target->collation) == 0)
        return false;
    if (!g_str_equal(source->charset, target->charset))
        return true;
    if (span_has_same_collation(&(ColumnDef){.collation = named ? nearest : NULL}, target))
        return false;
    return source->collation || !may_have_had(judge, source, new, target->collation);
}

/* The same where the source's earlier encoding may be only assumed. The target's then counts as its
 * own if the statement would take something from it. */
static bool keeps_encoding(const TypeJudge *judge, const ColumnDef *old, const ColumnDef *new,
                           const ColumnDef *target)
{
    if (old->assumed == ASSUMED_NOTHING || g_strcmp0(old->charset, target->charset) != 0)
        return has_own_encoding(judge, old, new, target);
    return own_column_narrows_encoding(target, new) && has_own_encoding(judge, new, new, target);
}

/* An encoding that may be nobody's choice must not confuse keys that the source tells apart. */
static void join_encoding(ColumnDef *column, const ColumnDef *old, const ColumnDef *target)
{
    bool stays_apart = old->assumed != ASSUMED_NOTHING && own_column_compares_bytes(column);
    own_column_join_encoding(column, old, target);
    if (stays_apart && !own_column_compares_bytes(column) && !fit_is_binary(column)) {
        g_free(column->collation);
        column->collation = g_strconcat(column->charset, "_bin", NULL);
    }
}

/* One column on both servers. old and target are NULL if either table lacks it. */
typedef struct {
    const ColumnDef *old;
    const ColumnDef *new;
    const ColumnDef *target;
    ColumnOrigin origin; /* without old_name */
    bool own_type;
    bool own_encoding;
    bool in_doubt; /* the statement redefines it, and old is assumed */
} ColumnPair;

static ColumnPair pair_up(const TypeJudge *judge, const ColumnDef *new)
{
    ColumnPair pair = {.new = new, .origin = retype_find_origin(judge->statement, new->name)};
    g_autofree char *name = g_steal_pointer(&pair.origin.old_name);
    const ColumnDef *old = find_column(judge->before, name);
    const ColumnDef *target = find_column(judge->target, name);
    if (!old || !target)
        return pair;
    pair.old = old;
    pair.target = target;
    bool mariadb = server_is_mariadb(judge->facts->server);
    if (is_stand_in(old->assumed == ASSUMED_NOTHING ? old : new, target, mariadb))
        return pair;
    pair.own_type = own_column_has_type(old, target) ||
                    (old->assumed == ASSUMED_TYPE && own_column_has_type(new, target));
    pair.own_encoding = keeps_encoding(judge, old, new, target) ||
                        (pair.own_type && !old->charset && target->charset);
    pair.in_doubt = old->assumed != ASSUMED_NOTHING && (pair.origin.defined || judge->converts);
    return pair;
}

/* The column as the target must have it, or NULL if the statement gives it that by itself. */
static ColumnDef *choose(const TypeJudge *judge, const ColumnPair *pair)
{
    const ColumnDef *new = pair->new;
    bool converted = judge->expands && fit_is_text(new);
    bool is_long = pair->own_type && pair->target->type == COLUMN_TEXT && new->type != COLUMN_TEXT;
    bool needs_clause = pair->origin.defined || (pair->origin.gets_default && is_long);
    if (!needs_clause && !converted)
        return NULL;
    ColumnDef inherited = default_of(judge->after);
    bool inherits_own =
        judge->own_default && fit_is_text(new) && has_same_encoding(new, &inherited);
    if (!pair->own_type && !pair->own_encoding && !converted && !(inherits_own && pair->target))
        return NULL;
    g_autoptr(ColumnDef) column = column_def_copy(new);
    if (!pair->target) {
        if (inherits_own)
            own_column_join_encoding(column, new, judge->own_default);
        return pair->origin.defined ? g_steal_pointer(&column) : NULL;
    }
    if (pair->own_encoding)
        join_encoding(column, pair->old, pair->target);
    own_column_join_type(column, pair->old, new, pair->target, pair->own_type);
    bool stays =
        own_column_same_type(column, pair->target) && has_same_encoding(column, pair->target);
    bool is_followed = !column_type_is_string(column->type) && own_column_same_type(column, new);
    return (stays && !needs_clause) || is_followed ? NULL : g_steal_pointer(&column);
}

/* Takes text. *list may be NULL. */
static void add_text(GPtrArray **list, char *text)
{
    *list = *list ? *list : strings_new();
    g_ptr_array_add(*list, text);
}

/* Says what came of a column in doubt, unless the source's change merely widened it. chosen is from
 * choose. */
static void note_doubt(const ColumnPair *pair, const ColumnDef *chosen, OwnTypes *kept)
{
    const ColumnDef *target = pair->target;
    bool is_own = pair->own_type || pair->own_encoding;
    const ColumnDef *result = chosen                            ? chosen
                              : is_own && !pair->origin.defined ? target
                                                                : pair->new;
    bool recollates = g_strcmp0(result->charset, target->charset) == 0 &&
                      !span_has_same_collation(result, target);
    if (!is_own && !recollates)
        return;
    g_autofree char *was = column_def_format_exact_type(target);
    g_autofree char *is = column_def_format_exact_type(result);
    g_autofree char *wanted = column_def_format_exact_type(pair->new);
    add_text(&kept->doubts,
             sql_format("the source's column %n is now %s, and its earlier type is not known. "
                        "The target's was %s, which you may have chosen, and is now %s",
                        pair->new->name, wanted, was, is));
}

static bool retype(TypeJudge *judge, OwnTypes *kept, GError **error)
{
    g_autoptr(GArray) pairs = ARRAY_OF(ColumnPair);
    judge->expands = judge->converts && judge->own_default;
    FOR_EACH (const ColumnDef, new, judge->after->columns) {
        ColumnPair pair = pair_up(judge, new);
        g_array_append_val(pairs, pair);
        judge->expands |= judge->converts && pair.own_encoding;
        if (pair.own_type && own_column_may_drift(pair.old, new, pair.target))
            add_text(&kept->drifting, g_strdup(new->name));
    }
    g_autoptr(GPtrArray) columns = POINTERS_FREED_BY(column_def_free);
    FOR_EACH_ELEMENT (const ColumnPair, pair, pairs) {
        ColumnDef *column = choose(judge, pair);
        if (pair->in_doubt)
            note_doubt(pair, column, kept);
        if (column)
            g_ptr_array_add(columns, column);
    }
    bool sets_default = judge->expands || statement_kind(judge->statement) != STATEMENT_ALTER_TABLE;
    for (unsigned i = 0; i < statement_part_count(judge->statement); i++)
        sets_default |= statement_part_sets(judge->statement, i, CLAUSE_CHARSET) ||
                        statement_part_sets(judge->statement, i, CLAUSE_COLLATION);
    ColumnDef encoding = judge->own_default ? *judge->own_default
                         : judge->expands   ? default_of(judge->after)
                                            : (ColumnDef){0};
    if (sets_default && judge->own_default && judge->own_default->assumed != ASSUMED_NOTHING)
        add_text(&kept->doubts, g_strdup_printf("the table's default character set is %s on the "
                                                "target, as you may have chosen that",
                                                encoding.charset));
    if (columns->len == 0 && !(sets_default && encoding.charset))
        return true;
    const DbServer *server = judge->facts->server;
    Retyping retyping = {columns,
                         encoding.charset,
                         encoding.collation,
                         judge->facts->target_text,
                         server_is_mariadb(server),
                         server_is_mariadb(server) || server_can(server, READS_LATER_DDL)};
    kept->sql = retype_statement(judge->statement, &retyping, error);
    return kept->sql != NULL;
}

static TableDef *follow(const TableDef *before, const Statement *statement)
{
    if (statement_kind(statement) == STATEMENT_CREATE_TABLE)
        return table_def_create(statement, NULL, NULL);
    return before ? table_def_alter(before, statement, NULL) : NULL;
}

bool own_types_keep(const Statement *statement, const SqlContext *context, const TypeFacts *facts,
                    OwnTypes *kept, GError **error)
{
    g_autoptr(TableDef) target =
        table_def_parse(facts->target_text, server_is_mariadb(facts->server), NULL);
    if (!target || statement_is_of_sequence(statement))
        return true;
    g_autoptr(TableDef) after = follow(facts->source, statement);
    g_autoptr(TableDef) assumed = table_def_copy(target);
    table_def_assume(assumed);
    const TableDef *before = after && facts->source ? facts->source : assumed;
    if (!after && !(after = follow(assumed, statement)))
        return true;
    name_collation(&target->collation, target->charset);
    FOR_EACH (ColumnDef, column, target->columns)
        name_collation(&column->collation, column->charset);
    TypeJudge judge = {
        statement, context, facts, before, after, target, .converts = retype_converts(statement)};
    ColumnDef old = default_of(judge.before), new = default_of(after), own = default_of(target);
    FOR_EACH (const ColumnDef, column, judge.before->columns)
        old.assumed = MAX(old.assumed, column->assumed);
    g_autoptr(ColumnDef) own_default =
        keeps_encoding(&judge, &old, &new, &own) ? column_def_copy(&new) : NULL;
    if (own_default) {
        own_default->assumed = old.assumed;
        join_encoding(own_default, &old, &own);
    }
    judge.own_default = own_default;
    return retype(&judge, kept, error);
}

void own_types_clear(OwnTypes *kept)
{
    if (kept->sql)
        g_string_free(kept->sql, true);
    g_clear_pointer(&kept->drifting, g_ptr_array_unref);
    g_clear_pointer(&kept->doubts, g_ptr_array_unref);
}

void own_types_hide(TableDef *target, const TableDef *source)
{
    FOR_EACH (ColumnDef, column, target->columns) {
        const ColumnDef *model = find_column(source, column->name);
        if (!model || is_stand_in(model, column, true) || is_stand_in(model, column, false))
            continue;
        if (own_column_has_type(model, column))
            own_column_take_type(column, model);
        if (g_strcmp0(model->charset, column->charset) == 0 ||
            (!model->charset && column_type_is_string(column->type)))
            continue;
        g_free(column->charset);
        g_free(column->collation);
        column->charset = g_strdup(model->charset);
        column->collation = g_strdup(model->collation);
    }
}
