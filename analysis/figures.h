/* The figures that a summary can hold. A world that records a new one adds a row in figures.c. */
#pragma once

/* In the order in which they are shown, then NULL. */
const char *const *figure_names(void);

/* A few words for a reader; "" for a name that is not known. */
const char *figure_meaning(const char *name);

/* Its place in the order; after all others for a name that is not known. */
unsigned figure_rank(const char *name);
