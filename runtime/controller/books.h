/* The run's tuple counts and latencies, put together from those of all its PEs. */
#pragma once

#include "runtime/controller/pes.h"

Books *books_new(const OrcaSetup *setup);
void books_free(Books *books);
OrcaStats *books_stats(Books *books);
void books_take_report(Controller *controller, const Message *report);
void books_note_failure(Controller *controller, const Incarnation *incarnation, int64_t at_ns);
void books_note_run(Controller *controller, const OrcaCommand *command); /* a RUN_PE or an ASSIGN */

/* Tuples may have been lost on their way, though no PE was. */
void books_note_broken_links(Books *books);

/* `final_state` is NULL for a PE that was killed; `exact` is FALSE if its counters may be old. */
void books_close_pe(Controller *controller, const Incarnation *incarnation,
                    const FinalState *final_state, gboolean exact);

/* It lived to the end. `balances` are of PeerBalance, or NULL. */
void books_note_survivor(Books *books, uint64_t key, GBytes *balances);

/* Of uint64_t: all sources' backlog at each whole second. */
GBytes *books_backlogs(const Books *books);

/* The counts so far, with all that the site holds as lost. */
OrcaBooks books_as_if_killed(const Controller *controller);
void books_lose_blob(Controller *controller, uint64_t tuples);
int64_t books_next_second_ns(const Controller *controller);
/* At each whole second: notes the backlog, its oldest tuple, and whether a PE is down. */
void books_inspect(Controller *controller, int64_t second_ns);
gboolean books_record(Controller *controller, uint64_t blob_tuples, GError **error);
