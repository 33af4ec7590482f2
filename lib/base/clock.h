/* Monotonic time in milliseconds, timed waits on it, and retry delays. */
#pragma once
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

int64_t clock_now_ms(void);

/* Initialises a condition variable for clock_wait_until. */
void clock_cond_init(pthread_cond_t *cond);
/* Like pthread_cond_wait; false once the deadline has passed. */
bool clock_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline_ms);

/* A delay that doubles from min_ms up to max_ms. Zero last_ms to start again. */
typedef struct {
    int64_t min_ms;
    int64_t max_ms;
    int64_t last_ms;
} Backoff;

int64_t backoff_next_ms(Backoff *backoff);
