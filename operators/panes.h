/* The open windows of an Aggregate, cut into panes that are one slide long.
 *
 * Window w is made of the `span` panes that end with pane w. Each pane knows the first window that
 * it has not yet been counted in. A late tuple, or state from a replica that was further behind,
 * is then just one more pane, and every tuple is counted once in each of its windows. */
#pragma once

#include "stats.h"

#define PANES_NO_WINDOW INT64_MAX

typedef struct Pane {
    struct Pane *next;
    int64_t index;
    int64_t first_window; /* the first that it has not been counted in */
    StatsTable table;
} Pane;

typedef struct {
    Pane *newest;
    int64_t span;
} Panes;

/* Finds or makes a pane, valid until a window is taken. NULL when memory runs out. */
Pane *panes_get(Panes *panes, int64_t index, int64_t first_window);

/* The earliest window that has tuples; PANES_NO_WINDOW if none has. */
int64_t panes_first_window(const Panes *panes);

/* Fills the empty `totals` with that window. False when memory runs out. */
bool panes_take(Panes *panes, int64_t window, StatsTable *totals);

void panes_clear(Panes *panes);
