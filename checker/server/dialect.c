#include "checker/server/dialect.h"

#include "checker/row/value.h"

Field field_of(const CheckTable *table, const TablePart *part, unsigned column)
{
    const PartColumn *from = &part->columns[column];
    return (Field){&table->columns[column], part, from, from->def, from->type};
}

void dialect_append_table(GString *sql, const TablePart *part)
{
    const Dialect *dialect = dialect_of(part->server);
    dialect->name(sql, part->name.schema);
    dialect->name(g_string_append_c(sql, '.'), part->name.table);
}

bool dialect_is_plain_text(Slice bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if (!g_ascii_isprint(bytes.data[i]) || strchr("'\\;", bytes.data[i]))
            return false;
    return true;
}

char *dialect_sha256(Slice bytes)
{
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, bytes.data, bytes.size);
}

/* Turns a key's value into the part's own. False if the part has no row with it. */
static bool own_value(const Field *field, Slice *value, Arena *arena)
{
    if (field->from->constant) {
        Slice constant = slice_of_string(field->from->constant);
        return value->data &&
               slice_equal(*value, value_from_wire(field->column, NULL, constant, arena));
    }
    if (!value->data || !field->from->mapped)
        return true;
    g_autoptr(GString) original = g_string_new(NULL);
    bool found = column_mapping_undo(field->part->mapping, *value, original);
    *value = arena_copy(arena, slice_of(original->str, original->len));
    return found;
}

typedef struct {
    const CheckTable *table;
    const TablePart *part;
    GPtrArray *subjects; /* for each of the key's columns; NULL where it cannot narrow */
    unsigned narrowing;  /* how many can */
    GString *listed;     /* the values of the only one, for IN */
    GString *others;     /* " OR ..." for each other key */
    Arena *arena;
} KeySearch;

static void add_key(KeySearch *search, Slice key)
{
    const Dialect *dialect = dialect_of(search->part->server);
    g_autoptr(GString) terms = g_string_new(NULL);
    size_t literal = 0; /* where the last begins */
    ByteReader values = byte_reader_of(key);
    for (unsigned i = 0; i < search->subjects->len; i++) {
        Field field =
            field_of(search->table, search->part, check_table_key_column(search->table, i));
        const char *subject = search->subjects->pdata[i];
        Slice value = row_key_next(&values);
        if (!own_value(&field, &value, search->arena))
            return;
        if (!subject)
            continue;
        g_string_append(g_string_append(terms, terms->len ? " AND " : ""), subject);
        g_string_append(terms, value.data ? "=" : " IS NULL");
        bool is_odd = value.data && field.column->form == FORM_ENUM && value_is_marked(value);
        literal = value.data && !is_odd ? terms->len : 0; /* a list must have one type */
        if (value.data && !dialect->probe(terms, &field, value))
            return;
    }
    if (search->narrowing == 1 && literal > 0)
        g_string_append(g_string_append_c(search->listed, ','), terms->str + literal);
    else
        g_string_append_printf(search->others, " OR %s", terms->len ? terms->str : "TRUE");
}

static void append_keys(GString *sql, const CheckTable *table, const TablePart *part,
                        const Selection *selection)
{
    g_autoptr(GPtrArray) subjects = strings_new();
    g_autoptr(GString) listed = g_string_new(NULL);
    g_autoptr(GString) others = g_string_new(NULL);
    g_autoptr(Arena) arena = arena_new();
    KeySearch search = {table, part, subjects, 0, listed, others, arena};
    const char *last_subject = NULL;
    for (unsigned i = 0; i < table->key->len; i++) {
        Field field = field_of(table, part, check_table_key_column(table, i));
        GString *subject = g_string_new(NULL);
        bool narrows = dialect_of(part->server)->subject(subject, &field);
        g_ptr_array_add(subjects, g_string_free(subject, !narrows));
        search.narrowing += narrows;
        last_subject = narrows ? subjects->pdata[i] : last_subject;
    }
    for (unsigned i = 0; i < selection->key_count; i++)
        add_key(&search, selection->keys[i]);
    if (listed->len > 0)
        g_string_append_printf(sql, " AND (%s IN (%s)%s)", last_subject, listed->str + 1,
                               others->str);
    else
        g_string_append_printf(sql, " AND (FALSE%s)", others->str);
}

void dialect_append_filter(GString *sql, const CheckTable *table, const TablePart *part,
                           const Selection *selection)
{
    if (part->condition && !(selection->whole && part->looks_past_condition))
        g_string_append_printf(sql, " AND (%s\n)", part->condition);
    if (selection->keys)
        append_keys(sql, table, part, selection);
}
