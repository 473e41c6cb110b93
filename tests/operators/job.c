/* Runs a few operators through the program, and reads what they wrote. */
#include "tests/operators/job.h"

void job_write(Trial *trial, const char *duration, const char *operators, const char *rest)
{
    g_autofree char *xml = g_strdup_printf("<scenario name='job' duration='%s'>\n"
                                           "<hosts name='h' count='2' cores='8'/>\n"
                                           "<application name='App'>%s</application>\n"
                                           "%s</scenario>\n",
                                           duration, operators, rest);

    trial_write(trial, "scenario.xml", xml);
}

void job_sim(Trial *trial, const char *duration, const char *operators, const char *rest)
{
    job_write(trial, duration, operators, rest);
    trial_ok(trial, "sim", "scenario.xml", NULL);
}

const char *job_output(Trial *trial, const char *name)
{
    g_autofree char *folder =
        g_strdup(trial_rows(trial, "SELECT folder FROM runs ORDER BY run_id DESC LIMIT 1"));
    g_autofree char *base = g_path_get_basename(g_strchomp(folder));
    g_autofree char *all = g_path_get_dirname(folder);
    g_autofree char *all_base = g_path_get_basename(all);
    g_autofree char *path = g_build_filename(all_base, base, name, NULL);

    return trial_read(trial, path);
}

double job_metric(Trial *trial, const char *operator_name, const char *metric)
{
    return trial_number(trial,
                        "SELECT max(value) FROM metrics WHERE operator = %Q AND name = %Q "
                        "AND run_id = (SELECT max(run_id) FROM runs)",
                        operator_name, metric);
}
