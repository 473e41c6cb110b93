/* Loaders for policies that run in a process of their own. */
#pragma once

#include "plugins/policy.h"

/* In $SPYHOP_PYTHON, or else in the python3 on the path, so that the user's packages are there. */
gboolean policy_load_python(Policy *policy, const char *path, GError **error);

/* Any program that speaks the protocol. */
gboolean policy_load_program(Policy *policy, const char *path, GError **error);

/* Those that are loaded from now on get our standard input, and have no time limit once a debugger
 * has stopped them. */
void policy_allow_debuggers(void);
