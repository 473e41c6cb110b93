/* Expectations as JUnit XML, for a CI server to show. */
#pragma once

#include "analysis/run.h"

/* A suite for each run. Its first case is whether it completed. Free it with g_free(). */
char *junit_write(Store *store, const GPtrArray *runs);
