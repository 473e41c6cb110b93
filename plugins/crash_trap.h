/* Calls code that may crash, exit or never return, and comes back to say so. */
#pragma once

#include <glib.h>

typedef struct Guard Guard;

/* For the calling thread. `name` is for the last resort: if the process is wedged after a
 * mishap, it says so and exits with status 3. A call may last SPYHOP_POLICY_TIMEOUT, 10 s by
 * default and for ever with 0. */
Guard *guard_new(const char *name, GError **error);
void guard_free(Guard *guard);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Guard, guard_free)

/* Returns NULL, or what went wrong: "crashed with a segmentation fault". */
const char *guard_call(Guard *guard, void (*function)(void *data), void *data);

/* Time between these two, within a call, is not held against it. */
void guard_pause(Guard *guard);
void guard_resume(Guard *guard);
