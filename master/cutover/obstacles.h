/* What stands in the way of a cutover and will not go by waiting, and which of it the user has
 * accepted. An obstacle's ID is a digest of its text, so it is the same in each run. The list is
 * the array `obstacles` of cutover's reply. */
#pragma once
#include <stdbool.h>

#include "lib/rpc/json.h"
#include "proto/cutover.pb-c.h"

typedef struct {
    const char *kind;
    const char *text;
    const char *hint;
    bool allows_no_verdict;
} Obstacle;

/* accepted has the IDs and kinds of --accept. */
void obstacles_add(json_t *list, const Obstacle *obstacle, const char *const *accepted);
/* Those of an inspection, and those of a check's `omissions`, which may be NULL. */
void obstacles_add_inspected(json_t *list, const Pb__CutoverResponse *inspection,
                             const char *const *accepted);
void obstacles_add_omitted(json_t *list, const json_t *omissions, const char *const *accepted);
size_t obstacles_count(const json_t *list, bool accepted);
/* Whether any unaccepted obstacle is certain, and not just a doubt. */
bool obstacles_are_certain(const json_t *list);
/* The first few texts of those that are accepted, or of the others. g_free it. */
char *obstacles_describe(const json_t *list, bool accepted);
/* The hints for the unaccepted obstacles, on lines of their own. g_free it. */
char *obstacles_hint(const json_t *list, const char *command, const char *task);
