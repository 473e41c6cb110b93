/* Sources' logs. The controller keeps the partitions that no PE has. */
#pragma once

#include "runtime/controller/pes.h"

GPtrArray *logs_new(void);
void logs_add_job(Controller *controller, const OrcaCommand *command);
void logs_remove_job(Controller *controller, const OrcaCommand *command);

/* The site has taken a push made at these positions, so a successor counts offers from there. */
void logs_note_push(Controller *controller, const Incarnation *borrower, GBytes *positions);

/* Notes how far lent partitions have come, for their lag. */
void logs_note_positions(Controller *controller, const Incarnation *borrower, GBytes *positions);

/* Reports the logs to the site as of the last push before `now_ns`, unless that is done. */
void logs_push(Controller *controller, int64_t now_ns);

/* `command` is a RUN_PE or an ASSIGN for `borrower`. */
gboolean logs_can_lend(const Controller *controller, const Incarnation *borrower,
                       const OrcaCommand *command);

/* Gives the Positions of the partitions that it gains, which go back to any offsets in the
 * command's state blob. */
GBytes *logs_lend(Controller *controller, const Incarnation *borrower, const OrcaCommand *command,
                  int64_t now_ns, int64_t *submitted_ns);

/* Takes back the partitions that a running PE has given up. */
void logs_take_revoked(Controller *controller, Incarnation *borrower, GBytes *positions);

/* Gives how many tuples the PE has read, shed or let expire. */
uint64_t logs_take_back(Controller *controller, const Incarnation *borrower,
                        const Position *positions, size_t count);

/* Gives the backlog of the partitions that are here, and the oldest due time in it. */
uint64_t logs_advance(Controller *controller, int64_t now_ns, int64_t *oldest_ns);
