/* Draws the sites, jobs and agreements of a schedule, and then what happens to them. */
#include "tests/federation/random_schedule.h"

#include <math.h>

#include "base/error.h"
#include "random/stream.h"

#define MAX_SITES 5
#define MAX_STEPS 6

/* In which a job must run again: three leases, two refreshes, a detection and two starts. */
#define WITHIN_S 16

typedef struct {
    DrawStream stream;
    DrawStream commit_stream;
    Schedule schedule;
    guint site_count;
    guint host_counts[MAX_SITES];
    guint homes[SCHEDULE_MAX_JOBS];
    GString *rules[MAX_SITES];
    GString *faults;
    double last_s; /* at which anything begins or ends */
} Drawing;

static guint below(Drawing *drawing, guint count)
{
    return (guint)draw_below(&drawing->stream, count);
}

static gboolean chance(Drawing *drawing, double share)
{
    return draw_uniform(&drawing->stream) < share;
}

/* On a grid of 10 ms. */
static double seconds_up_to(Drawing *drawing, guint most_s)
{
    return (1 + below(drawing, most_s * 100)) / 100.0;
}

static void draw_fault(Drawing *drawing, double at_s)
{
    ORCA_CHECK(drawing->site_count > 1 && drawing->schedule.job_count > 0);

    guint site = chance(drawing, 0.35) ? drawing->homes[0] : below(drawing, drawing->site_count);
    guint host = below(drawing, drawing->host_counts[site]);
    guint other = (site + 1 + below(drawing, drawing->site_count - 1)) % drawing->site_count;
    guint kind = below(drawing, 16);
    double for_s = seconds_up_to(drawing, 10);
    gboolean lasts = kind < 12 && chance(drawing, 0.35);
    GString *faults = drawing->faults;

    if (kind < 4)
        g_string_append_printf(faults, "<host-down host='s%uh%u'", site, host);
    else if (kind < 7)
        g_string_append(faults, "<site-down");
    else if (kind < 9)
        g_string_append(faults, "<partition");
    else if (kind == 9)
        g_string_append_printf(faults, "<partition from='s%u'", other);
    else if (kind == 10)
        g_string_append_printf(faults, "<service-down service='%s'",
                               other % 2 ? "store" : "planner");
    else if (kind == 11)
        g_string_append_printf(faults, "<slow-host host='s%uh%u' factor='40'", site, host);
    else if (kind < 14)
        g_string_append(faults, "<controller-crash");
    else if (kind == 14)
        g_string_append_printf(faults, "<crash operator='work%u'",
                               other % drawing->schedule.job_count);
    else
        g_string_append(faults, "<torn-checkpoint");
    g_string_append_printf(faults, " site='s%u' at='%.3fs'", site, at_s);
    if (!lasts && kind < 14) {
        g_string_append_printf(faults, " for='%.2fs'", for_s);
        drawing->last_s = fmax(drawing->last_s, at_s + for_s);
    }
    g_string_append(faults, "/>\n");
}

static void draw_action(Drawing *drawing, double at_s)
{
    guint job = below(drawing, drawing->schedule.job_count);
    guint site = below(drawing, drawing->site_count);
    guint kind = below(drawing, 10);
    GString *rules = drawing->rules[kind == 0 ? site : drawing->homes[job]];
    ScheduledJob *scheduled = &drawing->schedule.jobs[job];

    g_string_append_printf(rules, "<rule on='timer' at='%.3f'>", at_s);
    if (kind == 0) {
        g_string_append_printf(rules, "<honour term='c%u' on='0'/>", site);
    } else if (kind < 3) {
        g_string_append_printf(rules, "<cancel job='J%u'/>", job);
        scheduled->cancelled_s = fmin(scheduled->cancelled_s, at_s);
    } else if (kind < 6) {
        g_string_append_printf(rules, "<rescale operator='work%u' to='%u'/>", job, 1 + site % 3);
    } else if (kind == 6) {
        g_string_append_printf(rules, "<offload job='J%u'/>", job);
    } else {
        g_string_append_printf(rules, "<offload job='J%u' site='s%u'/>", job, site);
    }
    g_string_append(rules, "</rule>\n");
}

/* Most come close together. The others leave the sites time to settle, after which even a job whose
 * site is lost has to run again. */
static void draw_steps(Drawing *drawing)
{
    gboolean spaced = chance(drawing, 0.15);
    guint count = 1 + below(drawing, spaced ? 2 : MAX_STEPS);
    double at_s = 0.005; /* off the whole seconds, at which tuples come */

    for (guint i = 0; i < count; i++) {
        at_s += spaced ? WITHIN_S + 1 : 0;
        at_s += seconds_up_to(drawing, chance(drawing, 0.3) ? 1 : 6);
        drawing->last_s = fmax(drawing->last_s, at_s);
        if (spaced || chance(drawing, 0.62))
            draw_fault(drawing, at_s);
        else
            draw_action(drawing, at_s);
    }
}

static void draw_job(Drawing *drawing, guint job)
{
    static const char *const backups[] = {NULL, "lease", "lease", "pair", "available"};
    gboolean resumes = chance(drawing, 0.8);

    /* No file shows which rows of a job without checkpoints came from a second writer. */
    drawing->schedule.jobs[job] =
        (ScheduledJob){resumes, backups[below(drawing, resumes ? 5 : 4)], INFINITY,
                       resumes && draw_uniform(&drawing->commit_stream) < 0.15};
    drawing->homes[job] = job > 0 && chance(drawing, 0.4) ? 1 : 0;
}

static void write_job(Drawing *drawing, guint job, GString *xml)
{
    const ScheduledJob *scheduled = &drawing->schedule.jobs[job];

    g_string_append_printf(xml, "<application name='J%u' priority='%u'", job, below(drawing, 3));
    if (scheduled->resumes)
        g_string_append_printf(xml, " recovery='resume' checkpoint='%us'", 2 + below(drawing, 3));
    if (scheduled->writes_at_once)
        g_string_append(xml, " commit='at-once'");
    if (scheduled->backup != NULL)
        g_string_append_printf(xml, " backup='%s'", scheduled->backup);
    if (chance(drawing, 0.5))
        g_string_append(xml, " offload='true'");
    g_string_append_printf(
        xml,
        ">\n<operator name='in' kind='Source' rate='1/s' arrivals='even'/>\n"
        "<operator name='work%u' kind='Work' input='in' cost='50ms' pe='p'/>\n"
        "<operator name='tap' kind='Tap' input='work%u' pe='p'/>\n"
        "<operator name='out' kind='FileSink' input='tap' file='J%u.csv' pe='p'/>\n"
        "</application>\n",
        job, job, job);
}

static const char inquiry[] =
    "<inquiry name='q' type='T' stream='answers'/>\n<application name='Use'>\n"
    "<operator name='in' kind='Import' stream='answers' pe='p'/>\n"
    "<operator name='tap' kind='Tap' input='in' pe='p'/>\n"
    "<operator name='out' kind='FileSink' input='tap' file='q.csv' pe='p'/>\n</application>\n";

/* A home has slots for its own jobs, so that each is submitted. */
static void write_site(Drawing *drawing, guint site, GString *xml)
{
    guint own = drawing->schedule.has_inquiry && site == 1 ? 1 : 0;

    for (guint job = 0; job < drawing->schedule.job_count; job++)
        own += drawing->homes[job] == site ? 1 : 0;
    g_string_append_printf(xml,
                           "<site name='s%u' lease='3s' refresh='2s' reliability='0.9%u' "
                           "operators='Source Work Tap FileSink'>\n",
                           site, below(drawing, 10));
    for (guint host = 0; host < drawing->host_counts[site]; host++) {
        guint least = MAX((own + drawing->host_counts[site] - 1) / drawing->host_counts[site], 1);

        g_string_append_printf(xml, "<host name='s%uh%u' slots='%u'/>\n", site, host,
                               least + below(drawing, 3));
    }
    for (guint job = 0; job < drawing->schedule.job_count; job++) {
        if (drawing->homes[job] == site)
            write_job(drawing, job, xml);
    }
    if (drawing->schedule.has_inquiry && site > 0)
        g_string_append(xml, site == 1
                                 ? inquiry
                                 : "<source name='feed' type='T' class='global' rate='1/s'/>\n");
    if (own > 0 || drawing->rules[site]->len > 0)
        g_string_append_printf(xml,
                               "<orchestrator poll='5s'><rules%s>\n%s</rules></orchestrator>\n",
                               own > 0 ? "" : " submit='none'", drawing->rules[site]->str);
    g_string_append(xml, "</site>\n");
}

static void write_cip(Drawing *drawing, guint site, GString *xml)
{
    static const char *const asks[] = {"backup offload store read", "backup offload store read",
                                       "backup offload store read", "backup store", "offload read"};

    g_string_append_printf(xml, "<cip name='c%u' grantor='s%u' grantee='*'", site, site);
    if (chance(drawing, 0.08))
        g_string_append_printf(xml, " until='%.2fs'",
                               seconds_up_to(drawing, (guint)drawing->last_s + 1));
    g_string_append_printf(xml, "><allow ask='%s'/></cip>\n",
                           asks[below(drawing, G_N_ELEMENTS(asks))]);
}

static char *write_scenario(Drawing *drawing, guint number)
{
    static const char *const invariants[] = {"one-writer", "rows-once", "cips-hold", "jobs-run"};
    GString *xml = g_string_new(NULL);

    g_string_append_printf(
        xml, "<scenario name='schedule' seed='%u' duration='%.1fs' resolution='5s'>\n", number,
        drawing->schedule.duration_s);
    g_string_append(xml, "<plugin file='" TAP_PLUGIN "'/>\n");
    g_string_append_printf(xml,
                           "<platform failure-detection='1s' metric-push='2s' pe-start='%s'/>\n",
                           chance(drawing, 0.5) ? "0s" : "500ms");
    g_string_append_printf(xml, "<link latency='%s'", chance(drawing, 0.7) ? "10ms" : "150ms");
    g_string_append(xml, chance(drawing, 0.1) ? " loss='0.1'/>\n" : "/>\n");
    for (guint site = 0; site < drawing->site_count; site++) {
        write_site(drawing, site, xml);
        write_cip(drawing, site, xml);
    }
    if (chance(drawing, 0.06))
        g_string_append(xml,
                        "<organization name='vo' members='s0 s1 s2' representative='s2 s1'/>\n");
    g_string_append_printf(xml, "<faults>\n%s</faults>\n", drawing->faults->str);
    for (size_t i = 0; i < G_N_ELEMENTS(invariants); i++)
        g_string_append_printf(xml, "<expect invariant='%s' within='%ds'/>\n", invariants[i],
                               WITHIN_S);
    return g_string_free(g_string_append(xml, "</scenario>\n"), FALSE);
}

Schedule schedule_draw(guint number)
{
    Drawing drawing = {draw_stream(number, "", "schedule"), draw_stream(number, "", "commit"),
                       .faults = g_string_new(NULL)};

    drawing.site_count = 3 + below(&drawing, MAX_SITES - 2);
    drawing.schedule.job_count = chance(&drawing, 0.4) ? 1 : 1 + below(&drawing, SCHEDULE_MAX_JOBS);
    drawing.schedule.has_inquiry = chance(&drawing, 0.1);
    for (guint site = 0; site < drawing.site_count; site++) {
        drawing.host_counts[site] = 1 + below(&drawing, 2);
        drawing.rules[site] = g_string_new(NULL);
    }
    for (guint job = 0; job < drawing.schedule.job_count; job++)
        draw_job(&drawing, job);
    draw_steps(&drawing);
    drawing.schedule.duration_s = ceil(drawing.last_s) + WITHIN_S + 1.5;
    drawing.schedule.scenario = write_scenario(&drawing, number);
    for (guint site = 0; site < drawing.site_count; site++)
        g_string_free(drawing.rules[site], TRUE);
    g_string_free(drawing.faults, TRUE);
    return drawing.schedule;
}
