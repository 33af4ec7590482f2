/* The CheckStore of a check that has no cluster: one file of JSON lines, to which each save is
 * appended. A torn last line is dropped. The file is locked while it is open.
 */
#pragma once
#include "checker/scan/check.h"

typedef struct StateFile StateFile;
/* The file in directory for just this plan, made if need be. What it holds is dropped if `restart`
 * is set or it was begun over a week ago. ERROR_EXISTS if another check has it open. */
StateFile *state_file_open(const char *directory, const CheckPlan *plan, bool restart,
                           GError **error);
void state_file_free(StateFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StateFile, state_file_free)

CheckStore state_file_store(StateFile *file);
/* For a check that has ended, so that the next begins anew. */
bool state_file_remove(StateFile *file, GError **error);
