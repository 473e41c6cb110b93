/* The two ways to fail: an assertion for our bugs, a GError for everything else. */
#pragma once

#include <glib.h>

/* Kept in release builds: a run that goes on past a broken invariant prints wrong numbers. */
#define ORCA_CHECK(condition)                                                                      \
    (G_LIKELY(condition) ? (void)0 : orca_check_failed(__FILE__, __LINE__, #condition))

G_NORETURN void orca_check_failed(const char *file, int line, const char *condition);

/* For a checker of invariants, which gives the rule that is broken, or NULL. */
static inline void orca_check_rule(const char *file, int line, const char *broken)
{
    if (broken != NULL)
        orca_check_failed(file, line, broken);
}

#define ORCA_CHECK_INVARIANTS(violation) orca_check_rule(__FILE__, __LINE__, violation)

/* Messages read "file:line: cause; fix". A code is the exit status that it leads to. */
#define SPYHOP_ERROR (spyhop_error_quark())

typedef enum {
    SPYHOP_ERROR_INPUT = 2,
    SPYHOP_ERROR_RUN = 3,
} SpyhopError;

GQuark spyhop_error_quark(void);

/* Sets a SPYHOP_ERROR_INPUT. Returns FALSE, so that a caller can return its result. */
gboolean spyhop_bad_input(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same for a SPYHOP_ERROR_RUN. */
gboolean spyhop_run_broke(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Hands `cause` on to `error`. TRUE if it is NULL, so that nothing went wrong. */
static inline gboolean error_pass_on(GError **error, GError *cause)
{
    if (cause != NULL)
        g_propagate_error(error, cause);
    return cause == NULL;
}
