/* MySQL reads the names in DROP, CHANGE, RENAME and ALTER as they were before the statement, and
 * those in AFTER and in a new key as they are after it. So all renames run between the two. */
#include "lib/sql/dialect/alter_split.h"

#include "lib/db/quote.h"
#include "lib/sql/definition/table_def.h"
#include "lib/sql/statement/clause.h"

#define SPARE_PREFIX "sluice_spare_"

/* The order of the pieces. Within a stage it is that of the clauses. */
typedef enum {
    STAGE_DROP_CONSTRAINT,
    STAGE_DROP_INDEX,
    STAGE_DROP_COLUMN,
    STAGE_BEFORE_RENAMES,
    STAGE_RENAME_ASIDE, /* to a spare name, as another rename has yet to free the new one */
    STAGE_RENAME,
    STAGE_RENAME_BACK,
    STAGE_COLUMN,
    STAGE_AFTER_COLUMNS,
    STAGE_ADD_INDEX,
    STAGE_ADD_CONSTRAINT,
    STAGE_OPTIONS,
    STAGE_PARTITIONS,
    STAGE_RENAME_TABLE,
    STAGE_COUNT,
} Stage;

typedef struct {
    Clause clause;
    char *text;
    char *name;     /* NULL if it has none */
    char *new_name; /* NULL unless it renames a column or an index */
} SplitClause;

typedef struct {
    TableDef *def;   /* NULL if unknown */
    GArray *clauses; /* SplitClause */
    GPtrArray *stages[STAGE_COUNT];
    GString *defaults; /* the table's character set and collation, which must be set together */
    GPtrArray *notes;
    unsigned spares;
} AlterSplitter;

static void split_clause_clear(SplitClause *clause)
{
    g_free(clause->text);
    g_free(clause->name);
    g_free(clause->new_name);
}

static void splitter_clear(AlterSplitter *splitter)
{
    g_clear_pointer(&splitter->def, table_def_free);
    g_array_unref(splitter->clauses);
    g_string_free(splitter->defaults, true);
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        g_ptr_array_unref(splitter->stages[stage]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AlterSplitter, splitter_clear)

/* Without comments, which could swallow what is put after them. */
static char *text_of(const char *prefix, Cursor tokens)
{
    GString *text = g_string_new(prefix);
    for (const uint8_t *end = NULL; !cursor_done(&tokens);) {
        Slice token = cursor_next(&tokens).text;
        g_string_append(text, end && end != token.data ? " " : "");
        g_string_append_len(text, (const char *)token.data, (gssize)token.size);
        end = token.data + token.size;
    }
    return g_string_free(text, false);
}

/* Takes text. */
static void add_piece(AlterSplitter *splitter, Stage stage, char *text)
{
    g_ptr_array_add(splitter->stages[stage], text);
}

static void add_clause(AlterSplitter *splitter, Clause clause, char *text)
{
    const Lexer *lexer = &clause.rest.list->lexer;
    SplitClause added = {clause, text, lexer_name(lexer, clause.name, NULL),
                         lexer_name(lexer, clause.new_name, NULL)};
    if (!added.name || g_strcmp0(added.name, added.new_name) == 0)
        g_clear_pointer(&added.new_name, g_free);
    g_array_append_val(splitter->clauses, added);
}

static void read_clauses(AlterSplitter *splitter, Cursor all)
{
    Cursor clauses = cursor_until(&all, "PARTITION BY|REMOVE PARTITIONING");
    for (Cursor item, list; cursor_item(&clauses, &item);) {
        Cursor rest = item;
        if (cursor_accept(&rest, "ADD COLUMN|ADD") && cursor_group(&rest, &list)) {
            for (Cursor element; cursor_item(&list, &element);)
                add_clause(splitter, clause_read_element(element), text_of("ADD ", element));
        } else if (clause_read(item).detail == DETAIL_NAME_LIST) {
            item.end = clauses.at = clauses.end;
            add_piece(splitter, STAGE_PARTITIONS, text_of("", item));
        } else if (!cursor_done(&item) &&
                   !cursor_sees(&item, "ALGORITHM|LOCK|FORCE|WITH VALIDATION|WITHOUT VALIDATION")) {
            add_clause(splitter, clause_read(item), text_of("", item));
        }
    }
    if (!cursor_done(&all))
        add_piece(splitter, STAGE_PARTITIONS, text_of("", all));
}

static bool has_clause(const AlterSplitter *splitter, ClauseKind kind, const char *name)
{
    FOR_EACH_ELEMENT (const SplitClause, each, splitter->clauses)
        if (each->clause.kind == kind && (!name || (each->name && name_equal(each->name, name))))
            return true;
    return false;
}

static char *spare_name(AlterSplitter *splitter)
{
    return g_strdup_printf(SPARE_PREFIX "%u", ++splitter->spares);
}

static void add_rename(AlterSplitter *splitter, const SplitClause *rename)
{
    bool of_index = rename->clause.kind == CLAUSE_RENAME_INDEX, is_taken = false;
    const char *format = of_index ? "RENAME INDEX %n TO %n" : "RENAME COLUMN %n TO %n";
    FOR_EACH_ELEMENT (const SplitClause, other, splitter->clauses)
        is_taken |= other != rename && other->new_name &&
                    (other->clause.kind == CLAUSE_RENAME_INDEX) == of_index &&
                    name_equal(other->name, rename->new_name);
    if (!is_taken) {
        add_piece(splitter, STAGE_RENAME, sql_format(format, rename->name, rename->new_name));
        return;
    }
    g_autofree char *spare = spare_name(splitter);
    add_piece(splitter, STAGE_RENAME_ASIDE, sql_format(format, rename->name, spare));
    add_piece(splitter, STAGE_RENAME_BACK, sql_format(format, spare, rename->new_name));
}

/* An index that the target never got, as a FULLTEXT one, cannot be dropped or changed there. */
static bool lacks_index(const AlterSplitter *splitter, const char *name)
{
    if (!splitter->def || !name || table_def_find_key(splitter->def, name))
        return false;
    g_ptr_array_add(splitter->notes,
                    sql_format("the target has no index %n, so that part is left out", name));
    return true;
}

static bool is_old_column(const AlterSplitter *splitter, const char *name)
{
    return splitter->def && name && table_def_find_column(splitter->def, name) >= 0 &&
           !has_clause(splitter, CLAUSE_DROP_COLUMN, name);
}

static Stage stage_of(const AlterSplitter *splitter, const SplitClause *each)
{
    switch (each->clause.kind) {
    case CLAUSE_DROP_FOREIGN_KEY:
        return STAGE_DROP_CONSTRAINT;
    case CLAUSE_CONSTRAINT:
        return g_str_has_prefix(each->clause.words, "DROP") ? STAGE_DROP_CONSTRAINT
                                                            : STAGE_ADD_CONSTRAINT;
    case CLAUSE_DROP_INDEX:
    case CLAUSE_DROP_PRIMARY_KEY:
        return STAGE_DROP_INDEX;
    case CLAUSE_DROP_COLUMN:
        return STAGE_DROP_COLUMN;
    case CLAUSE_COLUMN_DEFAULT:
        return is_old_column(splitter, each->name) ? STAGE_BEFORE_RENAMES : STAGE_AFTER_COLUMNS;
    case CLAUSE_ADD_COLUMN:
    case CLAUSE_MODIFY_COLUMN:
        return STAGE_COLUMN;
    case CLAUSE_CHARSET: /* CONVERT TO, which reaches the new columns too */
        return STAGE_AFTER_COLUMNS;
    case CLAUSE_ADD_INDEX:
    case CLAUSE_ADD_PRIMARY_KEY:
        return STAGE_ADD_INDEX;
    case CLAUSE_ADD_FOREIGN_KEY:
        return STAGE_ADD_CONSTRAINT;
    case CLAUSE_RENAME_TABLE:
        return STAGE_RENAME_TABLE;
    default:
        return g_strcmp0(each->clause.words, "ALTER INDEX") == 0 ? STAGE_BEFORE_RENAMES
                                                                 : STAGE_OPTIONS;
    }
}

static void place_clause(AlterSplitter *splitter, const SplitClause *each)
{
    ClauseKind kind = each->clause.kind;
    bool names_index = kind == CLAUSE_DROP_INDEX || kind == CLAUSE_RENAME_INDEX ||
                       g_strcmp0(each->clause.words, "ALTER INDEX") == 0;
    if (names_index && lacks_index(splitter, each->name))
        return;
    if (each->new_name && splitter->clauses->len > 1) {
        add_rename(splitter, each);
        g_autofree char *words = sql_format("MODIFY COLUMN %n ", each->new_name);
        if (kind == CLAUSE_MODIFY_COLUMN)
            add_piece(splitter, STAGE_COLUMN, text_of(words, each->clause.rest));
    } else if (!each->clause.words && (kind == CLAUSE_CHARSET || kind == CLAUSE_COLLATION)) {
        sql_append(splitter->defaults, "%s%s", splitter->defaults->len ? " " : "", each->text);
    } else {
        /* A generated column goes before the columns that it reads. */
        int index = kind == CLAUSE_DROP_COLUMN && splitter->def && each->name
                        ? table_def_find_column(splitter->def, each->name)
                        : -1;
        bool leads = index >= 0 && table_def_column(splitter->def, (unsigned)index)->generated;
        g_ptr_array_insert(splitter->stages[stage_of(splitter, each)], leads ? 0 : -1,
                           g_strdup(each->text));
    }
}

static const char *name_afterwards(const AlterSplitter *splitter, const char *column)
{
    FOR_EACH_ELEMENT (const SplitClause, each, splitter->clauses)
        if (each->new_name && each->clause.kind != CLAUSE_RENAME_INDEX &&
            name_equal(each->name, column))
            return each->new_name;
    return column;
}

static const char *column_of(const AlterSplitter *splitter, const KeyPart *part)
{
    return table_def_column(splitter->def, (unsigned)part->column)->name;
}

/* MySQL keeps a column in its keys if the statement drops it and adds another of that name. */
static bool regains_column(const AlterSplitter *splitter, const KeyDef *key)
{
    FOR_EACH_ELEMENT (const KeyPart, part, key->parts)
        if (part->column >= 0 &&
            has_clause(splitter, CLAUSE_DROP_COLUMN, column_of(splitter, part)) &&
            has_clause(splitter, CLAUSE_ADD_COLUMN, column_of(splitter, part)))
            return true;
    return false;
}

/* The key's parts that stay, as SQL; NULL if no column of it is dropped, or it has an expression.
 * With afterwards, they are those of the table as the statement leaves it. */
static char *remaining_parts(const AlterSplitter *splitter, const KeyDef *key, bool afterwards)
{
    g_autoptr(GString) parts = g_string_new(NULL);
    bool loses = false;
    FOR_EACH_ELEMENT (const KeyPart, part, key->parts) {
        if (part->column < 0)
            return NULL;
        const char *name = column_of(splitter, part);
        bool dropped = has_clause(splitter, CLAUSE_DROP_COLUMN, name);
        loses |= dropped;
        if (!dropped || (afterwards && has_clause(splitter, CLAUSE_ADD_COLUMN, name)))
            sql_append(parts, part->prefix ? "%s%n(%u)" : "%s%n", parts->len ? "," : "",
                       afterwards ? name_afterwards(splitter, name) : name, (uint64_t)part->prefix);
    }
    return loses ? g_strdup(parts->str) : NULL;
}

/* MySQL takes a dropped column out of its keys, and TiDB refuses to. The shorter index is built
 * first, as a foreign key may need it. */
static void shorten_key(AlterSplitter *splitter, const KeyDef *key)
{
    bool goes = key->primary
                    ? has_clause(splitter, CLAUSE_DROP_PRIMARY_KEY, NULL)
                    : has_clause(splitter, CLAUSE_DROP_INDEX, key->name) ||
                          (key->unique && has_clause(splitter, CLAUSE_CONSTRAINT, key->name));
    bool regains = regains_column(splitter, key);
    g_autofree char *parts = goes || key->implicit ? NULL : remaining_parts(splitter, key, regains);
    if (!parts || (key->parts->len == 1 && !key->primary && !regains))
        return;
    if (key->primary) {
        add_piece(splitter, STAGE_DROP_INDEX, g_strdup("DROP PRIMARY KEY"));
        if (*parts)
            add_piece(splitter, regains ? STAGE_ADD_INDEX : STAGE_DROP_INDEX,
                      sql_format("ADD PRIMARY KEY (%s)", parts));
        return;
    }
    g_autofree char *spare = *parts && !regains ? spare_name(splitter) : NULL;
    if (*parts)
        add_piece(splitter, regains ? STAGE_ADD_INDEX : STAGE_DROP_INDEX,
                  sql_format("ADD %sINDEX %n (%s)", key->unique ? "UNIQUE " : "",
                             regains ? key->name : spare, parts));
    add_piece(splitter, STAGE_DROP_INDEX, sql_format("DROP INDEX %n", key->name));
    if (spare)
        add_piece(splitter, STAGE_DROP_INDEX,
                  sql_format("RENAME INDEX %n TO %n", spare, key->name));
}

static GPtrArray *split_clauses(AlterSplitter *splitter, const char *head, Cursor clauses)
{
    read_clauses(splitter, clauses);
    FOR_EACH_ELEMENT (const SplitClause, each, splitter->clauses)
        place_clause(splitter, each);
    for (guint i = 0; splitter->def && i < splitter->def->keys->len; i++)
        shorten_key(splitter, splitter->def->keys->pdata[i]);
    if (splitter->defaults->len > 0)
        add_piece(splitter, STAGE_BEFORE_RENAMES, g_strdup(splitter->defaults->str));
    GPtrArray *pieces = strings_new();
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        FOR_EACH (const char, text, splitter->stages[stage])
            g_ptr_array_add(pieces, g_strconcat(head, " ", text, NULL));
    return pieces;
}

GPtrArray *alter_split(const char *sql, const SqlContext *context, const char *definition,
                       GPtrArray *notes, GError **error)
{
    g_autoptr(TokenList) list = token_list_new(slice_of_string(sql), context);
    g_auto(AlterSplitter) splitter = {.clauses = ARRAY_CLEARED_BY(SplitClause, split_clause_clear),
                                      .defaults = g_string_new(NULL),
                                      .notes = notes};
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        splitter.stages[stage] = strings_new();
    if (!token_list_complete(list, error) ||
        (definition && !(splitter.def = table_def_parse(definition, false, error))))
        return NULL;
    Cursor cursor = cursor_of(list);
    if (cursor_accept(&cursor, "ALTER TABLE|ALTER IGNORE TABLE")) {
        cursor_next(&cursor);
        if (cursor_accept(&cursor, "."))
            cursor_next(&cursor);
        g_autofree char *head = text_of("", (Cursor){list, 0, cursor.at});
        cursor.end = list->tokens->len;
        return split_clauses(&splitter, head, cursor);
    }
    g_autofree char *index =
        cursor_accept(&cursor, "DROP INDEX") ? cursor_name(&cursor, NULL) : NULL;
    GPtrArray *pieces = strings_new();
    if (!lacks_index(&splitter, index))
        g_ptr_array_add(pieces, g_strdup(sql));
    return pieces;
}
