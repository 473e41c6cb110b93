/* Prints what a hunt tried and what it found. */
#pragma once

#include "experiment/hunt/hunt.h"

/* `path` is the finding's. */
void hunt_print(const Hunt *hunt, const char *path);
