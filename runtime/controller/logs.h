/* Sources' logs. The controller keeps the partitions that no PE has. */
#pragma once

#include "runtime/controller/pes.h"

GPtrArray *logs_new(void);
void logs_add_job(Controller *controller, const OrcaCommand *command);
void logs_remove_job(Controller *controller, uint32_t job, int64_t now_ns);

/* The site has taken a push made at these positions, so a successor counts offers from there. */
void logs_note_push(Controller *controller, const Incarnation *borrower, GBytes *positions);

gboolean logs_can_lend(const Controller *controller, const Incarnation *borrower);

/* Gives the Positions of the PE's partitions, which go back to any offsets in `blob`. */
GBytes *logs_lend(Controller *controller, const Incarnation *borrower, GBytes *blob, int64_t now_ns,
                  int64_t *submitted_ns);

/* Gives how many tuples the PE has read, shed or let expire. */
uint64_t logs_take_back(Controller *controller, const Incarnation *borrower,
                        const Position *positions, size_t count);

/* Gives the backlog of the partitions that are here, and the oldest due time in it. */
uint64_t logs_advance(Controller *controller, int64_t now_ns, int64_t *oldest_ns);
