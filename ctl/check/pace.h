/* A check with no cluster follows edits to the limits in its file.
 * One thread uses a PaceWatch. */
#pragma once
#include "checker/scan/pace.h"

typedef bool LimitsParse(Slice text, const char *path, CheckLimits *limits, GError **error);

typedef struct PaceWatch PaceWatch;
/* text is the file as it was read, with these limits. It borrows path and pace. */
PaceWatch *pace_watch_new(const char *path, const char *text, const CheckLimits *limits,
                          LimitsParse *parse, CheckPace *pace);
void pace_watch_free(PaceWatch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PaceWatch, pace_watch_free)

/* Takes up an edit once two calls in a row have seen it, so that a file half written is passed
 * over. Only the limits that were edited change: the others may have come from flags. */
void pace_watch_poll(PaceWatch *watch);
