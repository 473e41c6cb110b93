/* The fuzz targets: each feeds arbitrary bytes to a family of Spyhop's own parsers. */
#pragma once

#include <glib.h>

typedef struct {
    const char *name; /* also its folder in corpus/, where each finding is kept */
    /* `data` has a NUL after its `size` bytes. It aborts on what must not happen. */
    void (*run)(const char *data, size_t size);
    void (*add_seeds)(GPtrArray *seeds); /* those that are no files in corpus/; may be NULL */
} FuzzTarget;

/* Ends with a NULL name. */
extern const FuzzTarget fuzz_targets[];

/* Of GBytes. */
GPtrArray *fuzz_seeds(const FuzzTarget *target);

void fuzz_frames(const char *data, size_t size);
void fuzz_add_frames(GPtrArray *seeds);
void fuzz_rows(const char *data, size_t size);
