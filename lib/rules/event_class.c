/* Which kinds a change is of. For a clause that redefines a column or drops a key, that is found by
 * applying the clause alone to the earlier definition and comparing. */
#include "lib/rules/event.h"

enum {
    TINY_TEXT_BYTES = 255
};

static const EventKinds STATEMENT_KINDS[] = {
    [STATEMENT_CREATE_DATABASE] = KIND_BIT(KIND_CREATE_DATABASE),
    [STATEMENT_ALTER_DATABASE] = KIND_BIT(KIND_ALTER_DATABASE),
    [STATEMENT_DROP_DATABASE] = KIND_BIT(KIND_DROP_DATABASE),
    [STATEMENT_CREATE_TABLE] = KIND_BIT(KIND_CREATE_TABLE),
    [STATEMENT_ALTER_TABLE] = KIND_BIT(KIND_ALTER_TABLE),
    [STATEMENT_DROP_TABLE] = KIND_BIT(KIND_DROP_TABLE),
    [STATEMENT_TRUNCATE_TABLE] = KIND_BIT(KIND_TRUNCATE_TABLE),
    [STATEMENT_RENAME_TABLE] = KIND_BIT(KIND_RENAME_TABLE),
    [STATEMENT_CREATE_INDEX] = KIND_BIT(KIND_CREATE_INDEX),
    [STATEMENT_DROP_INDEX] = KIND_BIT(KIND_DROP_INDEX),
    [STATEMENT_CREATE_VIEW] = KIND_BIT(KIND_CREATE_VIEW),
    [STATEMENT_DROP_VIEW] = KIND_BIT(KIND_DROP_VIEW),
};

static const EventKinds CLAUSE_KINDS[] = {
    [CLAUSE_ADD_COLUMN] = KIND_BIT(KIND_ADD_COLUMN),
    [CLAUSE_DROP_COLUMN] = KIND_BIT(KIND_DROP_COLUMN),
    [CLAUSE_RENAME_COLUMN] = KIND_BIT(KIND_RENAME_COLUMN),
    [CLAUSE_COLUMN_DEFAULT] = KIND_BIT(KIND_COLUMN_DEFAULT),
    [CLAUSE_DROP_INDEX] = KIND_BIT(KIND_DROP_INDEX),
    [CLAUSE_RENAME_INDEX] = KIND_BIT(KIND_RENAME_INDEX),
    [CLAUSE_ADD_PRIMARY_KEY] = KIND_BIT(KIND_ADD_PRIMARY_KEY),
    [CLAUSE_DROP_PRIMARY_KEY] = KIND_BIT(KIND_DROP_PRIMARY_KEY),
    [CLAUSE_ADD_FOREIGN_KEY] = KIND_BIT(KIND_ADD_FOREIGN_KEY),
    [CLAUSE_DROP_FOREIGN_KEY] = KIND_BIT(KIND_DROP_FOREIGN_KEY),
    [CLAUSE_RENAME_TABLE] = KIND_BIT(KIND_RENAME_TABLE),
    [CLAUSE_ADD_PARTITION] = KIND_BIT(KIND_ADD_PARTITION),
    [CLAUSE_DROP_PARTITION] = KIND_BIT(KIND_DROP_PARTITION),
    [CLAUSE_TRUNCATE_PARTITION] = KIND_BIT(KIND_TRUNCATE_PARTITION),
    [CLAUSE_REORGANIZE_PARTITION] = KIND_BIT(KIND_REORGANIZE_PARTITION),
    [CLAUSE_REBUILD_PARTITION] = KIND_BIT(KIND_REBUILD_PARTITION),
    [CLAUSE_COALESCE_PARTITION] = KIND_BIT(KIND_COALESCE_PARTITION),
    [CLAUSE_EXCHANGE_PARTITION] = KIND_BIT(KIND_EXCHANGE_PARTITION),
};

static const EventKinds COLUMN_CHANGES =
    KIND_BIT(KIND_RENAME_COLUMN) | KIND_BIT(KIND_COLUMN_TYPE) | KIND_BIT(KIND_RANGE_DECREASE) |
    KIND_BIT(KIND_PRECISION_DECREASE) | KIND_BIT(KIND_COLUMN_ORDER) |
    KIND_BIT(KIND_COLUMN_DEFAULT) | KIND_BIT(KIND_REMOVE_AUTO_INCREMENT) | KIND_BIT(KIND_CHARSET) |
    KIND_BIT(KIND_COLLATION);
static const EventKinds KEY_CHANGES =
    KIND_BIT(KIND_DROP_PRIMARY_KEY) | KIND_BIT(KIND_DROP_UNIQUE_KEY);

static EventKinds kind_if(bool condition, EventKind kind)
{
    return condition ? KIND_BIT(kind) : 0;
}

/* Types within which a change widens or narrows the column, and does not make it something else. */
static ColumnType family_of(const ColumnDef *column)
{
    if (column->type == COLUMN_CHAR || column->type == COLUMN_TEXT)
        return COLUMN_VARCHAR;
    return column->type == COLUMN_FLOAT ? COLUMN_DOUBLE : column->type;
}

static bool loses_member(const ColumnDef *old, const ColumnDef *altered)
{
    g_autoptr(GHashTable) kept = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < altered->members->len; i++)
        g_hash_table_add(kept, g_ptr_array_index(altered->members, i));
    for (guint i = 0; i < old->members->len; i++)
        if (!g_hash_table_contains(kept, g_ptr_array_index(old->members, i)))
            return true;
    return false;
}

/* Whether old holds a value that altered, which is of the same family, does not. */
static bool range_decreases(const ColumnDef *old, const ColumnDef *altered)
{
    if (altered->is_unsigned && !old->is_unsigned)
        return true;
    if (old->type == COLUMN_INTEGER && old->is_unsigned && !altered->is_unsigned)
        return altered->length <= old->length;
    if (old->type == COLUMN_DECIMAL)
        return altered->length - altered->scale < old->length - old->scale;
    if (family_of(old) == COLUMN_DOUBLE)
        return old->type == COLUMN_DOUBLE && altered->type == COLUMN_FLOAT;
    if (old->members && altered->members)
        return loses_member(old, altered);
    if (old->type == COLUMN_TEXT && altered->type == COLUMN_TEXT)
        return altered->text_size && altered->text_size < old->text_size;
    if (altered->type == COLUMN_TEXT)
        return altered->text_size == 1 && old->length > TINY_TEXT_BYTES;
    if (old->type == COLUMN_TEXT)
        return old->text_size != 1 || altered->length < TINY_TEXT_BYTES;
    return altered->length < old->length;
}

static bool only_appends_members(const ColumnDef *old, const ColumnDef *altered)
{
    for (guint i = 0; i < old->members->len; i++)
        if (i == altered->members->len ||
            !g_str_equal(old->members->pdata[i], altered->members->pdata[i]))
            return false;
    return true;
}

/* The name that DM gives a change within a family. It goes by whether TiDB would have to rewrite
 * the values, and not by whether any are lost. */
static EventKinds kind_in_dm(const ColumnDef *old, const ColumnDef *altered)
{
    bool resized = old->length != altered->length || old->scale != altered->scale;
    bool toggled = old->is_unsigned != altered->is_unsigned;
    if (old->type != altered->type)
        return kind_if((old->type != COLUMN_TEXT && altered->type != COLUMN_TEXT) ||
                           range_decreases(old, altered),
                       KIND_COLUMN_TYPE);
    if (old->members && altered->members)
        return kind_if(!only_appends_members(old, altered), KIND_RANGE_DECREASE);
    if (old->type == COLUMN_DECIMAL)
        return kind_if(resized || toggled, KIND_PRECISION_DECREASE);
    if (old->type == COLUMN_CHAR)
        return kind_if(resized && g_strcmp0(old->charset, "binary") == 0, KIND_PRECISION_DECREASE);
    if (old->type == COLUMN_TEXT)
        return kind_if(range_decreases(old, altered), KIND_COLUMN_TYPE);
    if (old->type == COLUMN_INTEGER && !resized)
        return kind_if(toggled, KIND_PRECISION_DECREASE);
    return kind_if(toggled || altered->scale < old->scale, KIND_RANGE_DECREASE);
}

static void add_column_changes(EventClass *class, const ColumnDef *old, const ColumnDef *altered)
{
    g_autofree char *old_type = column_def_format_type(old),
                    *new_type = column_def_format_type(altered);
    bool retyped = !g_str_equal(old_type, new_type) || old->text_size != altered->text_size;
    EventKinds losses = KIND_BIT(KIND_COLUMN_TYPE), in_dm = 0;
    if (family_of(old) == family_of(altered)) {
        losses = kind_if(range_decreases(old, altered), KIND_RANGE_DECREASE) |
                 kind_if(altered->scale < old->scale, KIND_PRECISION_DECREASE);
        in_dm = kind_in_dm(old, altered);
        class->certain |=
            kind_if(g_strcmp0(old->charset, altered->charset) != 0, KIND_CHARSET) |
            kind_if(g_strcmp0(old->collation, altered->collation) != 0, KIND_COLLATION);
    }
    EventKinds defaults =
        kind_if(g_strcmp0(old->default_value, altered->default_value) != 0, KIND_COLUMN_DEFAULT);
    bool widens = (retyped || (altered->nullable && !old->nullable)) && !losses;
    class->certain |=
        losses | (losses ? in_dm : 0) | (widens ? 0 : defaults) |
        kind_if(old->auto_increment && !altered->auto_increment, KIND_REMOVE_AUTO_INCREMENT);
    class->stopping |= in_dm | defaults;
}

/* The column of after that before lacks: the new name of a renamed one. */
static int find_renamed(const TableDef *before, const TableDef *after)
{
    for (guint i = 0; i < after->columns->len; i++)
        if (table_def_find_column(before, table_def_column(after, i)->name) < 0)
            return (int)i;
    return -1;
}

static unsigned count_unique_keys(const TableDef *def)
{
    unsigned count = 0;
    FOR_EACH (const KeyDef, key, def->keys)
        count += key->unique && !key->primary;
    return count;
}

static void add_table_changes(EventClass *class, const TableDef *before, const TableDef *after)
{
    class->certain |=
        kind_if(table_def_primary_key(before) && !table_def_primary_key(after),
                KIND_DROP_PRIMARY_KEY) |
        kind_if(count_unique_keys(after) < count_unique_keys(before), KIND_DROP_UNIQUE_KEY);
    for (guint i = 0; i < before->columns->len; i++) {
        const ColumnDef *old = table_def_column(before, i);
        int index = table_def_find_column(after, old->name);
        if (index < 0) {
            class->certain |= KIND_BIT(KIND_RENAME_COLUMN);
            index = find_renamed(before, after);
        }
        if (index < 0)
            continue;
        class->certain |= kind_if((guint)index != i, KIND_COLUMN_ORDER);
        add_column_changes(class, old, table_def_column(after, (unsigned)index));
    }
}

/* NULL if the part cannot stand alone, as when it needs a column that another part adds. */
static TableDef *apply_part(const Statement *statement, unsigned index, const TableDef *before)
{
    g_autofree char *text = statement_part_text(statement, index, NULL, PART_TEXT_BARE, NULL);
    const SqlContext context = {0};
    g_autoptr(Statement) alone =
        text ? statement_parse(slice_of_string(text), &context, NULL) : NULL;
    return alone ? table_def_alter(before, alone, NULL) : NULL;
}

/* In DM every key and constraint that ALTER TABLE adds is `modify constraint`, a plain index too.
 */
static EventKinds kinds_of_words(const Statement *statement, unsigned index)
{
    ClauseKind clause = statement_part(statement, index)->clause;
    bool constrains = clause == CLAUSE_ADD_INDEX || clause == CLAUSE_ADD_PRIMARY_KEY ||
                      clause == CLAUSE_ADD_FOREIGN_KEY ||
                      (clause == CLAUSE_CONSTRAINT && statement_part_adds(statement, index));
    return kind_if(constrains, KIND_CONSTRAINT) |
           kind_if(statement_part_sets(statement, index, CLAUSE_CHARSET), KIND_CHARSET) |
           kind_if(statement_part_sets(statement, index, CLAUSE_COLLATION), KIND_COLLATION) |
           kind_if(statement_part_sets(statement, index, CLAUSE_ENGINE), KIND_ENGINE);
}

EventClass event_class_of_rows(FilterRowEvent event)
{
    static const EventKind KINDS[] = {
        [FILTER_INSERT] = KIND_INSERT,
        [FILTER_UPDATE] = KIND_UPDATE,
        [FILTER_DELETE] = KIND_DELETE,
    };
    return (EventClass){.certain = KIND_BIT(KINDS[event])};
}

EventClass event_class_of_part(const Statement *statement, unsigned index, const TableDef *before)
{
    ClauseKind clause = statement_part(statement, index)->clause;
    EventClass class = {.certain = STATEMENT_KINDS[statement_kind(statement)]};
    if (statement_kind(statement) == STATEMENT_ALTER_TABLE && clause < G_N_ELEMENTS(CLAUSE_KINDS))
        class.certain |= CLAUSE_KINDS[clause] | kinds_of_words(statement, index);

    if (clause == CLAUSE_MODIFY_COLUMN)
        class.possible = COLUMN_CHANGES;
    else if (class.certain & KIND_BIT(KIND_DROP_INDEX) ||
             (clause == CLAUSE_CONSTRAINT && !statement_part_adds(statement, index)))
        class.possible = KEY_CHANGES;

    g_autoptr(TableDef) after =
        class.possible && before ? apply_part(statement, index, before) : NULL;
    if (after) {
        class.possible = 0;
        add_table_changes(&class, before, after);
    }
    return class;
}
