/* One picture of `dmctl top`, from the result of vitals_of_sources. No I/O. Control characters in
 * users' text are shown as "?". g_free the results. */
#pragma once
#include <stdbool.h>

#include "lib/rpc/json.h"

typedef struct {
    unsigned columns;
    unsigned rows;
    bool coloured;
} TopScreen;

char *top_frame_plain(const json_t *sources);
/* Overwrites the whole screen, and is cut to fit it. A failure is shown in place of sources. */
char *top_frame_for_screen(const json_t *sources, const char *failure, TopScreen screen);
