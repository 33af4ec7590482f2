#include "tests/sim/runtime/random.h"

static uint64_t state;

void random_seed(uint64_t seed)
{
    state = seed;
    state = random_bits();
}

/* SplitMix64. */
uint64_t random_bits(void)
{
    uint64_t bits = state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

unsigned random_between(unsigned lowest, unsigned highest)
{
    return lowest + (unsigned)((random_bits() >> 32) * (highest - lowest + 1) >> 32);
}

bool random_one_in(unsigned chances)
{
    return random_between(1, chances) == 1;
}

int64_t random_duration_us(int64_t longest_us)
{
    unsigned scale_us = (unsigned)(longest_us >> random_between(0, 9));
    return random_between(scale_us / 2, scale_us);
}
