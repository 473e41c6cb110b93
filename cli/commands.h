/* The table of commands, which cli/commands.def lists. */
#pragma once

#include "cli/command.h"

/* In the order of `spyhop --help`, internal ones included. Ends with NULL. */
extern const Command *const all_commands[];
