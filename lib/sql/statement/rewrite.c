/* Writes DDL out again byte for byte, but for its table names and version comments. */
#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/sql/statement/statement_internal.h"

typedef struct {
    const Statement *statement;
    const Router *router;
    GString *out;
    bool joinable; /* what was written last could run into a word or a quote */
    bool edited;   /* what was written last did not stand just before the next token */
} DdlWriter;

/* Writes the spaces and comments that stand before a token. */
static void write_gap(DdlWriter *writer, unsigned index, bool replaced)
{
    const Statement *statement = writer->statement;
    Token token = token_list_at(statement->list, index);
    Slice before =
        index ? token_list_at(statement->list, index - 1).text : slice_of(statement->text, 0);
    const uint8_t *start = before.data + before.size;
    GString *out = writer->out;
    if (out->len == 0 && (index > 0 || token.after_version_mark))
        return;
    if (token.after_version_mark) /* a space after two minus signs would open a comment */
        g_string_append(out, out->str[out->len - 1] == '-' ? "/**/" : " ");
    else if (start < token.text.data)
        g_string_append_len(out, (const char *)start, token.text.data - start);
    else if (writer->joinable && (replaced || (writer->edited && token.kind != TOKEN_SYMBOL)))
        g_string_append_c(out, ' ');
}

static void write_words(DdlWriter *writer, const char *words)
{
    g_string_append(writer->out, words);
    writer->joinable = writer->edited = true;
}

static bool write_names(DdlWriter *writer, const char *utf8, GError **error)
{
    writer->joinable = writer->edited = true;
    if (charset_encode(writer->statement->list->lexer.charset, utf8, writer->out, error))
        return true;
    return error_set_hint(error, "give the statement to run instead with sql-replace");
}

static bool write_tokens(DdlWriter *writer, Cursor cursor, GError **error);

static bool write_mark(DdlWriter *writer, const Mark *mark, Cursor *cursor, GError **error)
{
    g_autoptr(GString) name = g_string_new(NULL);
    bool renamed = false;
    if (!mark_append(mark, writer->router, name, &renamed, error))
        return false;
    if (mark->role != MARK_OMITTED)
        write_gap(writer, cursor->at, true);
    cursor->at = mark->end;
    if (!write_names(writer, name->str, error))
        return false;
    if (mark->role != MARK_SOURCE || !renamed)
        return true;
    Cursor partitions = {cursor->list, mark->end, mark->alias_at};
    cursor->at = mark->alias_at;
    g_autofree char *alias = sql_format(" AS %n", mark->name.table);
    return write_tokens(writer, partitions, error) && write_names(writer, alias, error);
}

static bool write_tokens(DdlWriter *writer, Cursor cursor, GError **error)
{
    while (!cursor_done(&cursor)) {
        const Mark *mark = statement_mark_at(writer->statement, &cursor);
        if (mark) {
            if (!write_mark(writer, mark, &cursor, error))
                return false;
            continue;
        }
        write_gap(writer, cursor.at, false);
        Token token = cursor_next(&cursor);
        g_string_append_len(writer->out, (const char *)token.text.data, (gssize)token.text.size);
        writer->joinable = token.kind != TOKEN_SYMBOL;
        writer->edited = false;
    }
    return true;
}

static bool write_head(DdlWriter *writer, GError **error)
{
    const Statement *statement = writer->statement;
    if (!write_tokens(writer, statement->head, error))
        return false;
    write_words(writer, statement->conditional ? "" : statement_guard(statement));
    if (!statement->object.schema)
        return true;
    g_auto(TableName) to = {0};
    if (!router_route(writer->router, &statement->object, &to, error))
        return false;
    g_autofree char *name = sql_format(" %n", to.schema);
    return write_names(writer, name, error);
}

static bool write_kept_parts(DdlWriter *writer, const bool *keep, GError **error)
{
    bool first = true;
    for (unsigned i = 0; i < statement_part_count(writer->statement); i++) {
        const Part *part = statement_part_at(writer->statement, i);
        if (!keep[i])
            continue;
        if (!first && !cursor_sees(&part->tokens, "PARTITION BY|REMOVE PARTITIONING"))
            write_words(writer, ",");
        if (part->listed)
            write_words(writer, " ADD");
        if (part->listed_conditional && part->visible.clause == CLAUSE_ADD_COLUMN)
            write_words(writer, " IF NOT EXISTS");
        writer->joinable = writer->edited = true;
        if (!write_tokens(writer, part->tokens, error))
            return false;
        first = false;
    }
    return true;
}

GString *statement_rewrite(const Statement *statement, const bool *keep, const Router *router,
                           GError **error)
{
    unsigned count = statement_part_count(statement), kept = 0;
    for (unsigned i = 0; i < count; i++)
        kept += !keep || keep[i];
    if (kept == 0) {
        error_report(error, ERROR_ARGUMENT, "there is no DDL to rewrite");
        return NULL;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    DdlWriter writer = {.statement = statement, .router = router, .out = out};
    Cursor all_parts = {statement->list, statement->head.end, statement->tail.at};
    bool written = statement_check_supported(statement, error) && write_head(&writer, error) &&
                   (kept == count ? write_tokens(&writer, all_parts, error)
                                  : write_kept_parts(&writer, keep, error)) &&
                   write_tokens(&writer, statement->tail, error);
    return written ? g_steal_pointer(&out) : NULL;
}
