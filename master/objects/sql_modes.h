/* A program's sql_mode on another server. Pure. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    bool (*has)(void *data, const char *mode); /* whether the target takes it */
    void *data;
    bool changes_family; /* from MariaDB to MySQL, or the reverse */
} ModeTarget;

/* Without the modes that the target lacks. Fails if one of those changes what a program does. */
char *sql_modes_respell(const char *modes, const ModeTarget *target, GError **error);
/* Those that decide what a program does, sorted. g_free it. */
char *sql_modes_form(const char *modes);
/* For an SqlContext. */
uint64_t sql_modes_lexer_bits(const char *modes);
