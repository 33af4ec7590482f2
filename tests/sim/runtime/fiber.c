/* A context gives each stack its start. After that, _longjmp switches between them, which unlike
 * swapcontext makes no system call. Its fortified form refuses to change stacks. */
#undef _FORTIFY_SOURCE
#include "tests/sim/runtime/fiber.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/sim/runtime/pool.h"
#include "tests/sim/runtime/random.h"
#include "tests/sim/runtime/trace.h"
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(saved, bottom, size) ((void)(saved))
#define __sanitizer_finish_switch_fiber(saved, bottom, size) ((void)(saved))
#endif

enum {
    STACK_BYTES = 512 << 10,
    GUARD_BYTES = 64 << 10,
    MOST_SWITCHES = 2000000,
};

/* It runs one fiber after another, and is kept from run to run. */
typedef struct Stack {
    jmp_buf resume;
    bool has_run;
    const void *bottom;
    size_t size;
    struct Stack *next_spare;
} Stack;

struct Fiber {
    Process *process;
    const char *name;
    FiberBody *body;
    void *data;
    Stack *stack;
    const void *awaited; /* NULL once it has been woken */
    int64_t due_us;
    bool ended;
};

static Stack main_stack = {.has_run = true};
static Fiber outside = {.name = "", .stack = &main_stack}; /* the caller of fibers_run */

static struct {
    Fiber *running;
    List alive;
    Stack *spare;
    int64_t now_us;
    unsigned switches;
} scheduler = {.running = &outside};

static void run_fibers_on_this_stack(void);

static void enter(Stack *stack)
{
    static ucontext_t start;
    if (stack->has_run)
        _longjmp(stack->resume, 1);
    stack->has_run = true;
    getcontext(&start);
    start.uc_stack = (stack_t){.ss_sp = (void *)stack->bottom, .ss_size = stack->size};
    makecontext(&start, run_fibers_on_this_stack, 0);
    setcontext(&start);
}

/* AddressSanitizer tells where the stack that was left lies. The first is the main one. */
static void finish_switch(void *saved)
{
    __sanitizer_finish_switch_fiber(saved, main_stack.size ? NULL : &main_stack.bottom,
                                    main_stack.size ? NULL : &main_stack.size);
}

static void switch_to(Fiber *next)
{
    Stack *left = scheduler.running->stack;
    scheduler.running = next;
    if (next->stack == left)
        return;
    void *saved = NULL;
    if (_setjmp(left->resume) == 0) {
        __sanitizer_start_switch_fiber(&saved, next->stack->bottom, next->stack->size);
        enter(next->stack);
    }
    finish_switch(saved);
}

/* One of those that are due first, each as likely as the others. */
static Fiber *choose_next(void)
{
    Fiber *chosen = &outside;
    int64_t earliest_us = NEVER;
    for (unsigned i = 0, equals = 0; i < scheduler.alive.count; i++) {
        Fiber *fiber = scheduler.alive.items[i];
        int64_t due_us = MAX(fiber->due_us, scheduler.now_us);
        if (due_us <= earliest_us && fiber->process)
            due_us = MAX(due_us, fiber->process->frozen_until_us);
        if (due_us == NEVER || due_us > earliest_us)
            continue;
        equals = due_us < earliest_us ? 1 : equals + 1;
        earliest_us = due_us;
        if (equals == 1 || random_one_in(equals))
            chosen = fiber;
    }
    if (chosen == &outside && scheduler.alive.count > 0)
        fail("deadlock: %s and %u other threads wait for ever",
             ((Fiber *)scheduler.alive.items[0])->name, scheduler.alive.count - 1);
    if (++scheduler.switches > MOST_SWITCHES)
        fail("the threads spin without waiting");
    /* Running takes time too, or a loop that polls the clock would never end. */
    if (chosen != &outside)
        scheduler.now_us = earliest_us + 1;
    return chosen;
}

static void run_fibers_on_this_stack(void)
{
    finish_switch(NULL);
    for (;;) {
        Fiber *fiber = scheduler.running;
        fiber->body(fiber->data);
        fiber->ended = true;
        list_remove(&scheduler.alive, fiber);
        fiber_wake(fiber);
        fiber->stack->next_spare = scheduler.spare;
        scheduler.spare = fiber->stack;
        switch_to(choose_next());
    }
}

static Stack *take_stack(void)
{
    Stack *stack = scheduler.spare;
    if (stack) {
        scheduler.spare = stack->next_spare;
        return stack;
    }
    char *memory = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory, GUARD_BYTES, PROT_NONE) != 0)
        fail("there is no memory for another stack");
    stack = g_new0(Stack, 1);
    stack->bottom = memory + GUARD_BYTES;
    stack->size = STACK_BYTES;
    return stack;
}

Fiber *fiber_start(Process *process, const char *name, FiberBody *body, void *data)
{
    Fiber *fiber = pool_new(Fiber, 1);
    *fiber = (Fiber){process, name, body, data, .stack = take_stack()};
    list_push(&scheduler.alive, fiber);
    return fiber;
}

void fibers_run(FiberBody *body, void *data)
{
    scheduler.alive = (List){0};
    scheduler.now_us = 0;
    scheduler.switches = 0;
    switch_to(fiber_start(NULL, "simulator", body, data));
}

void fiber_join(const Fiber *fiber)
{
    while (!fiber->ended)
        fiber_wait(fiber, NEVER);
}

Fiber *fiber_self(void)
{
    return scheduler.running;
}

Process *fiber_process(void)
{
    return scheduler.running->process;
}

const char *fiber_name(void)
{
    return scheduler.running->name;
}

int64_t fiber_now_us(void)
{
    return scheduler.now_us;
}

bool fiber_wait(const void *address, int64_t deadline_us)
{
    Fiber *self = scheduler.running;
    if (self == &outside)
        fail("something waits outside a run");
    self->awaited = address;
    self->due_us = deadline_us;
    switch_to(choose_next());
    return g_steal_pointer(&self->awaited) == NULL;
}

void fiber_wake(const void *address)
{
    for (unsigned i = 0; i < scheduler.alive.count; i++) {
        Fiber *fiber = scheduler.alive.items[i];
        if (fiber->awaited == address) {
            fiber->awaited = NULL;
            fiber->due_us = 0;
        }
    }
}

void fiber_sleep(int64_t duration_us)
{
    fiber_wait(&outside, scheduler.now_us + duration_us);
}
