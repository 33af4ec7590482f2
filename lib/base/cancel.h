/* A one-way signal that ends blocking work. Callable from any thread.
 * A Cancel outlives everything that was given it. A NULL Cancel never fires. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Cancel Cancel;
Cancel *cancel_new(void);
void cancel_free(Cancel *cancel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cancel, cancel_free)

void cancel_fire(Cancel *cancel);
bool cancel_fired(const Cancel *cancel);
/* False, with ERROR_CANCELLED, once fired. */
bool cancel_check(const Cancel *cancel, GError **error);
/* Waits that long; false, with ERROR_CANCELLED, as soon as it fires. */
bool cancel_sleep(Cancel *cancel, int64_t milliseconds, GError **error);

/* wake runs when the signal fires, or at once if it has. It runs under the signal's lock: it must
 * not block or call back, and its caller must hold no lock that it takes. */
typedef void (*CancelWake)(void *data);
void cancel_watch(Cancel *cancel, CancelWake wake, void *data);
/* After this returns, the wake for data is not running and never will. */
void cancel_unwatch(Cancel *cancel, void *data);
