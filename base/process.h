/* For starting other programs. */
#pragma once

#include <glib.h>
#include <signal.h>
#include <sys/prctl.h>

/* A GSpawnChildSetupFunc. */
static inline void die_with_parent(G_GNUC_UNUSED void *data)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}
