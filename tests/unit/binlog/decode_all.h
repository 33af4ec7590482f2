/* Runs every decoder that applies over a run of events, for the mutation test and the fuzz target.
 * Checksums are not verified, so damage reaches the decoders. */
#pragma once
#include "lib/base/bytes.h"

/* Returns how many calls failed. Aborts if a failure is not one that the headers promise. */
unsigned decode_all(Slice events);
