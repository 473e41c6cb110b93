/* Agrees with the other sites on when the scenario's time 0 is: the origin. Times here are real.
 *
 * When all are ready, the first of them in the scenario chooses an instant. Each of the others
 * takes it from whoever knows it, and corrects it for the difference between their clocks. */
#pragma once

#include "runtime/federation/wan_frame.h"

typedef struct StartSync StartSync;

/* Free it with g_free(). */
StartSync *start_sync_new(uint32_t own, uint32_t site_count);

/* The site is waited for. */
void start_sync_expect(StartSync *sync, uint32_t site);

/* This site could start now. After `deadline_ns` it would do so without those that are absent. */
void start_sync_set_ready(StartSync *sync, int64_t deadline_ns);

WanFrame start_sync_answer(const StartSync *sync, uint32_t site, const WanFrame *ping,
                           int64_t now_ns);
void start_sync_on_pong(StartSync *sync, uint32_t site, const WanFrame *pong, int64_t now_ns);

/* Chooses the origin if that is now for this site to do. 0 until it is known. */
int64_t start_sync_origin_ns(StartSync *sync, int64_t now_ns);

/* Whether it has answered of late, and was ready. */
gboolean start_sync_is_present(const StartSync *sync, uint32_t site, int64_t now_ns);

/* By how much that site's time 0 is later than ours; 0 if either is not known. */
int64_t start_sync_skew_ns(const StartSync *sync, uint32_t site);

/* Of uint64_t, by site: what tells its process from that of another run; 0 if it is not known. */
GBytes *start_sync_incarnations(const StartSync *sync);

/* Whether another process has been this site in this run. */
gboolean start_sync_is_rejoin(const StartSync *sync);

/* What a site has to remember to be the same site after a restart. */
typedef struct {
    uint64_t incarnation;
    uint64_t run_id; /* comes with the origin: the incarnation of the site that chose it */
    int64_t origin_ns;
} StartState;

StartState start_sync_state(const StartSync *sync);
void start_sync_restore(StartSync *sync, StartState state);
