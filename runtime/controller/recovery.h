/* What lets a controller be killed and resumed.
 *
 * A controller is a function of what it hears: messages, the clock, the ends of its children and a
 * few files. With a grace period, all of that is committed to its diary before anything that
 * follows from it leaves the process. A successor runs the same code over the diary with its
 * effects muted, and so has the same state. Without a grace period these calls just do their job.
 *
 * So the controller's code must not read a clock, a file or a socket, start a process or set a
 * GLib timer, except through here. */
#pragma once

#include "runtime/process/child.h"

typedef struct Controller Controller;
typedef struct Recovery Recovery;

/* recovery.c */
Recovery *recovery_new(Controller *controller);

/* Once the private folder is there, and before anything is heard. */
gboolean recovery_begin(Recovery *recovery, GError **error);

/* From here on the run cannot be resumed, and effects are immediate. */
void recovery_end(Recovery *recovery);
void recovery_free(Recovery *recovery);

gboolean recovery_is_replaying(const Recovery *recovery);

/* The real clock. With a diary it stands still between two things that are heard. */
int64_t recovery_real_ns(const Recovery *recovery);

/* Commits, carries out what was put off, and hears what comes, until then at the latest. */
void recovery_wait(Recovery *recovery, int64_t until_real_ns);

/* In the middle of other work: calls `listen`, which may hear things. */
void recovery_listen(Recovery *recovery, void (*listen)(Controller *controller));

/* The diary stores these numbers. */
typedef enum {
    NEWS_PAUSE = 0,      /* the end of a wait, or of a listening */
    NEWS_FACT = 1,       /* number: 0 if there was none */
    NEWS_FRAME = 2,      /* number: a socket; bytes: the route's size, the route and the frame */
    NEWS_CHILD = 3,      /* number: a child that has ended; bytes: its wait status */
    NEWS_EXTERNAL = 4,   /* number: an errand; bytes: the notice of its outcome */
    NEWS_GENERATION = 5, /* number: that of a controller that has resumed */
} NewsKind;

/* Writes news down, before the caller acts on it. `bytes` may be NULL. */
void recovery_note(Recovery *recovery, NewsKind kind, uint32_t number, GBytes *bytes);
gboolean recovery_takes_notes(const Recovery *recovery);

/* What `find` gives, which may be NULL, or gave when the run first came here. */
GBytes *recovery_learn(Recovery *recovery, GBytes *(*find)(const void *data), const void *data);

/* Calls `effect` after the next commit, and never in a replay. Then frees `data`, if asked to. */
void recovery_later(Recovery *recovery, void (*effect)(void *data), void *data,
                    GDestroyNotify free_data);

/* The same for an effect that must not be lost and can safely be repeated: a successor does it
 * again if it may have been cut short, and a fenced controller never does. */
void recovery_surely(Recovery *recovery, void (*effect)(void *data), void *data,
                     GDestroyNotify free_data);
void recovery_send(Recovery *recovery, void *socket, GBytes *route, GBytes *frame);

/* A fault: after the next commit the controller is gone, until that real time. */
void recovery_crash(Recovery *recovery, int64_t until_real_ns);

/* offspring.c */

/* As child_start(). One that `outlives` is adopted by a successor; any other has ended for it. */
Child *offspring_start(Controller *controller, const ChildSpec *spec, GError **error);
void offspring_free(void *data);
void offspring_replay(Controller *controller, uint32_t number, GBytes *status);
void offspring_adopt(Controller *controller);

/* Kills those that a real crash would. */
void offspring_abandon(Controller *controller);
