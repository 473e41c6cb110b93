/* One link for tuples, copies and messages, and shaping to a CIP's bandwidth, in every world. */
#include "tests/federation/sites.h"

#define STREAM(type, rate)                                                                         \
    "<source name='" type "' type='" type "' class='global' rate='" rate                           \
    "' arrivals='even' size='1kB'/>"
#define ASK(type) "<inquiry name='for-" type "' type='" type "'/>"
#define COPY(count)                                                                                \
    "<data name='big' type='Big' class='global' count='" count "' size='1kB' rate='10/s' "         \
    "backup='true'/>"
#define SITES(link, has, asks)                                                                     \
    "<link latency='10ms' " link "/><site name='far'><host name='f'/>" has                         \
    "</site><site name='home'><host name='h'/>" asks "</site>"
#define NARROW "bandwidth='100kB/s'"

/* Gives how far off a figure may be, as a share: a real run loses time while its PEs start. */
static double play(Trial *trial, const char *world, const char *body)
{
    g_autofree char *scenario =
        g_strdup_printf("<scenario duration='60s' resolution='1s'>%s</scenario>", body);

    if (!g_str_equal(world, "real")) {
        trial_sim(trial, scenario, "--engine", world, NULL);
        return 0.025;
    }
    trial_write(trial, "scenario.xml", scenario);
    trial_ok(trial, "run", "scenario.xml", "--speed=10", NULL);
    return 0.3;
}

static double kilobytes(Trial *trial, const char *kind)
{
    return trial_number(
        trial, "SELECT total(bytes) / 1000 FROM wan_traffic WHERE site = 'far' AND kind GLOB %Q",
        kind);
}

static void assert_near(double found, double wanted, double share)
{
    g_assert_cmpfloat_with_epsilon(found, wanted, wanted * share);
}

/* All three want more than the link has. It is full, and the copy has half of it. */
static void test_full(const void *world)
{
    g_autoptr(Trial) trial = trial_new();
    double tolerance = play(trial, world,
                            SITES(NARROW, STREAM("A", "90/s") STREAM("B", "90/s") COPY("9000"),
                                  ASK("A") ASK("B")) OPEN_CIP);

    g_assert_cmpfloat(kilobytes(trial, "*"), <=, 6000 * 1.005);
    assert_near(kilobytes(trial, "*"), 6000, tolerance);
    assert_near(kilobytes(trial, "copy"), 3000, tolerance);
    assert_near(trial_figure(trial, "tuples_delivered"), 3000, tolerance);
}

/* The stream leaves 80 kB/s, so 2 MB take 25 s. They are sent once, and hold no renewal up. */
static void test_leftover(const void *world)
{
    g_autoptr(Trial) trial = trial_new();
    double tolerance =
        play(trial, world, SITES(NARROW, STREAM("A", "20/s") COPY("2000"), ASK("A")) OPEN_CIP);

    g_assert_cmpfloat(kilobytes(trial, "copy"), ==, 2000);
    g_assert_cmpfloat_with_epsilon(
        trial_number(trial, "SELECT time_s FROM wan_traffic WHERE kind = 'copy'"), 25.5,
        25 * tolerance);
    assert_near(trial_figure(trial, "tuples_delivered"), 1200, tolerance);
    g_assert_cmpstr(trial_rows(trial, "SELECT kind FROM federation WHERE kind = 'silent'"), ==, "");
}

/* Two streams of 5 kB/s have 12 kB/s together. From 10 s they have a backlog: 100 + 50 x 12 kB. */
static void test_shaping(const void *world)
{
    g_autoptr(Trial) trial = trial_new();
    double tolerance =
        play(trial, world,
             SITES("", STREAM("A", "5/s") STREAM("B", "5/s"),
                   ASK("A") ASK("B")) "<cip name='c' grantor='far' grantee='home'>"
                                      "<allow ask='read' bandwidth='12kB/s'/></cip><faults>"
                                      "<load-spike site='far' factor='10' at='10s' for='10s'/>"
                                      "</faults>");

    g_assert_cmpfloat(kilobytes(trial, "stream"), <=, 720 + 1);
    assert_near(kilobytes(trial, "stream"), 700, tolerance);
    assert_near(trial_figure(trial, "tuples_delivered"), 700, tolerance);
    g_assert_cmpfloat(trial_figure(trial, "cip_refusals"), ==, 0);
}

int main(int argc, char **argv)
{
    static const char *const worlds[] = {"tuple", "flow", "real"};
    static const struct {
        const char *name;
        GTestDataFunc run;
    } tests[] = {{"full", test_full}, {"leftover", test_leftover}, {"shaping", test_shaping}};

    g_test_init(&argc, &argv, NULL);
    for (size_t world = 0; world < G_N_ELEMENTS(worlds); world++) {
        for (size_t i = 0; i < G_N_ELEMENTS(tests); i++) {
            g_autofree char *path = g_strdup_printf("/%s/%s", worlds[world], tests[i].name);

            g_test_add_data_func(path, worlds[world], tests[i].run);
        }
    }
    return g_test_run();
}
