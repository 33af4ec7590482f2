/* Strings travel as the bytes that are stored, and everything else as text that reads back to the
 * same bits. LOAD DATA reads its lines as bytes too; where those are not what the column is to
 * hold, they pass through a variable and an expression. */
#include "target/load/row_format.h"

#include "lib/base/error.h"
#include "lib/binlog/json/text.h"
#include "lib/db/quote.h"
#include "lib/rules/extract.h"
#include "lib/rules/mapping.h"
#include "lib/sql/lex/charset.h"
#include "stream/rows/row_transform.h"
#include "target/load/row_digest.h"
#include "target/row/literal.h"
#include "target/tidb/text.h"

enum {
    WARNINGS_PER_GENERATED_VALUE = 2, /* one from its expression, and one from storing it */
};

typedef enum {
    FIELD_STRING,
    FIELD_NUMBER, /* for a BIT, YEAR, ENUM or SET, where a string of digits would mean something
                     else */
    FIELD_LABEL,  /* an ENUM's label behind a mark, or "0" for its error value */
    FIELD_JSON,   /* its text; the result's next column has its types, or NULL */
} FieldKind;

typedef struct {
    FieldKind kind;
    unsigned column; /* in the result */
    const BoundColumn *bound;
    const char *charset;      /* of its bytes; "binary" if the target takes them as they are */
    const char *convert_from; /* the character set that is selected, if Sluice converts it */
    bool mapped;
    bool is_sought; /* its value is to find the row, and is not stored */
} CopiedField;

struct RowFormat {
    RowFormatOptions options;
    RowStatements statements;
    TableMap map; /* says just enough of the columns for a transform and a binding */
    RowTransform *transform;
    Binding *binding;
    ColumnMapping *mapping;
    GArray *fields;
    GArray *key_fields; /* the target's identity, selected once more if the binding compares */
    unsigned remarks;
    bool has_old_json; /* from a source that lists the types only in small documents */
};

static void sketch_map(TableMap *map, const TableDef *def)
{
    map->column_count = def->columns->len;
    map->columns = g_new0(MapColumn, map->column_count);
    for (unsigned i = 0; i < map->column_count; i++) {
        const ColumnDef *column = table_def_column(def, i);
        CellType number = column->type == COLUMN_INTEGER ? CELL_INTEGER : CELL_DOUBLE;
        map->columns[i].type = fit_is_string(column) ? CELL_VARCHAR : number;
    }
}

/* Whether a column reads bytes as a value's stored form rather than as its text. */
static bool takes_stored_form(const ColumnDef *column)
{
    return column->charset || column->type >= COLUMN_JSON;
}

static const char *charset_for_target(const char *charset, const ColumnDef *source,
                                      const ColumnDef *target)
{
    if (g_strcmp0(charset, target->charset) == 0 && !target->members)
        return "binary";
    return takes_stored_form(source) || takes_stored_form(target) ? charset : "binary";
}

/* A target that converts nothing gets UTF-8, unless its column is to hold the bytes. */
static void plan_conversion(CopiedField *field)
{
    if (!field->bound->converted || !charset_is_foreign(field->charset))
        return;
    field->convert_from = fit_is_binary(field->bound->target) ? NULL : field->charset;
    field->charset = field->convert_from ? "utf8mb4" : "binary";
}

static void select_json(GString *sql, CopiedField *field, const char *name, const DbServer *source)
{
    sql_append(sql, "%s,", name);
    field->kind = FIELD_JSON;
    if (server_can(source, HAS_JSON_TABLE))
        json_text_append_types_query(sql, name);
    else
        json_text_append_short_types_query(sql, name);
}

/* A server shows a label's characters beyond U+FFFF as question marks, so the target's may be wrong
 * although they look the same. Written by label, such a row is refused. */
static bool may_hide_labels(const ColumnDef *column)
{
    for (guint i = 0; i < column->members->len; i++)
        if (strchr(column->members->pdata[i], '?') ||
            strstr(column->members->pdata[i], UNKNOWN_CHARACTER))
            return true;
    return false;
}

/* Sets the field's kind, and the character set of what is selected. */
static void select_column(GString *sql, CopiedField *field, const ColumnDef *source,
                          const RowFormatOptions *options)
{
    g_autofree char *name = sql_format("%t", options->name->table, source->name);
    const ColumnDef *target = field->bound->target;
    bool by_number = source->members ? !field->bound->by_label && !may_hide_labels(source)
                                     : source->type == COLUMN_BIT;
    field->charset = "utf8mb4";
    if (by_number) {
        field->kind = FIELD_NUMBER;
        sql_append(sql, "CAST(%s AS UNSIGNED)", name);
    } else if (field->bound->source->type <= COLUMN_YEAR &&
               (target->type == COLUMN_BIT || target->type == COLUMN_YEAR) &&
               !fit_is_float(source)) {
        field->kind = FIELD_NUMBER;
        /* A DECIMAL with no fraction is sent as an integer. */
        sql_append(sql, source->scale ? WITHOUT_TRAILING_ZEROS("%s+0") : "%s+0", name);
    } else if (source->type == COLUMN_ENUM && target->type == COLUMN_ENUM) {
        field->kind = FIELD_LABEL;
        sql_append(sql, "IF(%s+0=0,'0',CONCAT('=',CONVERT(%s USING utf8mb4)))", name, name);
    } else if (source->members || (field->mapped && fit_is_text(source))) {
        sql_append(sql, "CONVERT(%s USING utf8mb4)", name);
    } else if (fit_is_exact_number(source)) {
        sql_append(sql, "%s+0", name); /* without ZEROFILL's zeros */
    } else if (source->type == COLUMN_JSON && target->type == COLUMN_JSON) {
        select_json(sql, field, name, options->source);
    } else {
        value_sql_select(sql, source, name, options->zoned);
        if (source->charset || source->type == COLUMN_GEOMETRY || source->type == COLUMN_VECTOR)
            field->charset = source->charset ? source->charset : "binary";
    }
}

/* The select while its columns are chosen. */
typedef struct {
    const RowFormat *format;
    const GPtrArray *extracted;
    int mapped; /* the cell that a column mapping changes, or -1 */
    GString *sql;
    unsigned columns;
} SelectList;

static CopiedField select_cell(SelectList *selection, unsigned cell)
{
    const RowFormatOptions *options = &selection->format->options;
    const TableDef *def = options->def;
    CopiedField field = {.column = selection->columns,
                         .bound = binding_column(selection->format->binding, cell),
                         .charset = "utf8mb4",
                         .mapped = (int)cell == selection->mapped};
    GString *sql = g_string_append(selection->sql, selection->columns > 0 ? "," : "");
    if (cell < def->columns->len)
        select_column(sql, &field, table_def_column(def, cell), options);
    else
        sql_append(
            sql, "%q",
            ((ExtractedColumn *)selection->extracted->pdata[cell - def->columns->len])->value);
    plan_conversion(&field);
    selection->columns += field.kind == FIELD_JSON ? 2 : 1;
    return field;
}

/* A key keeps its character set, as bytes would keep the target from using its index. */
static void select_for_comparison(RowFormat *format, SelectList *selection)
{
    const Binding *binding = format->binding;
    RowStatements *statements = &format->statements;
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; binding->has_identity && i < binding_key(binding, 0)->inputs->len; i++) {
        CopiedField field =
            select_cell(selection, g_array_index(binding_key(binding, 0)->inputs, unsigned, i));
        field.is_sought = true;
        sql_append(names, "%s%s", i ? "," : "", field.bound->quoted_name);
        g_array_append_val(format->key_fields, field);
    }
    statements->key_columns = names->len ? sql_format("(%s)", names->str) : NULL;
    statements->first_digest = selection->columns;
    DigestColumns columns = {binding, format->options.def->columns->len, selection->mapped};
    row_digest_append(g_string_append(selection->sql, selection->columns++ ? "," : ""), &columns,
                      DIGEST_OF_SOURCE);
    g_autoptr(GString) digests = g_string_new(NULL);
    row_digest_append(digests, &columns, DIGEST_OF_TARGET);
    statements->select_digests =
        sql_format("SELECT %s FROM %s", digests->str, binding->target->quoted_name);
}

static bool choose_fields(RowFormat *format, const RowFormatOptions *options, GError **error)
{
    g_autoptr(GPtrArray) extracted = rules_extract(options->rules, options->name, error);
    if (!extracted)
        return false;
    SelectList selection = {
        .format = format,
        .extracted = extracted,
        .mapped = format->mapping
                      ? table_def_find_column(options->def, column_mapping_column(format->mapping))
                      : -1,
        .sql = g_string_new("SELECT ")};
    for (unsigned cell = 0; cell < format->binding->columns->len; cell++) {
        if (!bound_column_is_written(binding_column(format->binding, cell))) {
            format->remarks += WARNINGS_PER_GENERATED_VALUE;
            continue;
        }
        CopiedField field = select_cell(&selection, cell);
        field.charset = charset_for_target(field.charset, field.bound->source, field.bound->target);
        format->remarks +=
            !charset_is_binary(field.charset) && !g_str_equal(field.charset, "utf8mb4");
        format->has_old_json |=
            field.kind == FIELD_JSON && !server_can(options->source, HAS_JSON_TABLE);
        g_array_append_val(format->fields, field);
    }
    if (format->binding->compares)
        select_for_comparison(format, &selection);
    format->statements.select =
        g_string_free(g_string_append(selection.sql, selection.columns > 0 ? "" : "0"), false);
    return true;
}

static bool loads_as_it_is(const CopiedField *field)
{
    return field->kind == FIELD_STRING && charset_is_binary(field->charset);
}

/* With a SET clause, MariaDB renumbers an AUTO_INCREMENT value of 0 unless the clause assigns it.
 */
static char *format_load(const RowFormat *format, const RowFormatOptions *options)
{
    g_autoptr(GString) columns = g_string_new(NULL);
    g_autoptr(GString) assignments = g_string_new(NULL);
    bool assigns = false;
    for (guint i = 0; i < format->fields->len; i++)
        assigns |= !loads_as_it_is(&g_array_index(format->fields, CopiedField, i));
    for (uint64_t i = 0; i < format->fields->len; i++) {
        const CopiedField *field = &g_array_index(format->fields, CopiedField, i);
        g_string_append(columns, i > 0 ? "," : "");
        if (loads_as_it_is(field) && !(assigns && field->bound->target->auto_increment)) {
            g_string_append(columns, field->bound->quoted_name);
            continue;
        }
        sql_append(columns, "@v%u", i);
        sql_append(assignments, "%s%s=", assignments->len ? "," : " SET ",
                   field->bound->quoted_name);
        if (loads_as_it_is(field))
            sql_append(assignments, "@v%u", i);
        else if (field->kind == FIELD_NUMBER)
            sql_append(assignments, "CAST(@v%u AS UNSIGNED)", i);
        else
            sql_append(assignments, "CONVERT(@v%u USING %n)", i, field->charset);
    }
    return sql_format("LOAD DATA LOCAL INFILE 'rows'%s INTO TABLE %s CHARACTER SET binary (%s)%s",
                      options->on_duplicate == ON_DUPLICATE_REPLACE ? " REPLACE" : "",
                      options->target->quoted_name, columns->str, assignments->str);
}

static void format_statements(RowFormat *format, const RowFormatOptions *options)
{
    RowStatements *statements = &format->statements;
    /* IGNORE would also pass over values that do not fit. */
    bool keeps_old = options->on_duplicate == ON_DUPLICATE_IGNORE && format->fields->len > 0;
    const char *first =
        keeps_old ? g_array_index(format->fields, CopiedField, 0).bound->quoted_name : NULL;
    statements->insert_head =
        sql_format("%s INTO %s %s VALUES ",
                   options->on_duplicate == ON_DUPLICATE_REPLACE ? "REPLACE" : "INSERT",
                   options->target->quoted_name, format->binding->column_list);
    statements->insert_tail =
        keeps_old ? sql_format(" ON DUPLICATE KEY UPDATE %s=%s", first, first) : g_strdup("");
    if (!keeps_old && format->fields->len > 0)
        statements->load = format_load(format, options);
}

RowFormat *row_format_new(const RowFormatOptions *options, GError **error)
{
    g_autoptr(RowFormat) format = g_new0(RowFormat, 1);
    format->options = *options;
    format->fields = ARRAY_OF(CopiedField);
    format->key_fields = ARRAY_OF(CopiedField);
    sketch_map(&format->map, options->def);
    format->transform =
        row_transform_new(options->rules, options->name, &format->map, options->def, error);
    if (!format->transform ||
        !rules_column_mapping(options->rules, options->name, &format->mapping, error))
        return NULL;
    format->binding =
        binding_new(row_transform_map(format->transform), row_transform_def(format->transform),
                    options->target, options->target_flavor, error);
    if (!format->binding || !choose_fields(format, options, error))
        return NULL;
    format_statements(format, options);
    return g_steal_pointer(&format);
}

void row_format_free(RowFormat *format)
{
    g_free(format->statements.select);
    g_free(format->statements.load);
    g_free(format->statements.insert_head);
    g_free(format->statements.insert_tail);
    g_free(format->statements.select_digests);
    g_free(format->statements.key_columns);
    g_array_unref(format->fields);
    g_array_unref(format->key_fields);
    g_clear_pointer(&format->mapping, column_mapping_free);
    binding_free(format->binding);
    row_transform_free(format->transform);
    g_free(format->map.columns);
    g_free(format);
}

const RowStatements *row_format_statements(const RowFormat *format)
{
    return &format->statements;
}

const RowFormatOptions *row_format_options(const RowFormat *format)
{
    return &format->options;
}

const Binding *row_format_binding(const RowFormat *format)
{
    return format->binding;
}

RowFormat *row_format_retarget(const RowFormat *format, const TargetTable *target, GError **error)
{
    RowFormatOptions options = format->options;
    options.target = target;
    return row_format_new(&options, error);
}

static bool is_enum_error(const CopiedField *field, Slice value)
{
    return field->kind != FIELD_STRING && field->bound->source->type == COLUMN_ENUM &&
           field->bound->target->type == COLUMN_ENUM && slice_equal(value, slice_of_string("0"));
}

unsigned row_format_remarks(const RowFormat *format)
{
    return format->remarks;
}

unsigned row_format_enum_errors(const RowFormat *format, const Slice *row)
{
    unsigned count = 0;
    for (guint i = 0; format->binding->has_enums && i < format->fields->len; i++) {
        const CopiedField *field = &g_array_index(format->fields, CopiedField, i);
        count += is_enum_error(field, row[field->column]);
    }
    return count;
}

static const char *json_types(const CopiedField *field, const Slice *row)
{
    return (const char *)row[field->column + 1].data;
}

/* The server gives NULL for a list that is longer than its max_allowed_packet. */
static bool lacks_json_types(const RowFormat *format, const CopiedField *field, const Slice *row)
{
    return !json_types(field, row) && !format->has_old_json;
}

bool row_format_loses_json_types(const RowFormat *format, const Slice *row)
{
    for (guint i = 0; format->has_old_json && i < format->fields->len; i++) {
        const CopiedField *field = &g_array_index(format->fields, CopiedField, i);
        if (field->kind == FIELD_JSON && row[field->column].data && !json_types(field, row))
            return true;
    }
    return false;
}

bool row_format_fits_line(const RowFormat *format, const Slice *row)
{
    FOR_EACH_ELEMENT (const CopiedField, field, format->fields)
        if (field->kind == FIELD_JSON && row[field->column].data &&
            (lacks_json_types(format, field, row) ||
             !json_text_is_exact(row[field->column], json_types(field, row))))
            return false;
    return true;
}

/* Turns *value, which is not NULL, into what is written. It may then point into *mapped. */
static bool convert(const RowFormat *format, const CopiedField *field, Slice *value,
                    GString **mapped, GError **error)
{
    if (field->kind == FIELD_LABEL)
        *value = slice_of(value->data + 1, value->size - 1);
    if (field->mapped) {
        *mapped = g_string_new(NULL);
        if (!column_mapping_apply(format->mapping, *value, *mapped, error))
            return false;
        *value = slice_of((*mapped)->str, (*mapped)->len);
    }
    if (field->convert_from) { /* a mapped value is UTF-8 already */
        *mapped = g_string_new(NULL);
        if (!tidb_text_convert(field->bound->target, field->convert_from, *value, *mapped, error))
            return false;
        *value = slice_of((*mapped)->str, (*mapped)->len);
    }
    if (!literal_needs_preparing(field->bound) && !field->bound->target->has_float_scale)
        return true;
    g_autofree char *respelt = NULL;
    if (!literal_prepare(format->binding, field->bound, *value, field->charset, &respelt, error))
        return false;
    if (!respelt && !field->is_sought)
        respelt = fit_float_limit(field->bound->target, *value);
    if (!respelt)
        return true;
    if (!*mapped)
        *mapped = g_string_new(NULL);
    if (!charset_encode(charset_find(field->charset), respelt, g_string_truncate(*mapped, 0),
                        error))
        return false;
    *value = slice_of((*mapped)->str, (*mapped)->len);
    return true;
}

static void append_escaped(GString *data, Slice value)
{
    static const char LETTERS[UINT8_MAX + 1] = {['\\'] = '\\', ['\t'] = 't', ['\n'] = 'n'};
    size_t plain = 0;
    for (size_t i = 0; i < value.size; i++) {
        if (!LETTERS[value.data[i]])
            continue;
        g_string_append_len(data, (const char *)value.data + plain, (gssize)(i - plain));
        g_string_append_c(data, '\\');
        g_string_append_c(data, LETTERS[value.data[i]]);
        plain = i + 1;
    }
    g_string_append_len(data, (const char *)value.data + plain, (gssize)(value.size - plain));
}

bool row_format_append_line(const RowFormat *format, const Slice *row, GString *data,
                            GError **error)
{
    for (guint i = 0; i < format->fields->len; i++) {
        const CopiedField *field = &g_array_index(format->fields, CopiedField, i);
        Slice value = row[field->column];
        g_autoptr(GString) mapped = NULL;
        if (value.data ? !convert(format, field, &value, &mapped, error)
                       : !literal_check_null(field->bound, error))
            return false;
        if (value.data)
            append_escaped(data, value);
        else
            g_string_append(data, "\\N");
        g_string_append_c(data, i + 1 < format->fields->len ? '\t' : '\n');
    }
    return true;
}

static bool append_value(const RowFormat *format, const CopiedField *field, const Slice *row,
                         GString *sql, GError **error)
{
    Slice value = row[field->column];
    if (!value.data) {
        g_string_append(sql, "NULL");
        return literal_check_null(field->bound, error);
    }
    if (is_enum_error(field, value)) {
        g_string_append(sql, VALUE_SQL_ENUM_ERROR);
        return true;
    }
    if (field->kind == FIELD_JSON && lacks_json_types(format, field, row)) {
        error_report(error, ERROR_COPY, "the source cannot list the types in a JSON document");
        return error_set_hint(error, "raise max_allowed_packet on the source");
    }
    size_t start = sql->len;
    if (field->kind == FIELD_JSON)
        return json_text_append_sql(sql, value, json_types(field, row), error) &&
               literal_check_json(format->binding, field->bound, sql, start, error);
    g_autoptr(GString) mapped = NULL;
    if (!convert(format, field, &value, &mapped, error))
        return false;
    if (field->kind == FIELD_NUMBER) {
        sql_append(sql, "%u", (uint64_t)g_ascii_strtoull((const char *)value.data, NULL, 10));
        return true;
    }
    const ColumnDef *source = field->bound->source, *target = field->bound->target;
    bool is_stored_form = takes_stored_form(source) || takes_stored_form(target);
    if (!fit_is_exact_number(source) || !fit_is_exact_number(target) ||
        !value_sql_number(sql, value))
        value_sql_string(sql, is_stored_form ? field->charset : NULL, value);
    return true;
}

static bool append_fields(const RowFormat *format, const GArray *fields, const Slice *row,
                          GString *sql, GError **error)
{
    g_string_append_c(sql, '(');
    for (guint i = 0; i < fields->len; i++) {
        const CopiedField *field = &g_array_index(fields, CopiedField, i);
        if (!append_value(format, field, row, g_string_append(sql, i > 0 ? "," : ""), error))
            return error_prefix(error, "column %s: ", field->bound->quoted_name);
    }
    g_string_append_c(sql, ')');
    return true;
}

bool row_format_append_values(const RowFormat *format, const Slice *row, GString *sql,
                              GError **error)
{
    return append_fields(format, format->fields, row, sql, error);
}

bool row_format_append_key(const RowFormat *format, const Slice *row, GString *sql, GError **error)
{
    return append_fields(format, format->key_fields, row, sql, error);
}
