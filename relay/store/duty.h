/* What the operator has asked of a relay. */
#pragma once
#include <stdbool.h>

typedef struct Relay Relay;

typedef enum {
    DUTY_ON_DEMAND, /* fetch once a reader, the config or the files held say where to start */
    DUTY_ALWAYS,    /* failing those, start at the source's newest file */
    /* With these two it fetches nothing new. Readers get what it holds, and then wait. */
    DUTY_PAUSED,
    DUTY_STOPPED,
} RelayDuty;

static inline bool relay_duty_halts(RelayDuty duty)
{
    return duty == DUTY_PAUSED || duty == DUTY_STOPPED;
}
