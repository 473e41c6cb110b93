/* Progress on standard error: a bar, if that is a terminal, or a line of text. */
#pragma once

/* A ProgressFunc. With a `total` of 0, `done` is shown as nanoseconds of scenario time. */
void progress_show(double done, double total);

/* Says how far something is, on one line that is written over. Without a terminal it prints one
 * line in ten seconds. */
void progress_say(const char *text);

int progress_has_terminal(void);

/* Wipes the bar or the line. */
void progress_stop(void);
