/* tests/sim/runtime/fiber.h: threads that take turns on one real thread, under a virtual clock.
 * A fiber runs until it waits or yields, and the seed picks the next. The clock jumps ahead when
 * all are waiting, so a time-out costs nothing. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define MILLISECOND INT64_C(1000)
#define SECOND INT64_C(1000000)
#define NEVER INT64_MAX

/* What the operating system would know of a program. */
typedef struct {
    const char *name;
    int64_t frozen_until_us; /* none of its fibers runs before then */
    bool crashed;            /* it reaches no server any more, and only unwinds to free memory */
} Process;

typedef struct Fiber Fiber;
typedef void *FiberBody(void *data);

/* Runs body as a fiber, from time 0, and returns when all fibers have ended. */
void fibers_run(FiberBody *body, void *data);

/* process is NULL for a fiber of the simulator's own. name lasts until the run ends. */
Fiber *fiber_start(Process *process, const char *name, FiberBody *body, void *data);
void fiber_join(const Fiber *fiber);

Fiber *fiber_self(void);
Process *fiber_process(void);
const char *fiber_name(void);
int64_t fiber_now_us(void);

/* Waits for fiber_wake on that address. False if the deadline came first. */
bool fiber_wait(const void *address, int64_t deadline_us);
void fiber_wake(const void *address);
/* With 0, it only lets others run. */
void fiber_sleep(int64_t duration_us);
