/* A progress bar on standard error, if that is a terminal. */
#pragma once

/* A ProgressFunc. With a `total` of 0, `done` is shown as nanoseconds of scenario time. */
void progress_show(double done, double total);

/* Wipes the bar. */
void progress_stop(void);
