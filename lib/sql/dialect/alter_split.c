/* MySQL reads the names in DROP, CHANGE, RENAME and ALTER as they were before the statement, and
 * those in AFTER and in a new key as they are after it. So all renames run between the two. */
#include "lib/sql/dialect/alter_split.h"

#include "lib/db/quote.h"
#include "lib/sql/definition/column_type.h"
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
    STAGE_ADD_CONSTRAINT, /* and ALTER INDEX, which may be about one that is built again */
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
    TableDef *def;    /* NULL if unknown */
    TableDef *after;  /* likewise */
    TokenList *shown; /* def's text */
    GArray *clauses;  /* SplitClause */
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
    g_clear_pointer(&splitter->after, table_def_free);
    g_clear_pointer(&splitter->shown, token_list_free);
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
        return g_strcmp0(each->clause.words, "ALTER INDEX") == 0 ? STAGE_ADD_CONSTRAINT
                                                                 : STAGE_OPTIONS;
    }
}

static const char *name_afterwards(const AlterSplitter *splitter, const char *name, bool of_index)
{
    FOR_EACH_ELEMENT (const SplitClause, each, splitter->clauses)
        if (each->new_name && (each->clause.kind == CLAUSE_RENAME_INDEX) == of_index &&
            name_equal(each->name, name))
            return each->new_name;
    return name;
}

/* NULL for an expression. */
static const ColumnDef *column_of(const AlterSplitter *splitter, const KeyPart *part)
{
    return part->column < 0 ? NULL : table_def_column(splitter->def, (unsigned)part->column);
}

/* NULL if it is gone, or that cannot be told. */
static const ColumnDef *column_afterwards(const AlterSplitter *splitter, const ColumnDef *column)
{
    const char *name = name_afterwards(splitter, column->name, false);
    int index = splitter->after ? table_def_find_column(splitter->after, name) : -1;
    return index < 0 ? NULL : table_def_column(splitter->after, (unsigned)index);
}

static bool is_dropped(const AlterSplitter *splitter, const ColumnDef *column)
{
    return column && has_clause(splitter, CLAUSE_DROP_COLUMN, column->name);
}

/* Collations that differ only in their character sets have the same index entries. */
static const char *order_of(const ColumnDef *column)
{
    return column->collation ? strchr(column->collation, '_') : "_general_ci";
}

static bool changes_order(const ColumnDef *old, const ColumnDef *altered)
{
    return altered && old->charset && altered->charset && !g_str_equal(old->charset, "binary") &&
           g_strcmp0(order_of(old), order_of(altered)) != 0;
}

/* Whether the key can be built again only after the columns have changed. MySQL keeps a column in
 * its keys if the statement drops it and adds another of that name. TiDB gives no column of a key
 * another collation. */
static bool comes_back_later(const AlterSplitter *splitter, const KeyDef *key)
{
    FOR_EACH_ELEMENT (const KeyPart, part, key->parts) {
        const ColumnDef *column = column_of(splitter, part);
        if (is_dropped(splitter, column)
                ? has_clause(splitter, CLAUSE_ADD_COLUMN, column->name)
                : column && changes_order(column, column_afterwards(splitter, column)))
            return !key->implicit;
    }
    return false;
}

/* What follows the name of a column or a key in the table's text. */
static Cursor find_shown(const AlterSplitter *splitter, ClauseKind kind, const char *name)
{
    Cursor all = cursor_of(splitter->shown), list = {splitter->shown, 0, 0};
    cursor_until(&all, "(");
    cursor_group(&all, &list);
    for (Cursor element; cursor_item(&list, &element);) {
        Clause clause = clause_read_element(element);
        g_autofree char *own = lexer_name(&splitter->shown->lexer, clause_key_name(&clause), NULL);
        if (clause.kind == kind &&
            (kind == CLAUSE_ADD_PRIMARY_KEY || (own && name_equal(own, name))))
            return clause.rest;
    }
    return list;
}

/* The key's parts that stay and its options, as SQL; NULL if no part stays. With later, they are
 * those of the table as the statement leaves it. */
static char *format_rest_of_key(const AlterSplitter *splitter, const KeyDef *key, bool later)
{
    Cursor shown =
        find_shown(splitter, key->primary ? CLAUSE_ADD_PRIMARY_KEY : CLAUSE_ADD_INDEX, key->name);
    Cursor items = {shown.list, 0, 0};
    cursor_until(&shown, "(");
    cursor_group(&shown, &items);
    g_autoptr(GString) parts = g_string_new(NULL);
    FOR_EACH_ELEMENT (const KeyPart, part, key->parts) {
        const ColumnDef *column = column_of(splitter, part);
        Cursor item = items;
        cursor_item(&items, &item);
        if (is_dropped(splitter, column) && !has_clause(splitter, CLAUSE_ADD_COLUMN, column->name))
            continue;
        g_string_append(parts, parts->len ? "," : "(");
        if (column) {
            sql_append(parts, "%n",
                       later ? name_afterwards(splitter, column->name, false) : column->name);
            cursor_next(&item);
        }
        g_autofree char *rest = text_of(column && !cursor_done(&item) ? " " : "", item);
        g_string_append(parts, rest);
    }
    if (parts->len == 0)
        return NULL;
    return text_of(g_string_append(parts, cursor_done(&shown) ? ")" : ") ")->str, shown);
}

/* MySQL takes a dropped column out of its keys, and TiDB refuses to. The shorter index is built
 * first, as a foreign key may need it. */
static void rebuild_key(AlterSplitter *splitter, const KeyDef *key)
{
    bool goes = key->primary
                    ? has_clause(splitter, CLAUSE_DROP_PRIMARY_KEY, NULL)
                    : has_clause(splitter, CLAUSE_DROP_INDEX, key->name) ||
                          (key->unique && has_clause(splitter, CLAUSE_CONSTRAINT, key->name));
    bool later = comes_back_later(splitter, key), loses = false;
    FOR_EACH_ELEMENT (const KeyPart, part, key->parts)
        loses |= is_dropped(splitter, column_of(splitter, part));
    if (goes || key->implicit || !(later || (loses && (key->parts->len > 1 || key->primary))))
        return;
    g_autofree char *rest = format_rest_of_key(splitter, key, later);
    Stage stage = later ? STAGE_ADD_INDEX : STAGE_DROP_INDEX;
    if (key->primary) {
        add_piece(splitter, STAGE_DROP_INDEX, g_strdup("DROP PRIMARY KEY"));
        if (rest)
            add_piece(splitter, stage, sql_format("ADD PRIMARY KEY %s", rest));
        return;
    }
    g_autofree char *spare = rest && !later ? spare_name(splitter) : NULL;
    if (rest)
        add_piece(splitter, stage,
                  sql_format("ADD %sINDEX %n %s", key->unique ? "UNIQUE " : "",
                             later ? name_afterwards(splitter, key->name, true) : spare, rest));
    add_piece(splitter, STAGE_DROP_INDEX, sql_format("DROP INDEX %n", key->name));
    if (spare)
        add_piece(splitter, STAGE_DROP_INDEX,
                  sql_format("RENAME INDEX %n TO %n", spare, key->name));
}

/* MySQL's CONVERT TO keeps room in a TEXT for as many characters, and TiDB's does not. */
static void keep_room(AlterSplitter *splitter, const ColumnDef *old)
{
    const ColumnDef *altered = column_afterwards(splitter, old);
    if (old->type != COLUMN_TEXT || old->generated || !altered ||
        altered->text_size <= old->text_size || is_dropped(splitter, old) ||
        has_clause(splitter, CLAUSE_MODIFY_COLUMN, old->name))
        return;
    Cursor shown = find_shown(splitter, CLAUSE_ADD_COLUMN, old->name);
    type_name_read(&shown);
    g_autofree char *words =
        sql_format("MODIFY COLUMN %n %s ", old->name, type_name_of(altered)->name);
    add_piece(splitter, STAGE_BEFORE_RENAMES, g_strchomp(text_of(words, shown)));
}

static void place_clause(AlterSplitter *splitter, const SplitClause *each)
{
    ClauseKind kind = each->clause.kind;
    bool names_index = kind == CLAUSE_DROP_INDEX || kind == CLAUSE_RENAME_INDEX ||
                       g_strcmp0(each->clause.words, "ALTER INDEX") == 0;
    if (names_index && lacks_index(splitter, each->name))
        return;
    if (kind == CLAUSE_RENAME_INDEX && splitter->def && each->name &&
        comes_back_later(splitter, table_def_find_key(splitter->def, each->name)))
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

static GPtrArray *split_clauses(AlterSplitter *splitter, const char *head, Cursor clauses)
{
    read_clauses(splitter, clauses);
    /* First, so that a new index with no name cannot take one of theirs. */
    for (guint i = 0; splitter->def && i < splitter->def->keys->len; i++)
        rebuild_key(splitter, splitter->def->keys->pdata[i]);
    for (guint i = 0; splitter->def && i < splitter->def->columns->len; i++)
        keep_room(splitter, table_def_column(splitter->def, i));
    FOR_EACH_ELEMENT (const SplitClause, each, splitter->clauses)
        place_clause(splitter, each);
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
        g_autoptr(Statement) statement =
            definition ? statement_parse(slice_of_string(sql), context, NULL) : NULL;
        splitter.after = statement ? table_def_alter(splitter.def, statement, NULL) : NULL;
        splitter.shown =
            definition ? token_list_new(slice_of_string(definition), &(SqlContext){0}) : NULL;
        return split_clauses(&splitter, head, cursor);
    }
    g_autofree char *index =
        cursor_accept(&cursor, "DROP INDEX") ? cursor_name(&cursor, NULL) : NULL;
    GPtrArray *pieces = strings_new();
    if (!lacks_index(&splitter, index))
        g_ptr_array_add(pieces, g_strdup(sql));
    return pieces;
}
