#include "ctl/output/ticker.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "ctl/output/output.h"
#include "lib/base/clock.h"

enum {
    BAR_COLUMNS = 20,
    LOG_INTERVAL_MS = 5000,
};

Ticker ticker_start(void)
{
    struct winsize size;
    return (Ticker){.columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0};
}

void ticker_erase(const Ticker *ticker)
{
    if (ticker->columns > 0 && ticker->line)
        fputs("\r\033[K", stderr);
}

void ticker_show(Ticker *ticker, const char *line)
{
    ticker_erase(ticker);
    if (ticker->columns > 0) {
        g_autofree char *plain = g_strescape(line, "\\\"");
        fprintf(stderr, "%.*s", ticker->columns - 1, plain);
    } else if (g_strcmp0(line, ticker->line) != 0 && clock_now_ms() >= ticker->next_log_ms) {
        output_note("%s", line);
        ticker->next_log_ms = clock_now_ms() + LOG_INTERVAL_MS;
    } else {
        return;
    }
    g_free(ticker->line);
    ticker->line = g_strdup(line);
}

void ticker_end(Ticker *ticker)
{
    ticker_erase(ticker);
    g_clear_pointer(&ticker->line, g_free);
}

void ticker_append_bar(GString *line, double percent)
{
    int filled = (int)(percent * BAR_COLUMNS / 100);
    g_string_append_c(line, '[');
    for (int column = 0; column < BAR_COLUMNS; column++)
        g_string_append_c(line, column < filled ? '#' : '.');
    g_string_append_c(line, ']');
}
