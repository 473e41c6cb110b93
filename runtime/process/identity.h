/* Names a process that is not our child in a way that no later process shares. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    GPid pid;
    int64_t start_ticks; /* in clock ticks since the machine started; 0 if it is not running */
} ProcessId;

ProcessId process_identify(GPid pid);
gboolean process_is_alive(ProcessId process);

/* With SIGKILL, and waits a few seconds for it to be gone. */
void process_kill(ProcessId process);
