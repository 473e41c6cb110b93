/* For tests of checkers of invariants. */
#pragma once

#include <glib.h>
#include <string.h>

/* Sets `place` to `wrong`, expects `violation` to name a rule with `words` in it, and puts it back.
 */
#define expect_caught(violation, place, wrong, words)                                              \
    do {                                                                                           \
        __typeof__(place) right_ = (place);                                                        \
        (place) = (wrong);                                                                         \
        g_assert_nonnull(violation);                                                               \
        g_assert_nonnull(strstr(violation, words));                                                \
        (place) = right_;                                                                          \
        g_assert_null(violation);                                                                  \
    } while (0)
