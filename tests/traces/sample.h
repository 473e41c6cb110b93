/* Opens traces from text, for tests. Options are name, value, ..., NULL. */
#pragma once

#include "base/quantity.h"
#include "traces/context.h"
#include "traces/summary.h"

#define SECONDS(s) ((int64_t)((s)*1e9))

/* Writes the one scratch file of this process, and returns its path. `length` may be -1. */
const char *sample_file(const char *content, gssize length);

/* Without `content` there is no `file` option. */
Trace *sample_open(const char *content, ...) G_GNUC_NULL_TERMINATED;

/* Opening must fail with a message that matches the glob "*pattern*". */
void sample_refused(const char *pattern, const char *content, ...) G_GNUC_NULL_TERMINATED;

/* The steps must read like "0-60:100 60-120:200", in seconds and tuples. Frees the trace. */
void sample_assert_steps(Trace *trace, const char *expected);

void sample_assert_noted(const Trace *trace, const char *part);

/* Packs `text` with gzip. */
GBytes *sample_gzip(const char *text);
