/* One line per event, to stderr or a file. Callable from any thread.
 * Control characters are escaped, so users' text cannot forge a line. */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef enum {
    LOG_DEBUG,
    LOG_INFO,
    LOG_WARN,
    LOG_ERROR,
    LOG_AUDIT, /* written at every level */
} LogLevel;

/* Call before any thread starts. level is one of DM's names; a NULL or empty path means stderr. */
bool log_open(const char *level, const char *path, GError **error);
/* Likewise: "text", as at the start, or "json". NULL changes nothing. */
bool log_set_format(const char *format, GError **error);
bool log_is_json(void);
bool log_has_file(void);
void log_write(LogLevel level, const char *format, ...) G_GNUC_PRINTF(2, 3);

#define log_info(...) log_write(LOG_INFO, __VA_ARGS__)
#define log_warn(...) log_write(LOG_WARN, __VA_ARGS__)
#define log_error(...) log_write(LOG_ERROR, __VA_ARGS__)
#define log_audit(...) log_write(LOG_AUDIT, __VA_ARGS__)
