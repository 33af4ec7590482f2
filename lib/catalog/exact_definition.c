#include "lib/catalog/exact_definition.h"

#include "lib/catalog/column_probe.h"
#include "lib/catalog/definition.h"
#include "lib/db/quote.h"
#include "lib/fit/fit.h"
#include "lib/sql/definition/show_create.h"

/* A new text, made from left to right by replacing literals of the old. */
typedef struct {
    Db *db;
    const TableName *name;
    bool mariadb;
    GString *text;
    const char *rest; /* of the old text */
    char *loss;
} DefinitionRewrite;

/* Passes over the literal. The caller appends what takes its place. */
static GString *replace(DefinitionRewrite *rewrite, const ShownLiteral *literal)
{
    const char *start = (const char *)literal->text.data;
    g_string_append_len(rewrite->text, rewrite->rest, start - rewrite->rest);
    rewrite->rest = start + literal->text.size;
    return rewrite->text;
}

static void start(DefinitionRewrite *rewrite, const char *text)
{
    g_string_truncate(rewrite->text, 0);
    rewrite->rest = text;
}

static char *finish(const DefinitionRewrite *rewrite)
{
    return g_utf8_make_valid(g_string_append(rewrite->text, rewrite->rest)->str, -1);
}

/* column may be NULL. */
static void note_loss(DefinitionRewrite *rewrite, const char *what, const ColumnDef *column)
{
    if (!rewrite->loss)
        rewrite->loss = column ? sql_format("%s of column %n", what, column->name) : g_strdup(what);
}

static char *read_unconverted(Db *db, const TableName *name, GError **error)
{
    g_autofree char *text = definition_read_text(db, name, error);
    if (!text || !strchr(text, '?') || !db_can(db, CONVERTS_SHOWN_DEFINITIONS))
        return g_steal_pointer(&text);
    if (!db_exec(db, error,
                 "SET @sluice_results=@@character_set_results, character_set_results=binary"))
        return NULL;
    g_autofree char *raw = definition_read_text(db, name, error);
    bool restored = db_exec(db, raw ? error : NULL, "SET character_set_results=@sluice_results");
    return restored ? g_steal_pointer(&raw) : NULL;
}

/* Strings that are not UTF-8 become hex. With no introducer, that is right only for bytes. */
static char *spell_bytes(DefinitionRewrite *rewrite, const char *raw, GError **error)
{
    g_autoptr(GArray) literals = show_create_literals(raw, rewrite->mariadb, error);
    start(rewrite, raw);
    FOR_EACH_ELEMENT (const ShownLiteral, literal, literals) {
        if (g_utf8_validate_len((const char *)literal->text.data, literal->text.size, NULL))
            continue;
        if (literal->introduced || literal->place == LITERAL_DEFAULT ||
            literal->place == LITERAL_IN_PARTITION)
            quote_hex(g_string_append_c(replace(rewrite, literal), ' '),
                      slice_of(literal->value->str, literal->value->len));
        else if (literal->place == LITERAL_LABEL)
            note_loss(rewrite, "a label that is not text", NULL);
        else if (literal->place == LITERAL_IN_EXPRESSION)
            note_loss(rewrite, "the character set of a string in an expression", NULL);
    }
    return literals ? finish(rewrite) : NULL;
}

static bool is_same_float(const char *quoted, const ShownLiteral *literal)
{
    return (float)g_ascii_strtod(quoted + 1, NULL) ==
           (float)g_ascii_strtod(literal->value->str, NULL);
}

static bool restore_default(DefinitionRewrite *rewrite, const ColumnDef *column,
                            const ShownLiteral *literal, GError **error)
{
    g_autofree char *limit =
        fit_float_limit(column, slice_of(literal->value->str, literal->value->len));
    if (limit)
        sql_append(replace(rewrite, literal), "%q", limit);
    /* MySQL 8 prints hex where other servers lose characters. Both get the same spelling. */
    bool is_hex_text =
        literal->is_hex && column->charset && !fit_is_binary(column) && column->type != COLUMN_TEXT;
    if (!is_hex_text && !show_create_may_alter(column, literal))
        return true;
    g_autofree char *value = NULL;
    if (!column_probe_default(rewrite->db, rewrite->name, column, &value, error))
        return false;
    if (!value && !is_hex_text)
        note_loss(rewrite, "the default", column);
    if (value && !(column->type == COLUMN_FLOAT && is_same_float(value, literal)))
        g_string_append(replace(rewrite, literal), value);
    return true;
}

/* literals has one for each member. */
static bool restore_labels(DefinitionRewrite *rewrite, const ColumnDef *column,
                           const ShownLiteral *literals, GError **error)
{
    g_autoptr(GPtrArray) labels = NULL;
    for (guint i = 0; i < column->members->len; i++) {
        if (!show_create_may_alter(column, &literals[i]))
            continue;
        if (!labels)
            labels = column_probe_labels(rewrite->db, rewrite->name, column, error);
        if (!labels)
            return false;
        g_autoptr(GString) unknown = g_string_new(column->members->pdata[i]);
        g_string_replace(unknown, "?", UNKNOWN_CHARACTER, 0);
        if (!labels->pdata[i])
            note_loss(rewrite, "a label", column);
        sql_append(replace(rewrite, &literals[i]), "%q",
                   labels->pdata[i] ? labels->pdata[i] : unknown->str);
    }
    return true;
}

static char *restore_values(DefinitionRewrite *rewrite, const char *text, LabelReading labels,
                            GError **error)
{
    g_autoptr(TableDef) def = table_def_parse(text, rewrite->mariadb, error);
    g_autoptr(GArray) literals = def ? show_create_literals(text, rewrite->mariadb, error) : NULL;
    start(rewrite, text);
    for (guint i = 0; literals && i < literals->len; i++) {
        const ShownLiteral *literal = &g_array_index(literals, ShownLiteral, i);
        if (literal->column >= def->columns->len)
            continue;
        const ColumnDef *column = table_def_column(def, literal->column);
        if (literal->place == LITERAL_DEFAULT && !restore_default(rewrite, column, literal, error))
            return NULL;
        if (literal->place != LITERAL_LABEL || labels == LABELS_AS_SHOWN || !column->members ||
            i + column->members->len > literals->len)
            continue;
        if (!restore_labels(rewrite, column, literal, error))
            return NULL;
        i += column->members->len - 1;
    }
    return literals ? finish(rewrite) : NULL;
}

char *exact_definition_read_text(Db *db, const TableName *name, LabelReading labels, char **loss,
                                 GError **error)
{
    g_autoptr(GString) buffer = g_string_new(NULL);
    DefinitionRewrite rewrite = {
        .db = db, .name = name, .mariadb = db_is_mariadb(db), .text = buffer};
    g_autofree char *raw = read_unconverted(db, name, error);
    g_autofree char *valid = raw ? spell_bytes(&rewrite, raw, error) : NULL;
    char *text = valid ? restore_values(&rewrite, valid, labels, error) : NULL;
    if (loss && text)
        *loss = g_steal_pointer(&rewrite.loss);
    g_free(rewrite.loss);
    return text;
}

TableDef *exact_definition_read(Db *db, const TableName *name, LabelReading labels, GError **error)
{
    g_autofree char *text = exact_definition_read_text(db, name, labels, NULL, error);
    return text ? table_def_parse(text, db_is_mariadb(db), error) : NULL;
}
