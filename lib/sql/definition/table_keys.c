/* The keys after a statement: the old ones that are left, then the new ones in clause order. Names
 * are chosen as the server chooses them, since a later DROP INDEX has nothing else to go by. */
#include "lib/base/error.h"
#include "lib/sql/definition/table_internal.h"

#define PRIMARY "PRIMARY"

enum {
    /* How much of a column's name stands before _2 in the name of a key. */
    MYSQL_KEY_STEM_BYTES = 30,
    MARIADB_KEY_STEM_BYTES = 189,
};

static KeyDef *key_at(const TableDef *def, guint index)
{
    return g_ptr_array_index(def->keys, index);
}

static KeyPart part_at(const KeyDef *key, guint index)
{
    return g_array_index(key->parts, KeyPart, index);
}

static int find_key(const TableDef *def, const char *name)
{
    for (guint i = 0; i < def->keys->len; i++)
        if (key_at(def, i)->name && name_equal(key_at(def, i)->name, name))
            return (int)i;
    return -1;
}

/* A prefix that covers the whole value is none. */
static void add_part(const TableDef *def, KeyDef *key, int index, uint32_t prefix)
{
    const ColumnDef *column = index >= 0 ? table_def_column(def, (unsigned)index) : NULL;
    bool sized = column && (column->type == COLUMN_CHAR || column->type == COLUMN_VARCHAR);
    bool cuts = sized ? prefix < column->length : column && column->type == COLUMN_TEXT;
    KeyPart part = {index, cuts ? prefix : 0};
    g_array_append_val(key->parts, part);
}

/* Sets names[i] to what old key i is called afterwards, or to NULL if it is dropped. */
static bool rename_old_key(const TableEdit *edit, const Clause *clause, GPtrArray *names,
                           GError **error)
{
    g_autofree char *name = clause->kind == CLAUSE_DROP_PRIMARY_KEY
                                ? g_strdup(PRIMARY)
                                : lexer_name(edit->lexer, clause->name, error);
    if (!name)
        return false;
    int index = find_key(edit->old, name);
    if (index < 0 ||
        (clause->detail == DETAIL_DROP_CONSTRAINT && !key_at(edit->old, (guint)index)->unique))
        return true;
    g_clear_pointer(&names->pdata[index], g_free);
    if (clause->kind != CLAUSE_RENAME_INDEX)
        return true;
    names->pdata[index] = lexer_name(edit->lexer, clause->new_name, error);
    return names->pdata[index] != NULL;
}

static void carry_key(TableEdit *edit, const KeyDef *old, const char *name)
{
    KeyDef *key = table_def_add_key(edit->def, name);
    key->primary = old->primary;
    key->unique = old->unique;
    key->hashed = old->hashed;
    key->implicit = old->implicit && g_strcmp0(name, old->name) == 0;
    for (guint i = 0; i < old->parts->len; i++) {
        KeyPart part = part_at(old, i);
        int index = part.column < 0
                        ? -1
                        : name_index_find(edit->by_old_name,
                                          table_def_column(edit->old, (unsigned)part.column)->name);
        if (index >= 0 || part.column < 0)
            add_part(edit->def, key, index, part.prefix);
    }
    if (key->parts->len == 0)
        g_ptr_array_remove_index(edit->def->keys, edit->def->keys->len - 1);
}

static bool carry_old_keys(TableEdit *edit, GError **error)
{
    g_autoptr(GPtrArray) names = strings_new();
    for (guint i = 0; i < edit->old->keys->len; i++) {
        const KeyDef *key = key_at(edit->old, i);
        g_ptr_array_add(names, g_strdup(key->name ? key->name : ""));
    }
    FOR_EACH_ELEMENT (const Clause, clause, edit->clauses) {
        bool names_key = clause->kind == CLAUSE_DROP_INDEX || clause->kind == CLAUSE_RENAME_INDEX ||
                         clause->kind == CLAUSE_DROP_PRIMARY_KEY ||
                         clause->detail == DETAIL_DROP_CONSTRAINT;
        if (names_key && !rename_old_key(edit, clause, names, error))
            return false;
    }
    for (guint i = 0; i < names->len; i++)
        if (names->pdata[i])
            carry_key(edit, key_at(edit->old, i), names->pdata[i]);
    return true;
}

static bool find_column(const TableEdit *edit, Token token, int *index, GError **error)
{
    g_autofree char *name = lexer_name(edit->lexer, token, error);
    *index = name ? name_index_find(edit->by_name, name) : -1;
    return *index >= 0 || (name && table_edit_lacks_column(name, error));
}

static bool read_part(const TableEdit *edit, Cursor item, KeyDef *key, GError **error)
{
    int index = -1;
    uint32_t prefix = 0;
    if (token_is(cursor_peek(&item, 1), "WITHOUT"))
        return error_set(error, ERROR_UNSUPPORTED, "keys WITHOUT OVERLAPS are not supported");
    if (key->parts->len == KEY_MAX_PARTS)
        return error_set(error, ERROR_SQL_SYNTAX, "a key has more than %d parts", KEY_MAX_PARTS);
    if (!cursor_sees(&item, "(") &&
        (!find_column(edit, cursor_next(&item), &index, error) ||
         (cursor_accept(&item, "(") && !cursor_number(&item, &prefix, error))))
        return false;
    add_part(edit->def, key, index, prefix);
    return true;
}

static KeyDef *start_key(TableEdit *edit, KeyKind kind, const char *name)
{
    KeyDef *key = table_def_add_key(edit->def, kind == KEY_PRIMARY ? PRIMARY : name);
    key->primary = kind == KEY_PRIMARY;
    key->unique = kind == KEY_PRIMARY || kind == KEY_UNIQUE;
    key->implicit = kind == KEY_FOREIGN;
    return key;
}

/* A key that has no name yet goes by its first column's. */
static const char *provisional_name(const TableDef *def, const KeyDef *key)
{
    int first = part_at(key, 0).column;
    return key->name ? key->name : first >= 0 ? table_def_column(def, (unsigned)first)->name : "";
}

/* Takes the last key back if its clause has IF NOT EXISTS and it does exist. */
static void apply_condition(TableEdit *edit, const Clause *clause)
{
    if (!clause->conditional)
        return;
    TableDef *def = edit->def;
    guint last = def->keys->len - 1;
    const char *name = provisional_name(def, key_at(def, last));
    bool exists = key_at(def, last)->primary && table_def_primary_key(edit->old);
    for (guint i = 0; i < last && !exists; i++)
        exists = name_equal(provisional_name(def, key_at(def, i)), name);
    if (exists)
        g_ptr_array_remove_index(def->keys, last);
}

static bool add_key(TableEdit *edit, const Clause *clause, GError **error)
{
    Token given = clause_key_name(clause);
    g_autofree char *name = given.kind != TOKEN_END ? lexer_name(edit->lexer, given, error) : NULL;
    if (given.kind != TOKEN_END && !name)
        return false;
    KeyDef *key = start_key(edit, clause->key, name);
    for (Cursor cursor = clause->rest, parts, item; !cursor_done(&cursor);) {
        if (key->parts->len == 0 && cursor_group(&cursor, &parts)) {
            while (cursor_item(&parts, &item))
                if (!read_part(edit, item, key, error))
                    return false;
            continue;
        }
        key->hashed |= cursor_sees(&cursor, "USING HASH|TYPE HASH");
        key->implicit |= !key->unique && slice_equal(cursor_peek(&cursor, 0).text,
                                                     slice_of_string(IMPLICIT_KEY_COMMENT));
        cursor_skip(&cursor);
    }
    if (key->parts->len == 0)
        return cursor_expected(&clause->rest, "the columns of a key", error);
    apply_condition(edit, clause);
    return true;
}

static bool add_inline_keys(TableEdit *edit, const Clause *clause, const ColumnExtras *extras,
                            GError **error)
{
    const bool wanted[] = {
        [KEY_PRIMARY] = extras->primary,
        [KEY_UNIQUE] = extras->unique && !(extras->primary && edit->context->mariadb),
        [KEY_FOREIGN] = extras->references,
    };
    for (KeyKind kind = KEY_UNIQUE; kind <= KEY_FOREIGN; kind++) {
        int index = -1;
        if (!wanted[kind])
            continue;
        if (!find_column(edit, clause_column_name(clause), &index, error))
            return false;
        add_part(edit->def, start_key(edit, kind, NULL), index, 0);
        apply_condition(edit, clause);
    }
    return true;
}

/* The two columns of MariaDB's PERIOD FOR cannot be NULL. */
static bool add_period(TableEdit *edit, Cursor cursor, GError **error)
{
    Cursor columns = {cursor.list, 0, 0};
    cursor_group(&cursor, &columns);
    for (Cursor item; cursor_item(&columns, &item);) {
        int index = -1;
        if (!find_column(edit, cursor_peek(&item, 0), &index, error))
            return false;
        ((ColumnDef *)g_ptr_array_index(edit->def->columns, index))->nullable = false;
    }
    return true;
}

static bool starts_with(const KeyDef *key, const KeyDef *start)
{
    if (start->parts->len > key->parts->len)
        return false;
    for (guint i = 0; i < start->parts->len; i++)
        if (part_at(key, i).column != part_at(start, i).column ||
            part_at(key, i).prefix != part_at(start, i).prefix)
            return false;
    return true;
}

/* Of two equal implicit keys the later one stays. */
static void drop_needless_implicit_keys(TableDef *def)
{
    for (guint i = 0; i < def->keys->len;) {
        const KeyDef *key = key_at(def, i);
        bool needless = false;
        for (guint other = 0; key->implicit && !needless && other < def->keys->len; other++)
            needless = other != i && starts_with(key_at(def, other), key);
        if (needless)
            g_ptr_array_remove_index(def->keys, i);
        else
            i++;
    }
}

static char *choose_name(const TableEdit *edit, const KeyDef *key, GHashTable *taken)
{
    const char *base = NULL;
    for (guint i = key->parts->len; i-- > 0 && part_at(key, i).column >= 0;)
        base = i == 0 ? table_def_column(edit->def, (unsigned)part_at(key, 0).column)->name : NULL;
    base = base ? base : "functional_index";
    size_t stem = edit->context->mariadb ? MARIADB_KEY_STEM_BYTES : MYSQL_KEY_STEM_BYTES;
    const char *stem_end = NULL;
    g_utf8_validate_len(base, MIN(strlen(base), stem), &stem_end);
    char *name = g_strdup(base);
    for (unsigned number = 2; name_index_find(taken, name) >= 0; number++) {
        g_free(name);
        name = g_strdup_printf("%.*s_%u", (int)(stem_end - base), base, number);
    }
    return name;
}

static void name_keys(const TableEdit *edit)
{
    g_autoptr(GHashTable) taken = name_index_new();
    name_index_add(taken, PRIMARY, 0);
    for (guint i = 0; i < edit->def->keys->len; i++)
        if (key_at(edit->def, i)->name)
            name_index_add(taken, key_at(edit->def, i)->name, i);
    for (guint i = 0; i < edit->def->keys->len; i++) {
        KeyDef *key = key_at(edit->def, i);
        if (!key->name) {
            key->name = choose_name(edit, key, taken);
            name_index_add(taken, key->name, i);
        }
    }
}

/* The server has one key of each name, so an earlier one is gone: it was dropped by CREATE OR
 * REPLACE INDEX, or under a name that the definition did not have for it. */
static void drop_replaced_keys(TableDef *def)
{
    g_autoptr(GHashTable) later = name_index_new();
    for (guint i = def->keys->len; i-- > 0;) {
        if (name_index_find(later, key_at(def, i)->name) >= 0)
            g_ptr_array_remove_index(def->keys, i);
        else
            name_index_add(later, key_at(def, i)->name, i);
    }
}

static void settle_primary_key(TableDef *def)
{
    for (guint i = 0; i < def->keys->len; i++) {
        KeyDef *key = key_at(def, i);
        if (!key->primary)
            continue;
        g_ptr_array_insert(def->keys, 0, g_ptr_array_steal_index(def->keys, i));
        for (guint p = 0; p < key->parts->len; p++)
            if (part_at(key, p).column >= 0)
                ((ColumnDef *)def->columns->pdata[part_at(key, p).column])->nullable = false;
    }
}

bool table_edit_keys(TableEdit *edit, GError **error)
{
    if (!carry_old_keys(edit, error))
        return false;
    for (guint i = 0; i < edit->clauses->len; i++) {
        const Clause *clause = &g_array_index(edit->clauses, Clause, i);
        if (!add_inline_keys(edit, clause, &edit->extras[i], error) ||
            (clause->key != KEY_NONE && !add_key(edit, clause, error)) ||
            (clause->detail == DETAIL_PERIOD && !add_period(edit, clause->rest, error)))
            return false;
        if (edit->def->keys->len > TABLE_MAX_KEYS)
            return error_set(error, ERROR_SQL_SYNTAX, "the table has more than %d keys",
                             TABLE_MAX_KEYS);
    }
    drop_needless_implicit_keys(edit->def);
    name_keys(edit);
    drop_replaced_keys(edit->def);
    settle_primary_key(edit->def);
    return true;
}
