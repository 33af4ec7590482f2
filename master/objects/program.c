#include "master/objects/program.h"

#include "lib/db/quote.h"
#include "lib/sql/definition/canonical.h"
#include "lib/sql/definition/view_def.h"
#include "lib/sql/dialect/dialect.h"
#include "master/objects/sql_modes.h"

#define STRINGS_OF(program)                                                              \
    {                                                                                    \
        &(program)->type, &(program)->name.schema, &(program)->name.table,               \
            &(program)->definer.user, &(program)->definer.host, &(program)->table,       \
            &(program)->moment, &(program)->status, &(program)->result_collation,        \
            &(program)->sql_mode, &(program)->charset, &(program)->collation,            \
            &(program)->schema_collation, &(program)->time_zone, &(program)->parameters, \
            &(program)->traits, &(program)->comment, &(program)->body                    \
    }

Program *program_copy(const Program *program)
{
    Program *copy = g_memdup2(program, sizeof *program);
    char **strings[] = STRINGS_OF(copy);
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        *strings[i] = g_strdup(*strings[i]);
    return copy;
}

void program_free(Program *program)
{
    char **strings[] = STRINGS_OF(program);
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_free(*strings[i]);
    g_free(program);
}

char *program_label(const Program *program)
{
    g_autofree char *type = g_ascii_strdown(program->type, -1);
    return sql_format("%s %t", type, program->name.schema, program->name.table);
}

SqlContext program_context(const Program *program, const DbServer *server)
{
    return (SqlContext){.default_schema = program->name.schema,
                        .sql_mode = sql_modes_lexer_bits(program->sql_mode),
                        .server_version = server->version,
                        .mariadb = server_is_mariadb(server)};
}

char *program_format_create(const Program *program, const char *precedes)
{
    if (program->kind == OBJECT_VIEW)
        return g_strdup(program->body);
    g_autofree char *definer = account_name_format(&program->definer);
    GString *sql = g_string_new(NULL);
    sql_append(sql, "CREATE DEFINER=%s %s%s %t", definer, program->is_aggregate ? "AGGREGATE " : "",
               program->type, program->name.schema, program->name.table);
    if (program->kind == OBJECT_ROUTINE)
        sql_append(sql, "%s%s\n", program->parameters, program->traits);
    else if (program->kind == OBJECT_EVENT)
        sql_append(sql, " %s DISABLE%s DO ", program->traits, program->comment);
    else
        sql_append(sql, " %s ON %t FOR EACH ROW ", program->moment, program->name.schema,
                   program->table);
    if (precedes)
        sql_append(sql, "PRECEDES %n ", precedes);
    return g_string_free(g_string_append(sql, program->body), false);
}

char *program_format_drop(const Program *program)
{
    return sql_format("DROP %s IF EXISTS %t", program->type, program->name.schema,
                      program->name.table);
}

typedef struct {
    GString *out;
    const DbServer *source;
    const DbServer *target;
} FormWriter;

static void append_collation(const FormWriter *form, const char *collation)
{
    g_autofree char *lower = g_ascii_strdown(collation ? collation : "", -1);
    g_autofree char *there = dialect_collation(lower, form->source);
    g_autofree char *common = dialect_collation(there, form->target);
    g_autoptr(GString) name = g_string_new(common);
    g_string_replace(name, "utf8mb3_", "utf8_", 1);
    sql_append(form->out, "%s ", name->str);
}

/* is_printed says that the server has printed the text, with an integer's width or without. */
static void append_tokens(const FormWriter *form, const Program *program, const char *text,
                          bool is_printed)
{
    SqlContext context = program_context(program, form->target);
    g_autoptr(TokenList) list = token_list_new(slice_of_string(text ? text : ""), &context);
    for (Cursor cursor = cursor_of(list); !cursor_done(&cursor);) {
        bool is_integer = cursor_sees(&cursor, "TINYINT|SMALLINT|MEDIUMINT|INT|BIGINT|YEAR");
        Token token = cursor_peek(&cursor, 0);
        if (cursor_accept(&cursor, "COLLATE")) {
            g_autofree char *name = cursor_name(&cursor, NULL);
            append_collation(form, name);
        } else if (token.kind == TOKEN_WORD && token.text.data[0] == '_') {
            g_autofree char *name = cursor_name(&cursor, NULL); /* it may be an introducer */
            sql_append(form->out, "%n ", name ? name : "");
        } else {
            canonical_append_token(form->out, &cursor);
        }
        if (is_printed && is_integer && cursor_sees(&cursor, "("))
            cursor_skip(&cursor);
    }
    g_string_append_c(form->out, '\n');
}

static bool declares_text(const Program *program, const DbServer *server)
{
    if (program->kind == OBJECT_VIEW)
        return false;
    SqlContext context = program_context(program, server);
    g_autofree char *all = g_strconcat(program->body, "\n", program->parameters, NULL);
    g_autoptr(TokenList) list = token_list_new(slice_of_string(all), &context);
    return (program->parameters || cursor_contains(cursor_of(list), "DECLARE")) &&
           cursor_contains(cursor_of(list), "CHAR|CHARACTER|VARCHAR|TINYTEXT|TEXT|MEDIUMTEXT|"
                                            "LONGTEXT|LONG|ENUM|SET (");
}

bool program_needs_other_collation(const Program *program, const char *collation,
                                   const DbServer *server)
{
    g_autoptr(GString) own = g_string_new(NULL), other = g_string_new(NULL);
    append_collation(&(FormWriter){own, server, server}, program->schema_collation);
    append_collation(&(FormWriter){other, server, server}, collation);
    return !g_string_equal(own, other) && declares_text(program, server);
}

char *program_form(const Program *program, const DbServer *source, const DbServer *target)
{
    g_autofree char *definer = account_name_format(&program->definer);
    g_autofree char *modes = sql_modes_form(program->sql_mode);
    FormWriter form = {g_string_new(NULL), source, target};
    sql_append(form.out, "%s %s %s %q %q %q\n", program->type, definer, modes, program->time_zone,
               program->moment, program->table);
    append_collation(&form, program->collation);
    if (declares_text(program, target))
        append_collation(&form, program->schema_collation);
    g_autoptr(ViewDef) view =
        program->kind == OBJECT_VIEW ? view_def_parse(program->body, NULL) : NULL;
    if (view) {
        sql_append(form.out, "%u %s", (uint64_t)view->invoker, view->form);
    } else {
        append_tokens(&form, program, program->parameters, false);
        append_tokens(&form, program, program->traits, true);
        append_tokens(&form, program, program->comment, false);
        append_tokens(&form, program, program->body, false);
    }
    return g_string_free(form.out, false);
}
