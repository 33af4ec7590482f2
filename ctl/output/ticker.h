/* One line of progress on stderr: redrawn on a terminal, else written now and then.
 */
#pragma once
#include <glib.h>
#include <stdint.h>

typedef struct {
    int columns; /* 0 unless stderr is a terminal */
    char *line;  /* as last shown */
    int64_t next_log_ms;
} Ticker;

Ticker ticker_start(void);
/* Takes the line off the terminal, so that something else can be written. */
void ticker_erase(const Ticker *ticker);
void ticker_show(Ticker *ticker, const char *line);
/* Erases it, for good. */
void ticker_end(Ticker *ticker);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ticker, ticker_end)

/* [#####...............] */
void ticker_append_bar(GString *line, double percent);
