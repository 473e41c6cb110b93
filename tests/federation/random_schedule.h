/* Seeded scenarios of three to five sites with few slots, in which faults that may never end meet
 * cancels, rescales, offloads and withdrawn CIPs. Job N writes JN.csv, and taken.txt has a line for
 * each tuple that reached any sink. */
#pragma once

#include <glib.h>

#define SCHEDULE_MAX_JOBS 3

/* Each job's source gives a tuple at every whole second. */
typedef struct {
    gboolean resumes;
    const char *backup; /* or NULL */
    double cancelled_s; /* when its policy first tries to; or infinite */
    gboolean writes_at_once;
} ScheduledJob;

typedef struct {
    char *scenario; /* free it with g_free() */
    double duration_s;
    gboolean has_inquiry;
    guint job_count;
    ScheduledJob jobs[SCHEDULE_MAX_JOBS];
} Schedule;

Schedule schedule_draw(guint number);
