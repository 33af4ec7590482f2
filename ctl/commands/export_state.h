/* An export's state.json, which holds what commands have set and no source or task file says: the
 * relays and subtasks of an ExportConfigsResponse. */
#pragma once
#include "ctl/session/session.h"

#define EXPORT_STATE_FILE "state.json"

/* g_free it. */
char *export_state_format(const Pb__ExportConfigsResponse *all);
/* Fills the two lists of *all, in arena. They stay empty if there is no such file. */
bool export_state_read(Arena *arena, const char *path, Pb__ExportConfigsResponse *all,
                       GError **error);
