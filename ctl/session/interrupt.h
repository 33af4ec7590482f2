/* Turns SIGINT, SIGTERM and SIGHUP into a Cancel, for as long as it lives. Create it on the main
 * thread before any other starts, since threads inherit what it blocks. */
#pragma once
#include "lib/base/cancel.h"

typedef struct Interrupt Interrupt;
/* A signal that was set to be ignored, as by nohup, stays so. */
Interrupt *interrupt_start(Cancel *cancel);
/* Returns the signal that came, or 0. */
int interrupt_end(Interrupt *interrupt);
