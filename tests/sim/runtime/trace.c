#include "tests/sim/runtime/trace.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/sim/runtime/fiber.h"
#include "tests/sim/runtime/random.h"
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

enum {
    LAST_STATEMENTS = 40, /* a failure shows no earlier ones */
    SHORT_LINE = 200,
    LONG_LINE = 2000,
};

typedef struct {
    int64_t time_us;
    const char *speaker;
    const char *text;
    size_t size;
    bool is_sql;
} Line;

static struct {
    uint64_t seed;
    char command[200];
    bool live;
    GArray *lines;
    GStringChunk *texts;
} story;

void trace_begin(uint64_t seed, const char *command, bool live)
{
    if (!story.lines) {
        story.lines = g_array_new(false, false, sizeof(Line));
        story.texts = g_string_chunk_new(1 << 16);
    }
    g_array_set_size(story.lines, 0);
    g_string_chunk_clear(story.texts);
    story.seed = seed;
    story.live = live;
    g_strlcpy(story.command, command, sizeof story.command);
}

/* The product writes its strings as x'6162', which nobody can read. */
static void print_line(const Line *line, size_t width)
{
    g_autoptr(GString) shown = g_string_new(NULL);
    const char *at = line->text, *end = at + line->size;
    for (bool in_hex = false; at < end && shown->len < width; at++) {
        int byte = (unsigned char)*at;
        if (line->is_sql && !in_hex && at + 1 < end && at[0] == 'x' && at[1] == '\'' &&
            !g_ascii_isalnum(at[-1])) {
            in_hex = true;
            byte = (unsigned char)*++at;
        } else if (in_hex && g_ascii_isxdigit(*at)) {
            byte = g_ascii_xdigit_value(at[0]) << 4 | g_ascii_xdigit_value(at[1]);
            at++;
        } else {
            in_hex = false;
        }
        if (byte != '`')
            g_string_append_c(shown, g_ascii_isprint(byte) ? (char)byte : ' ');
    }
    printf("%10.6f %-22s %s%s%s\n", (double)line->time_us / G_USEC_PER_SEC, line->speaker,
           line->is_sql ? "    " : "", shown->str, at < end ? "..." : "");
}

static void add_line(const char *text, size_t size, bool is_sql)
{
    Line line = {fiber_now_us(), fiber_name(), text, size, is_sql};
    g_array_append_val(story.lines, line);
    if (story.live)
        print_line(&line, LONG_LINE);
}

void trace(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    add_line(g_string_chunk_insert(story.texts, text), strlen(text), false);
}

void trace_sql(const char *sql, size_t size)
{
    add_line(sql, size, true);
}

uint64_t trace_digest(void)
{
    uint64_t digest = random_bits();
    for (guint i = 0; i < story.lines->len; i++) {
        const Line *line = &g_array_index(story.lines, Line, i);
        digest = digest * 31 + (uint64_t)line->time_us;
        for (size_t k = 0; k < line->size; k++)
            digest = digest * 31 + (unsigned char)line->text[k];
    }
    return digest;
}

static void print_story(void)
{
    guint statements_left = 0;
    for (guint i = 0; i < story.lines->len; i++)
        statements_left += g_array_index(story.lines, Line, i).is_sql;
    for (guint i = 0; i < story.lines->len; i++) {
        const Line *line = &g_array_index(story.lines, Line, i);
        if (!line->is_sql || statements_left-- <= LAST_STATEMENTS)
            print_line(line, SHORT_LINE);
    }
}

void fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *reason = g_strdup_vprintf(format, args);
    va_end(args);
    if (!story.live)
        print_story();
    printf("\nseed %" PRIu64 " failed: %s\nto repeat it, with every statement: %s --trace\n",
           story.seed, reason, story.command);
    fflush(stdout);
    _exit(1); /* the product's exit handlers would wait for fibers that never run again */
}

static void print_command(void)
{
    fflush(stdout);
    dprintf(STDOUT_FILENO, "\nseed %" PRIu64 " crashed; to repeat it: %s --trace\n", story.seed,
            story.command);
}

#ifdef __SANITIZE_ADDRESS__
void trace_catch_crashes(void)
{
    __sanitizer_set_death_callback(print_command);
}
#else
static void on_crash(int number)
{
    print_command();
    raise(number);
}

void trace_catch_crashes(void)
{
    static const int FATAL[] = {SIGSEGV, SIGBUS, SIGABRT, SIGTRAP, SIGILL, SIGFPE};
    struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < G_N_ELEMENTS(FATAL); i++)
        sigaction(FATAL[i], &action, NULL);
}
#endif
