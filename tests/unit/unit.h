/* Cmocka, with the headers that it needs before it. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#include <glib.h>

#define UNIT_TEST(name) static void name(G_GNUC_UNUSED void **state)

#define assert_contains(text, part)                                    \
    do {                                                               \
        const char *text_ = (text);                                    \
        if (!text_ || !strstr(text_, (part)))                          \
            fail_msg("\"%s\" lacks \"%s\"", text_ ? text_ : "", part); \
    } while (0)
