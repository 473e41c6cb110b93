/* Runs a few operators through the program, and reads what they wrote. */
#pragma once

#include "tests/support/trial.h"

/* Writes scenario.xml: one application, "App", with `operators`, and `rest` after it. */
void job_write(Trial *trial, const char *duration, const char *operators, const char *rest);

/* The same, and simulates it. */
void job_sim(Trial *trial, const char *duration, const char *operators, const char *rest);

/* A file in the newest run's working folder. */
const char *job_output(Trial *trial, const char *name);

/* The highest value that any replica of the operator had in the newest run. */
double job_metric(Trial *trial, const char *operator_name, const char *metric);
