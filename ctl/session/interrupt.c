#include "ctl/session/interrupt.h"

#include <pthread.h>
#include <signal.h>

/* Ends the waiting thread. Nothing else here uses it. */
#define WAKE_SIGNAL SIGURG

struct Interrupt {
    Cancel *cancel;
    sigset_t awaited;
    sigset_t mask_before;
    pthread_t thread;
    int received;
};

static void *await_signals(void *data)
{
    Interrupt *interrupt = data;
    for (int number; sigwait(&interrupt->awaited, &number) == 0 && number != WAKE_SIGNAL;) {
        interrupt->received = number;
        cancel_fire(interrupt->cancel);
    }
    return NULL;
}

Interrupt *interrupt_start(Cancel *cancel)
{
    static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};
    Interrupt *interrupt = g_new0(Interrupt, 1);
    interrupt->cancel = cancel;
    sigemptyset(&interrupt->awaited);
    sigaddset(&interrupt->awaited, WAKE_SIGNAL);
    for (size_t i = 0; i < G_N_ELEMENTS(SIGNALS); i++) {
        struct sigaction action;
        if (sigaction(SIGNALS[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&interrupt->awaited, SIGNALS[i]);
    }
    pthread_sigmask(SIG_BLOCK, &interrupt->awaited, &interrupt->mask_before);
    int failure = pthread_create(&interrupt->thread, NULL, await_signals, interrupt);
    g_assert(failure == 0);
    return interrupt;
}

int interrupt_end(Interrupt *interrupt)
{
    pthread_kill(interrupt->thread, WAKE_SIGNAL);
    pthread_join(interrupt->thread, NULL);
    pthread_sigmask(SIG_SETMASK, &interrupt->mask_before, NULL);
    int received = interrupt->received;
    g_free(interrupt);
    return received;
}
