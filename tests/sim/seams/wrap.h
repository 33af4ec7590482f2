/* tests/sim/seams/wrap.h: how a function of the product, or of a library, is replaced.
 * The files of this folder define __wrap_NAME, and CMakeLists.txt has the linker send calls there.
 */
#pragma once

/* Has the compiler compare the replacement with the original, and declares __real_NAME. */
#define REPLACES(name) extern __typeof__(name) __wrap_##name, __real_##name
