/* The clauses that concern a table as a whole. */
#include "lib/db/quote.h"
#include "lib/sql/effect/fill_private.h"

#define HARMLESS_OPTIONS                                                                           \
    UPKEEP_OPTIONS "|" CHARSET_PHRASES "|COLLATE|ALGORITHM|LOCK|AUTO_INCREMENT|TABLESPACE|ENGINE|" \
                   "STORAGE|DATA DIRECTORY|INDEX DIRECTORY|PAGE_CHECKSUM|TRANSACTIONAL|ENCRYPTED|" \
                   "ENCRYPTION_KEY_ID|PAGE_COMPRESSED|PAGE_COMPRESSION_LEVEL|SECONDARY_ENGINE|"    \
                   "ENGINE_ATTRIBUTE|SECONDARY_ENGINE_ATTRIBUTE"
#define HARMLESS_WORDS                                                                  \
    "DEFAULT|FORCE|ENABLE KEYS|DISABLE KEYS|WITH VALIDATION|WITHOUT VALIDATION|REMOVE " \
    "PARTITIONING|UPGRADE PARTITIONING|SECONDARY_LOAD|SECONDARY_UNLOAD"

void fill_clear(Fill *fill)
{
    g_clear_pointer(&fill->reason, g_free);
}

void fill_note(const FillJudge *judge, bool keys, char *reason)
{
    Fill *fill = judge->fill;
    if (fill->reason && (fill->keys || !keys)) {
        g_free(reason);
        return;
    }
    g_free(fill->reason);
    fill->reason = reason;
    fill->keys = keys;
}

static void note_rows(const FillJudge *judge, const char *reason)
{
    fill_note(judge, false, g_strdup(reason));
}

bool fill_repair_changes_rows(const char *engine)
{
    return g_strcmp0(engine, "innodb") != 0;
}

static const char *engine_before(const FillJudge *judge)
{
    const TableDef *source = judge->source.before, *target = judge->target.before;
    return source && source->engine ? source->engine : target ? target->engine : NULL;
}

static bool stores_rows_as_given(const char *engine)
{
    static const char *const ENGINES[] = {"innodb", "myisam", "aria", "rocksdb", NULL};
    return engine && g_strv_contains(ENGINES, engine);
}

static void judge_options(const FillJudge *judge, Cursor tokens)
{
    Options options = {0};
    options_read(tokens, &options);
    g_autofree char *written = lexer_name(&tokens.list->lexer, options.engine, NULL);
    g_autofree char *engine = written ? g_ascii_strdown(written, -1) : NULL;
    const char *old = engine_before(judge);
    if (engine && g_strcmp0(engine, old) != 0 &&
        !(stores_rows_as_given(engine) && (!old || stores_rows_as_given(old))))
        note_rows(judge, "the change of engine may lose or alter rows");
    while (!cursor_done(&tokens)) {
        if (cursor_accept(&tokens, "ENGINE INNODB|" HARMLESS_WORDS))
            continue;
        if (!cursor_accept(&tokens, HARMLESS_OPTIONS)) {
            note_rows(judge, "a table option is not known to leave the rows as they are");
            return;
        }
        cursor_accept(&tokens, "=");
        cursor_skip(&tokens);
    }
}

/* The copy into a shadow table is an INSERT IGNORE. */
static bool copy_may_drop_rows(const FillJudge *judge, const Clause *clause)
{
    if (clause->kind != CLAUSE_DROP_COLUMN)
        return clause->adds && clause->kind != CLAUSE_ADD_COLUMN && clause->key != KEY_PLAIN;
    g_autofree char *name = lexer_name(&clause->rest.list->lexer, clause->name, NULL);
    return !name || fill_is_in_unique_key(judge->source.before, name);
}

static void judge_part(const FillJudge *judge, const Part *part)
{
    Clause clause = clause_of_part(judge->statement, part);
    if (judge->facts->copied && copy_may_drop_rows(judge, &clause))
        note_rows(judge, "the copy into the shadow table may have left out rows");
    if (clause.kind == CLAUSE_MODIFY_COLUMN || clause.detail == DETAIL_CONVERT ||
        cursor_contains(part->tokens, "ALGORITHM = COPY|ALGORITHM COPY"))
        fill_judge_copy(judge);
    if (clause.detail == DETAIL_CONVERT && cursor_contains(clause.rest, "DEFAULT"))
        note_rows(judge, "servers differ in which character set DEFAULT stands for");
    switch (clause.kind) {
    case CLAUSE_ADD_COLUMN:
    case CLAUSE_MODIFY_COLUMN:
        fill_judge_column(judge, part);
        break;
    case CLAUSE_ADD_PRIMARY_KEY:
        fill_judge_other_columns(judge);
        break;
    case CLAUSE_TRUNCATE_PARTITION:
    case CLAUSE_DROP_PARTITION:
    case CLAUSE_EXCHANGE_PARTITION:
        if (judge->facts->own_partitions && !judge->facts->same_server &&
            !cursor_sees(&clause.rest, "ALL"))
            note_rows(judge, "the partition may hold other rows on the target");
        break;
    case CLAUSE_CHARSET:
    case CLAUSE_COLLATION:
    case CLAUSE_ENGINE:
    case CLAUSE_ALGORITHM:
    case CLAUSE_OTHER:
        if (clause.detail == DETAIL_CONVERT)
            fill_judge_other_columns(judge);
        else if (!clause.words)
            judge_options(judge, clause.rest);
        else if (g_str_equal(clause.words, "REPAIR PARTITION") &&
                 fill_repair_changes_rows(engine_before(judge)))
            note_rows(judge, "REPAIR PARTITION may have dropped or changed rows");
        break;
    case CLAUSE_DROP_COLUMN:
    case CLAUSE_RENAME_COLUMN:
    case CLAUSE_COLUMN_DEFAULT:
    case CLAUSE_ADD_INDEX:
    case CLAUSE_DROP_INDEX:
    case CLAUSE_RENAME_INDEX:
    case CLAUSE_DROP_PRIMARY_KEY:
    case CLAUSE_ADD_FOREIGN_KEY:
    case CLAUSE_DROP_FOREIGN_KEY:
    case CLAUSE_CONSTRAINT:
    case CLAUSE_ADD_PARTITION:
    case CLAUSE_REORGANIZE_PARTITION:
    case CLAUSE_REBUILD_PARTITION:
    case CLAUSE_COALESCE_PARTITION:
    /* These two bring rows from elsewhere, which is for the caller to judge. */
    case CLAUSE_RENAME_TABLE:
    case CLAUSE_TABLESPACE_FILE:
        break;
    }
}

static TableDef *altered(const TableDef *before, const Statement *statement)
{
    return before ? table_def_alter(before, statement, NULL) : NULL;
}

bool statement_may_fill(const Statement *statement, const FillFacts *facts, Fill *fill)
{
    if (statement->sequence)
        return false;
    const TableDef *source = facts->source ? facts->source : facts->target;
    g_autoptr(TableDef) source_after = altered(source, statement);
    g_autoptr(TableDef) target_after =
        altered(facts->target, facts->sent ? facts->sent : statement);
    FillJudge judge = {
        statement, facts, {source, source_after}, {facts->target, target_after}, fill};
    for (unsigned i = 0; i < statement_part_count(statement); i++)
        if (!facts->keep || facts->keep[i])
            judge_part(&judge, statement_part_at(statement, i));
    FOR_EACH (const char, name, facts->drifting)
        fill_note(&judge, fill_is_in_unique_key(source_after, name),
                  sql_format("column %n was converted, and has another type on the target", name));
    if (cursor_sees(&statement->head, "ALTER IGNORE|ALTER ONLINE IGNORE"))
        note_rows(&judge, "ALTER IGNORE keeps the rows that each server reads first");
    return fill->reason != NULL;
}

Numbers statement_part_numbers(const Statement *statement, unsigned index, const TableDef *before,
                               char **column)
{
    const Part *part = statement_part_at(statement, index);
    if (part->visible.clause != CLAUSE_ADD_COLUMN && part->visible.clause != CLAUSE_MODIFY_COLUMN)
        return NUMBERS_NONE;
    PartReader reading = {statement, NULL, part, clause_of_part(statement, part), NULL};
    g_autoptr(GString) unused = g_string_new(NULL);
    ColumnExtras extras;
    g_autoptr(ColumnDef) new = meaning_append_column(unused, &reading, false, &extras);
    g_autofree char *name = lexer_name(&statement->list->lexer, reading.clause.name, NULL);
    if (!new || !name || !new->auto_increment)
        return NUMBERS_NONE;
    int at = table_def_find_column(before, name);
    if (reading.clause.adds ? at >= 0 && reading.clause.conditional
                            : at < 0 || table_def_column(before, (unsigned)at)->auto_increment)
        return NUMBERS_NONE;
    *column = g_steal_pointer(&name);
    return reading.clause.adds ? NUMBERS_ALL : NUMBERS_SOME;
}
