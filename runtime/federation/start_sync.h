/* Agrees with the other sites on when the scenario's time 0 is. Times here are real.
 *
 * When all are ready, the first of them in the scenario chooses an instant. Each of the others
 * takes it from whoever knows it, and corrects it for the difference between their clocks. */
#pragma once

#include "runtime/federation/wan_frame.h"

typedef struct Muster Muster;

Muster *muster_new(uint32_t own, uint32_t site_count);
void muster_free(Muster *muster);

/* The site is waited for. */
void muster_expect(Muster *muster, uint32_t site);

/* This site could start now. After `deadline_ns` it would do so without those that are absent. */
void muster_be_ready(Muster *muster, int64_t deadline_ns);

Dispatch muster_answer(const Muster *muster, uint32_t site, const Dispatch *ping, int64_t now_ns);
void muster_hear(Muster *muster, uint32_t site, const Dispatch *pong, int64_t now_ns);

/* Chooses the origin if that is now for this site to do. 0 until it is known. */
int64_t muster_origin_ns(Muster *muster, int64_t now_ns);

/* Whether it has answered of late, and was ready. */
gboolean muster_is_present(const Muster *muster, uint32_t site, int64_t now_ns);

/* By how much that site's time 0 is later than ours; 0 if either is not known. */
int64_t muster_skew_ns(const Muster *muster, uint32_t site);

/* Of uint64_t, by site: what tells its process from that of another run; 0 if it is not known. */
GBytes *muster_lives(const Muster *muster);

/* Whether another process has been this site in this run. */
gboolean muster_is_second_life(const Muster *muster);
