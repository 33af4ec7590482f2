/* tests/sim/runtime/random.h: the one source of chance. A seed decides all that follows. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

void random_seed(uint64_t seed);
uint64_t random_bits(void);
/* Both ends are possible. */
unsigned random_between(unsigned lowest, unsigned highest);
bool random_one_in(unsigned chances);
/* Up to longest_us. Short times are as likely as long ones, on a logarithmic scale. */
int64_t random_duration_us(int64_t longest_us);
