/* Columns are paired by the target's names. */
#include "checker/plan/plan_private.h"
#include "checker/row/value.h"
#include "lib/base/error.h"
#include "lib/binlog/json/text.h"
#include "lib/db/quote.h"
#include "lib/rules/extract.h"

enum {
    MAX_FLOAT_SCALE = 60,
};

unsigned draft_add_column(Draft *draft, CheckColumn column)
{
    CheckTable *table = draft->table;
    unsigned number = table->column_count++;
    table->columns = g_renew(CheckColumn, table->columns, table->column_count);
    table->columns[number] = column;
    table->columns[number].name = g_strdup(column.name);
    FOR_EACH_PART (part, table) {
        part->columns = g_renew(PartColumn, part->columns, table->column_count);
        part->columns[number] = (PartColumn){0};
    }
    return number;
}

static bool names_equal(const char *a, const char *b)
{
    if (g_str_is_ascii(a) && g_str_is_ascii(b))
        return g_ascii_strcasecmp(a, b) == 0;
    g_autofree char *first = g_utf8_strdown(a, -1), *second = g_utf8_strdown(b, -1);
    return g_str_equal(first, second);
}

static gboolean has_name(void *key, G_GNUC_UNUSED void *value, void *name)
{
    return names_equal(key, name);
}

static gboolean is_name(const void *a, const void *b)
{
    return names_equal(a, b);
}

static const char *target_name_of(const Draft *draft, const char *source_name)
{
    for (guint i = draft->options.entries->len; i > 0; i--) {
        const CheckTableConfig *entry = draft->options.entries->pdata[i - 1];
        const char *name = g_hash_table_find(entry->renamed, has_name, (void *)source_name);
        if (name)
            return name;
    }
    return source_name;
}

static const char *transform_of(const Draft *draft, const char *name)
{
    for (guint i = draft->options.entries->len; i > 0; i--) {
        const CheckTableConfig *entry = draft->options.entries->pdata[i - 1];
        const char *expression = g_hash_table_find(entry->transforms, has_name, (void *)name);
        if (expression)
            return expression;
    }
    return NULL;
}

static bool is_ignored(const Draft *draft, const char *name)
{
    FOR_EACH (const CheckTableConfig, entry, draft->options.entries)
        if (g_ptr_array_find_with_equal_func(entry->ignored_columns, name, is_name, NULL))
            return true;
    return false;
}

/* A column that goes into a transform has no need of a namesake on the target. */
static bool feeds_a_transform(const Draft *draft, const char *name)
{
    g_autofree char *escaped = g_regex_escape_string(name, -1);
    g_autofree char *word = g_strdup_printf("(?<![\\w$])%s(?![\\w$])", escaped);
    g_autoptr(Pattern) pattern = NULL;
    bool found = false;
    FOR_EACH (const CheckTableConfig, entry, draft->options.entries) {
        g_autoptr(GList) expressions = g_hash_table_get_values(entry->transforms);
        for (const GList *at = expressions; at && !found; at = at->next)
            if (pattern || (pattern = pattern_compile(word, true, NULL)))
                pattern_match(pattern, at->data, &found, NULL);
    }
    return found;
}

/* One of the first target table's columns, and what each part has for it. */
typedef struct {
    const ColumnDef *def;
    PartColumn *from; /* by check_table_nth_part; its strings are owned */
    bool compared;
} Pairing;

static void take_column(PartColumn *from, const TablePart *part, unsigned index)
{
    from->def = table_def_column(part->shape.def, index);
    from->type = part->shape.types->pdata[index];
}

static void report_absent(Draft *draft, const TablePart *target, const char *column)
{
    g_autofree char *table = table_part_format(target);
    char *text = sql_format("the table %s lacks the column %n", table, column);
    if (g_ptr_array_find_with_equal_func(draft->table->problems, text, g_str_equal, NULL))
        g_free(text);
    else
        g_ptr_array_add(draft->table->problems, text);
}

static bool pair_source(Draft *draft, TablePart *part, Pairing *pairings, GError **error)
{
    const Rules *rules = draft_instance(draft, part)->rules;
    const TablePart *target = check_table_part(draft->table, SIDE_TARGET, 0);
    g_autoptr(GPtrArray) extracted = rules_extract(rules, &part->name, error);
    if (!extracted || !rules_column_mapping(rules, &part->name, &part->mapping, error))
        return false;
    for (guint i = 0; i < part->shape.def->columns->len; i++) {
        const char *own_name = table_def_column(part->shape.def, i)->name;
        const char *name = target_name_of(draft, own_name);
        int place = table_def_find_column(target->shape.def, name);
        if (place < 0 && !is_ignored(draft, name) && !is_ignored(draft, own_name) &&
            !feeds_a_transform(draft, own_name))
            report_absent(draft, target, name);
        draft->table->ignored_columns += place < 0 && part->index == 0 &&
                                         (is_ignored(draft, name) || is_ignored(draft, own_name));
        if (place < 0 || transform_of(draft, name))
            continue;
        PartColumn *from = &pairings[place].from[part->index];
        if (from->def && name == own_name)
            continue; /* another column was renamed to it */
        take_column(from, part, i);
        from->mapped = part->mapping && names_equal(own_name, column_mapping_column(part->mapping));
    }
    FOR_EACH (const ExtractedColumn, column, extracted) {
        int place = table_def_find_column(target->shape.def, column->column);
        PartColumn *from = place < 0 ? NULL : &pairings[place].from[part->index];
        if (!from)
            report_absent(draft, target, column->column);
        else if (!from->def && !from->constant && !transform_of(draft, column->column))
            from->constant = g_strdup(column->value);
    }
    return true;
}

/* Fills in transforms and the target's own columns, and decides whether it is compared. */
static void complete_pairing(Draft *draft, Pairing *pairing)
{
    const char *name = pairing->def->name;
    unsigned sources = draft->table->parts[SIDE_SOURCE]->len, supplied = 0;
    for (unsigned i = 0; i < sources; i++) {
        PartColumn *from = &pairing->from[i];
        from->expression = g_strdup(transform_of(draft, name));
        supplied += part_column_is_supplied(from);
        if (from->def && is_ignored(draft, from->def->name))
            name = from->def->name;
    }
    pairing->compared = supplied > 0 && !is_ignored(draft, name);
    draft->table->ragged |= pairing->compared && supplied < sources;
    draft->table->ignored_columns += is_ignored(draft, name);
    draft->table->unpaired_columns += supplied < sources && !is_ignored(draft, name);
    if (supplied < sources && !is_ignored(draft, name))
        draft_warn(draft, "the column `%s` is not compared%s", name,
                   supplied ? " in the rows of source tables that lack it"
                            : ": only the target has it");
    for (guint i = 0; i < draft->table->parts[SIDE_TARGET]->len; i++) {
        const TablePart *part = check_table_part(draft->table, SIDE_TARGET, i);
        int place = table_def_find_column(part->shape.def, pairing->def->name);
        if (place >= 0)
            take_column(&pairing->from[sources + i], part, (unsigned)place);
        else if (pairing->compared)
            report_absent(draft, part, name);
        pairing->compared &= place >= 0;
    }
}

static ValueForm form_of(const ColumnDef *target)
{
    if (fit_is_number(target))
        return FORM_NUMBER;
    if (fit_is_moment(target))
        return target->type == COLUMN_DATE   ? FORM_DATE
               : target->type == COLUMN_TIME ? FORM_TIME
                                             : FORM_DATETIME;
    return target->type == COLUMN_ENUM  ? FORM_ENUM
           : target->type == COLUMN_SET ? FORM_SET
                                        : FORM_BYTES;
}

static bool keeps_minus_zero(const TablePart *part)
{
    return server_can(&part->shape.server, KEEPS_MINUS_ZERO) && !part->server->postgres_database;
}

static bool tells_json_types(const TablePart *part, const ColumnDef *def)
{
    return def && def->type == COLUMN_JSON && !part->server->postgres_database &&
           server_can(&part->shape.server, HAS_JSON_TABLE);
}

/* The target's type decides, but for what that would hide of a source's value. */
static CheckColumn choose_form(const CheckTable *table, const Pairing *pairing)
{
    const ColumnDef *target = pairing->def;
    CheckColumn column = {
        .name = target->name, .form = form_of(target), .signed_zero = true, .typed = true};
    bool binary = false, same_charset = target->charset != NULL;
    for (unsigned i = 0; i < check_table_part_count(table); i++) {
        const PartColumn *from = &pairing->from[i];
        const ColumnDef *def = from->def;
        if (!part_column_is_supplied(from))
            continue;
        if (column.form == FORM_DATE && (!def || def->type != COLUMN_DATE))
            column.form = FORM_DATETIME;
        column.signed_zero &=
            def && fit_is_float(def) && keeps_minus_zero(check_table_nth_part(table, i));
        column.typed &= tells_json_types(check_table_nth_part(table, i), def);
        same_charset &= def && !from->mapped && g_strcmp0(def->charset, target->charset) == 0 &&
                        !table_shape_relabels(&check_table_nth_part(table, i)->shape, def);
        if (!def)
            continue;
        if (def->type == COLUMN_JSON && column.form == FORM_BYTES)
            column.form = FORM_JSON;
        if (def->type == COLUMN_DECIMAL && def->scale <= MAX_FLOAT_SCALE)
            column.exact_scale = MAX(column.exact_scale, def->scale);
        binary |= charset_is_binary(def->charset) || def->type == COLUMN_GEOMETRY ||
                  def->type == COLUMN_VECTOR;
    }
    column.converted = column.form != FORM_BYTES || (!binary && !same_charset);
    column.charset = column.converted ? "utf8mb4" : binary ? "binary" : target->charset;
    return column;
}

static void add_pairing(Draft *draft, const Pairing *pairing)
{
    unsigned number = draft_add_column(draft, choose_form(draft->table, pairing));
    for (unsigned i = 0; i < check_table_part_count(draft->table); i++) {
        TablePart *part = check_table_nth_part(draft->table, i);
        part->columns[number] = pairing->from[i];
        part->computed |= pairing->from[i].expression != NULL;
    }
}

static void add_placement(Draft *draft)
{
    unsigned number = draft_add_column(
        draft, (CheckColumn){.name = "(shard)", .form = FORM_NUMBER, .role = ROLE_PLACEMENT});
    FOR_EACH_PART (part, draft->table) {
        if (part->server->side == SIDE_TARGET) {
            part->columns[number].constant = g_strdup_printf("%u", part->index);
        } else {
            part->columns[number].expression = g_strdup(draft->options.shard_index);
            part->computed = true;
        }
    }
}

static void add_json_types(Draft *draft, unsigned subject)
{
    CheckTable *table = draft->table;
    const ColumnDef *target = check_table_part(table, SIDE_TARGET, 0)->columns[subject].def;
    if (target->type != COLUMN_JSON)
        return;
    unsigned number = draft_add_column(
        draft, (CheckColumn){
                   .name = "", .charset = "binary", .role = ROLE_JSON_TYPES, .subject = subject});
    FOR_EACH_PART (part, table) {
        const ColumnDef *def = part->columns[subject].def;
        if (!tells_json_types(part, def))
            continue;
        g_autofree char *name = sql_format("%t", part->name.table, def->name);
        GString *query = g_string_new(NULL);
        json_text_append_types_query(query, name);
        part->columns[number].expression = g_string_free(query, false);
    }
}

static void report_absent_transforms(Draft *draft, const TablePart *target)
{
    FOR_EACH (const CheckTableConfig, entry, draft->options.entries) {
        FOR_EACH_KEY (const char, name, entry->transforms)
            if (table_def_find_column(target->shape.def, name) < 0)
                report_absent(draft, target, name);
    }
}

bool plan_columns(Draft *draft, GError **error)
{
    CheckTable *table = draft->table;
    const TablePart *target = check_table_part(table, SIDE_TARGET, 0);
    unsigned count = target->shape.def->columns->len;
    g_autoptr(Arena) arena = arena_new();
    Pairing *pairings = arena_array(arena, Pairing, count);
    for (unsigned i = 0; i < count; i++)
        pairings[i] =
            (Pairing){.def = table_def_column(target->shape.def, i),
                      .from = arena_array(arena, PartColumn, check_table_part_count(table))};
    bool paired = true;
    for (guint i = 0; i < table->parts[SIDE_SOURCE]->len && paired; i++)
        paired = pair_source(draft, table->parts[SIDE_SOURCE]->pdata[i], pairings, error);
    report_absent_transforms(draft, target);
    for (unsigned i = 0; i < count; i++) {
        complete_pairing(draft, &pairings[i]);
        if (pairings[i].compared)
            add_pairing(draft, &pairings[i]);
    }
    bool has_columns = table->column_count > 0;
    if (draft->options.shards && draft->options.shard_index)
        add_placement(draft);
    table->compared_count = table->column_count;
    for (unsigned i = 0; i < count; i++)
        if (!pairings[i].compared)
            add_pairing(draft, &pairings[i]);
    for (unsigned i = 0, end = table->column_count; i < end; i++)
        if (table->columns[i].form == FORM_JSON)
            add_json_types(draft, i);
    return paired && (has_columns || table->problems->len > 0 ||
                      error_set(error, ERROR_CONFIG, "it has no column left to compare"));
}
