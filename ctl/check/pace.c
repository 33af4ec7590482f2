#include "ctl/check/pace.h"

#include <inttypes.h>

#include "ctl/output/output.h"
#include "lib/rpc/text_file.h"

struct PaceWatch {
    const char *path;
    LimitsParse *parse;
    CheckPace *pace;
    char *text; /* as last read */
    bool is_new;
    CheckLimits written;
};

PaceWatch *pace_watch_new(const char *path, const char *text, const CheckLimits *limits,
                          LimitsParse *parse, CheckPace *pace)
{
    PaceWatch *watch = g_new(PaceWatch, 1);
    *watch = (PaceWatch){path, parse, pace, g_strdup(text), false, *limits};
    return watch;
}

void pace_watch_free(PaceWatch *watch)
{
    g_free(watch->text);
    g_free(watch);
}

static void take_up(PaceWatch *watch)
{
    CheckLimits edited, limits = check_pace_limits(watch->pace);
    g_autoptr(GError) error = NULL;
    if (!watch->parse(slice_of_string(watch->text), watch->path, &edited, &error)) {
        output_note("warning: the pace stays as it is: %s", error->message);
        return;
    }
#define TAKE(field) (limits.field = (edited.field != watch->written.field ? edited : limits).field)
    TAKE(threads);
    TAKE(chunk_rows);
    TAKE(chunk_ms);
    TAKE(rows_per_second);
    TAKE(busy_threads);
#undef TAKE
    watch->written = edited;
    check_pace_set(watch->pace, &limits);
    output_note("%s was edited; only its pace is taken up: threads %u, chunk-size %" PRIu64
                ", rows-per-second %" PRIu64,
                watch->path, limits.threads, limits.chunk_rows, limits.rows_per_second);
}

void pace_watch_poll(PaceWatch *watch)
{
    g_autoptr(Arena) arena = arena_new();
    const char *text = g_file_test(watch->path, G_FILE_TEST_IS_REGULAR) /* a pipe would block */
                           ? file_read_text(arena, watch->path, NULL)
                           : NULL;
    if (!text)
        return;
    bool changed = !g_str_equal(text, watch->text);
    if (changed) {
        g_free(watch->text);
        watch->text = g_strdup(text);
    } else if (watch->is_new) {
        take_up(watch);
    }
    watch->is_new = changed;
}
