/* Sources' logs. The controller keeps the partitions that no PE has. */
#pragma once

#include "runtime/controller/pes.h"

Logs *logs_new(Controller *controller);
void logs_free(Logs *logs);
void logs_add_job(Logs *logs, const OrcaCommand *command);
void logs_remove_job(Logs *logs, uint32_t job, int64_t now_ns);

/* The site has taken a push made at these positions, so a successor counts offers from there. */
void logs_note_push(Logs *logs, const Incarnation *borrower, GBytes *positions);

gboolean logs_can_lend(const Logs *logs, const Incarnation *borrower);

/* Gives the Positions of the PE's partitions, which go back to any offsets in `blob`. */
GBytes *logs_lend(Logs *logs, const Incarnation *borrower, GBytes *blob, int64_t now_ns,
                  int64_t *submitted_ns);

/* Gives how many tuples the PE has read, shed or let expire. */
uint64_t logs_take_back(Logs *logs, const Incarnation *borrower, const Position *positions,
                        size_t count);

/* Gives the backlog of the partitions that are here, and the oldest due time in it. */
uint64_t logs_advance(Logs *logs, int64_t now_ns, int64_t *oldest_ns);
