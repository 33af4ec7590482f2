#include "meta/records/logged_writes.h"

#include "meta/schema/meta_internal.h"

/* Where every release has these columns. */
enum {
    COLUMN_TASK = 0,
    COLUMN_SOURCE_ID = 1,
    PROGRESS_SERVER_UUID = 10,
    INTENT_STATEMENT = 8,
};

/* The last image of the event's first row, with the key from the image before it. */
static Cell *read_row(const Event *event, const TableMap *map, GError **error)
{
    g_autofree Cell *before = g_new0(Cell, map->column_count);
    g_autofree Cell *after = g_new0(Cell, map->column_count);
    RowsEvent rows;
    if (!rows_open(event, &rows, error) || !rows_next(&rows, map, before, after, error))
        return NULL;
    for (unsigned i = 0; i < map->column_count && rows.kind == ROW_UPDATE; i++)
        if (after[i].state == CELL_ABSENT)
            after[i] = before[i];
    return g_steal_pointer(&after);
}

static char *cell_text(const Cell *cell)
{
    return cell->size ? g_strndup((const char *)cell->data, cell->size) : g_strdup("");
}

void author_clear(Author *author)
{
    g_free(author->task);
    g_free(author->source_id);
    g_free(author->read_from);
    *author = (Author){0};
}

bool logged_write_read_author(const Event *event, const TableMap *map, Author *author,
                              GError **error)
{
    if (strcmp(map->table, META_TABLE_PROGRESS) != 0 || map->column_count <= PROGRESS_SERVER_UUID)
        return true;
    g_autofree Cell *row = read_row(event, map, error);
    if (row && row[COLUMN_TASK].size)
        *author = (Author){cell_text(&row[COLUMN_TASK]), cell_text(&row[COLUMN_SOURCE_ID]),
                           cell_text(&row[PROGRESS_SERVER_UUID])};
    return row != NULL;
}

bool logged_write_read_intent(const Event *event, const TableMap *map, Statement **next,
                              GError **error)
{
    if (!g_str_equal(map->table, META_TABLE_INTENT) || map->column_count <= INTENT_STATEMENT)
        return true;
    g_autofree Cell *row = read_row(event, map, error);
    if (row && row[INTENT_STATEMENT].size > 0)
        *next = statement_parse(cell_bytes(&row[INTENT_STATEMENT]), &(SqlContext){0}, NULL);
    return row != NULL;
}

bool logged_write_is_of_writers(const TableMap *map)
{
    return g_str_equal(map->table, META_TABLE_WRITER);
}
