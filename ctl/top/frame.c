#include "ctl/top/frame.h"

#include "lib/base/collections.h"
#include "lib/daemon/vitals.h"

enum {
    CELL_COUNT = 7,
    GAP = 2,
};

static const char PLAIN[] = "";
static const char BOLD[] = "\033[1m";
static const char INVERSE[] = "\033[7m";
static const char RED[] = "\033[31m";
static const char YELLOW[] = "\033[33m";

static const struct {
    const char *title;
    bool is_number;
} COLUMNS[CELL_COUNT] = {{"TASK", false},  {"SOURCE", false}, {"STATE", false},   {"LAG", true},
                         {"ROWS/S", true}, {"ROWS", true},    {"PROGRESS", false}};

typedef struct {
    const char *style;
    char *cells[CELL_COUNT + 1];
} TopRow;

typedef struct {
    TopScreen screen; /* zeroed for plain text */
    GString *text;
    unsigned lines;
} Frame;

static unsigned char_width(gunichar c)
{
    return g_unichar_iswide(c) ? 2 : !g_unichar_ismark(c);
}

static unsigned text_width(const char *text)
{
    unsigned width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += char_width(g_utf8_get_char(text));
    return width;
}

/* Writes what fits one line, and returns the rest. */
static const char *put_line(Frame *frame, const char *style, const char *text)
{
    TopScreen screen = frame->screen;
    if (screen.rows && frame->lines == screen.rows)
        return "";
    if (screen.rows)
        g_string_append_printf(frame->text, "\033[%u;1H\033[2K%s", ++frame->lines,
                               screen.coloured ? style : PLAIN);
    for (unsigned width = 0; *text; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);
        if (screen.columns && width > 0 && width + char_width(c) > screen.columns)
            break;
        width += char_width(c);
        g_string_append_unichar(frame->text, g_unichar_iscntrl(c) ? '?' : c);
    }
    g_string_append(frame->text, screen.rows ? "\033[m" : "\n");
    return text;
}

static void put_paragraph(Frame *frame, const char *style, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_auto(GStrv) lines = g_strsplit(valid, "\n", 0);
    for (char **line = lines; *line; line++)
        for (const char *rest = *line; *rest;)
            rest = put_line(frame, style, rest);
}

static char *format_number(const json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        return g_strdup("-");
    return g_strdup_printf("%" JSON_INTEGER_FORMAT, vitals_number(object, key));
}

static char *format_duration(const json_t *object, const char *key)
{
    long seconds = (long)vitals_number(object, key);
    if (!json_object_get(object, key))
        return g_strdup("-");
    if (seconds < 60)
        return g_strdup_printf("%lds", seconds);
    if (seconds < 3600)
        return g_strdup_printf("%ldm%02lds", seconds / 60, seconds % 60);
    return g_strdup_printf("%ldh%02ldm", seconds / 3600, seconds / 60 % 60);
}

static char *format_progress(const json_t *subtask)
{
    const json_t *copy = json_object_get(subtask, "copy");
    GString *text = g_string_new(NULL);
    if (json_object_get(subtask, "throttled"))
        g_string_append(text, "throttled, ");
    if (vitals_number(subtask, "locks") > 0)
        g_string_append(text, "DDL lock, ");
    const json_t *resync = json_array_get(json_object_get(subtask, "resyncs"), 0);
    if (resync)
        g_string_append_printf(text, "resync of %s %.0f%%, ", vitals_text(resync, "table"),
                               json_number_value(json_object_get(resync, "share")) * 100);
    if (!copy)
        return g_string_free(g_string_append(text, vitals_text(subtask, "position")), false);
    g_string_append_printf(text,
                           "%.1f%%, %" JSON_INTEGER_FORMAT " of %" JSON_INTEGER_FORMAT " tables",
                           json_number_value(json_object_get(copy, "share")) * 100,
                           vitals_number(copy, "tablesDone"), vitals_number(copy, "tables"));
    g_autofree char *left = format_duration(copy, "secondsLeft");
    if (vitals_number(copy, "secondsLeft") > 0)
        g_string_append_printf(text, ", %s left", left);
    return g_string_free(text, false);
}

static const char *style_of(const char *state)
{
    if (g_str_equal(state, "failed") || g_str_equal(state, "unreachable"))
        return RED;
    bool waits = g_str_equal(state, "retrying") || g_str_equal(state, "stalled") ||
                 g_str_equal(state, "paused");
    return waits ? YELLOW : PLAIN;
}

static TopRow row_of(const json_t *source, const json_t *subtask)
{
    const char *state = vitals_text(subtask, "state");
    return (TopRow){style_of(state),
                    {g_strdup(vitals_text(subtask, "task")), g_strdup(vitals_text(source, "id")),
                     g_strdup(state), format_duration(subtask, "lag"),
                     format_number(subtask, "rowsPerSecond"), format_number(subtask, "rows"),
                     format_progress(subtask)}};
}

static void clear_row(void *row)
{
    for (char **cell = ((TopRow *)row)->cells; *cell; cell++)
        g_free(*cell);
}

static int compare_rows(const void *left, const void *right)
{
    char *const *a = ((const TopRow *)left)->cells, *const *b = ((const TopRow *)right)->cells;
    int by_task = strcmp(a[0], b[0]);
    return by_task ? by_task : strcmp(a[1], b[1]);
}

static GArray *rows_of(const json_t *sources)
{
    GArray *rows = ARRAY_CLEARED_BY(TopRow, clear_row);
    for (size_t i = 0; i < json_array_size(sources); i++) {
        const json_t *source = json_array_get(sources, i);
        const json_t *subtasks = json_object_get(source, "subtasks");
        for (size_t k = 0; k < json_array_size(subtasks); k++) {
            TopRow row = row_of(source, json_array_get(subtasks, k));
            g_array_append_val(rows, row);
        }
    }
    g_array_sort(rows, compare_rows);
    TopRow titles = {.style = INVERSE};
    for (size_t i = 0; i < CELL_COUNT; i++)
        titles.cells[i] = g_strdup(COLUMNS[i].title);
    return g_array_prepend_val(rows, titles);
}

static void put_table(Frame *frame, const json_t *sources)
{
    g_autoptr(GArray) rows = rows_of(sources);
    unsigned widths[CELL_COUNT] = {0};
    for (guint i = 0; i < rows->len; i++)
        for (size_t k = 0; k < CELL_COUNT; k++)
            widths[k] = MAX(widths[k], text_width(g_array_index(rows, TopRow, i).cells[k]));
    FOR_EACH_ELEMENT (const TopRow, row, rows) {
        g_autoptr(GString) line = g_string_new(NULL);
        for (size_t k = 0; k < CELL_COUNT; k++) {
            int spare = (int)(widths[k] - text_width(row->cells[k]));
            int before = COLUMNS[k].is_number ? spare : 0;
            g_string_append_printf(line, "%*s%s%*s", before, "", row->cells[k],
                                   spare - before + GAP, "");
        }
        put_line(frame, row->style, g_strchomp(line->str));
    }
    if (rows->len == 1)
        put_line(frame, PLAIN, "There is no task.");
}

static void put_error(Frame *frame, const char *subject, const json_t *error)
{
    if (!error)
        return;
    put_line(frame, PLAIN, "");
    g_autofree char *text = g_strdup_printf("%s: %s", subject, vitals_text(error, "text"));
    put_paragraph(frame, RED, text);
    put_paragraph(frame, PLAIN, vitals_text(error, "hint"));
}

static void put_hold(Frame *frame, const char *subject, const json_t *hold)
{
    if (!hold)
        return;
    put_line(frame, PLAIN, "");
    g_autofree char *duration = format_duration(hold, "seconds");
    g_autofree char *text =
        g_strdup_printf("%s: throttled for %s: %s", subject, duration, vitals_text(hold, "msg"));
    put_paragraph(frame, YELLOW, text);
}

static void put_errors(Frame *frame, const json_t *source)
{
    const json_t *own = json_object_get(source, "error");
    put_error(frame, vitals_text(source, "id"), own);
    const json_t *subtasks = json_object_get(source, "subtasks");
    for (size_t i = 0; i < json_array_size(subtasks); i++) {
        const json_t *subtask = json_array_get(subtasks, i);
        const json_t *error = json_object_get(subtask, "error");
        g_autofree char *subject =
            g_strdup_printf("%s on %s", vitals_text(subtask, "task"), vitals_text(source, "id"));
        if (!json_equal(error, own))
            put_error(frame, subject, error);
        put_hold(frame, subject, json_object_get(subtask, "throttled"));
    }
}

static void put_sources(Frame *frame, const json_t *sources)
{
    put_table(frame, sources);
    for (size_t i = 0; i < json_array_size(sources); i++)
        put_errors(frame, json_array_get(sources, i));
}

char *top_frame_plain(const json_t *sources)
{
    Frame frame = {.text = g_string_new(NULL)};
    put_sources(&frame, sources);
    return g_string_free(frame.text, false);
}

char *top_frame_for_screen(const json_t *sources, const char *failure, TopScreen screen)
{
    Frame frame = {.screen = screen, .text = g_string_new(NULL)};
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *title = g_date_time_format(now, "Sluice  %T  (q ends this)");
    put_line(&frame, BOLD, title);
    put_line(&frame, PLAIN, "");
    if (failure)
        put_paragraph(&frame, RED, failure);
    else
        put_sources(&frame, sources);
    if (frame.lines < screen.rows)
        g_string_append_printf(frame.text, "\033[%u;1H\033[J", frame.lines + 1);
    return g_string_free(frame.text, false);
}
