/* tests/sim/runtime/trace.h: the story of one run, and its end if something is wrong. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Forgets the last run. command repeats this one, and is copied. With live, every line is printed
 * as it comes; otherwise only a failure prints any. */
void trace_begin(uint64_t seed, const char *command, bool live);
/* Each line gets the time, and the name of the running fiber. */
void trace(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* sql lasts until the run ends. */
void trace_sql(const char *sql, size_t size);
/* Two runs that went differently have different digests. */
uint64_t trace_digest(void);

/* Prints the trace, the reason, the seed and the command, and ends the program. */
G_NORETURN void fail(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Has a crash of the program print the seed and the command too. */
void trace_catch_crashes(void);
