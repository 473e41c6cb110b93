/* Calls code that may crash, exit or never return, and comes back to say so. */
#pragma once

#include <glib.h>

typedef struct CrashTrap CrashTrap;

/* For the calling thread. `name` is for the last resort: if the process is wedged after a
 * crash, it says so and exits with status 3. A call may last SPYHOP_POLICY_TIMEOUT, 10 s by
 * default and for ever with 0. */
CrashTrap *crash_trap_new(const char *name, GError **error);
void crash_trap_free(CrashTrap *trap);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CrashTrap, crash_trap_free)

/* Returns NULL, or what went wrong: "crashed with a segmentation fault". */
const char *crash_trap_call(CrashTrap *trap, void (*function)(void *data), void *data);

/* From now on, a call through any trap of this process may last for ever. */
void crash_trap_lift_limits(void);

/* Time between these two, within a call, is not held against it. */
void crash_trap_pause(CrashTrap *trap);
void crash_trap_resume(CrashTrap *trap);
