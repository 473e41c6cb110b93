/* How sources are found: by pull, by triggers, through the hierarchy and through a representative.
 */
#include "tests/federation/sites.h"

/* A root r; its children a and b; their children a1, a2, b1 and b2. Only a2 and b1 have gold. */
static void simulate_tree(Trial *trial, const char *inquiries, const char *rest)
{
    g_autofree char *body = g_strdup_printf(
        "<link latency='10ms'/><site name='r'/><site name='a' parent='r'/><site name='b' "
        "parent='r'/>"
        "<site name='a1' parent='a' discovery='hierarchy' refresh='1h'>%s</site>"
        "<site name='a2' parent='a'><source name='dust' type='Gold' quality='0.3' "
        "rate='50/s'/></site>"
        "<site name='b1' parent='b'><source name='ingot' type='Gold' quality='0.9' rate='1/s' "
        "from='15s'/></site>"
        "<site name='b2' parent='b'><source name='ore' type='Iron' rate='1/s'/></site>%s",
        inquiries, rest);

    simulate(trial, "tuple", "30s", body);
}

static const char *asked(Trial *trial)
{
    return trial_rows(
        trial, "SELECT to_site, sum(tuples) FROM wan_traffic WHERE subject = 'query' GROUP BY 1");
}

static const char *plans(Trial *trial)
{
    return trial_rows(trial, "SELECT detail FROM federation WHERE kind = 'running'");
}

static void test_summaries(void)
{
    static const char *const cases[][3] = {
        {"quality='0.8'", "b|1\nb1|1\nr|1\n", "ingot@b1\n"},
        {"min-rate='10/s'", "a|1\na2|1\nr|1\n", "dust@a2\n"},
        {"max-rate='0.5/s'", "r|1\n", ""},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Trial) trial = trial_new();
        g_autofree char *goal =
            g_strdup_printf("<inquiry name='q' type='Gold' at='20s' %s/>", cases[i][0]);

        simulate_tree(trial, goal, OPEN_CIP);
        g_assert_cmpstr(asked(trial), ==, cases[i][1]);
        g_assert_cmpstr(plans(trial), ==, cases[i][2]);
    }
}

static void test_cache(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate_tree(
        trial, "<inquiry name='p' type='Iron' at='20s'/><inquiry name='q' type='Iron' at='25s'/>",
        OPEN_CIP);
    g_assert_cmpstr(asked(trial), ==, "b|1\nb2|1\nr|1\n");
    g_assert_cmpstr(plans(trial), ==, "ore@b2\nore@b2\n");
}

/* The ingot appears after the loss, so no summary above it can have it. */
static void test_losses(void)
{
    static const char *const losses[] = {
        "<site-down site='r' at='10s'/>",
        "<site-down site='b' at='10s'/>",
        "<site-down site='r' at='0s'/><site-down site='b' at='0s'/>",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(losses); i++) {
        g_autoptr(Trial) trial = trial_new();
        g_autofree char *rest = g_strdup_printf(OPEN_CIP "<faults>%s</faults>", losses[i]);

        simulate_tree(trial, "<inquiry name='q' type='Gold' quality='0.8' at='20s'/>", rest);
        g_assert_cmpstr(plans(trial), ==, "ingot@b1\n");
    }
}

/* What only a1 may see is in no summary, and is found all the same. */
static void test_withheld(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate_tree(trial, "<inquiry name='q' type='Iron' at='20s'/>",
                  "<cip name='pair' grantor='b2' grantee='a1' default='allow'/>");
    g_assert_cmpstr(plans(trial), ==, "ore@b2\n");
    g_assert_cmpstr(asked(trial), ==, "a2|1\nb1|1\nb2|1\nr|1\n");
}

/* A source appears at 40 s. Pulling finds it at the next look, and a trigger at once. */
static void test_push(void)
{
    static const char *const cases[][3] = {{"pull", "60.0\n", "4\n"}, {"push", "40.0\n", "1\n"}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Trial) trial = trial_new();
        g_autofree char *body = g_strdup_printf(
            "<site name='far'><source name='late' type='T' rate='1/s' from='40s'/></site>"
            "<site name='home' discovery='%s'><inquiry name='q' type='T'/></site>" OPEN_CIP,
            cases[i][0]);

        simulate(trial, "tuple", "100s", body);
        g_assert_cmpstr(trial_rows(trial, "SELECT time_s FROM federation WHERE kind = 'running'"),
                        ==, cases[i][1]);
        g_assert_cmpstr(
            trial_rows(trial, "SELECT sum(tuples) FROM wan_traffic WHERE subject = 'query'"), ==,
            cases[i][2]);
    }
}

static void test_delegation(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "tuple", "10s",
             "<site name='door'/><site name='inner'><source name='s' type='T' rate='1/s'/></site>"
             "<site name='home'><inquiry name='q' type='T'/></site>"
             "<organization name='vo' members='door inner' representative='door'/>" OPEN_CIP);
    g_assert_cmpstr(plans(trial), ==, "s@inner\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT DISTINCT site, to_site FROM wan_traffic WHERE "
                                      "subject IN ('query', 'answer') ORDER BY 1, 2"),
                    ==, "door|home\ndoor|inner\nhome|door\ninner|door\n");
}

/* While either service is down, nothing new is planned, and what runs goes on. */
static void test_services(void)
{
    for (const char *const *service = (const char *const[]){"planner", "sources", NULL};
         *service != NULL; service++) {
        g_autoptr(Trial) trial = trial_new();
        g_autofree char *body = g_strdup_printf(
            "<site name='far'><source name='s' type='T' rate='10/s' arrivals='even'/></site><site "
            "name='home'>"
            "<inquiry name='early' type='T'/><inquiry name='late' type='T' "
            "at='20s'/></site>" OPEN_CIP
            "<faults><service-down site='home' service='%s' at='10s' for='30s'/></faults>",
            *service);

        simulate(trial, "tuple", "50s", body);
        g_assert_cmpstr(events_of(trial, "late"), ==, "40 home planned\n40 home running\n");
        g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"), 500 + 100, 3);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/summaries", test_summaries);
    g_test_add_func("/cache", test_cache);
    g_test_add_func("/losses", test_losses);
    g_test_add_func("/withheld", test_withheld);
    g_test_add_func("/push", test_push);
    g_test_add_func("/delegation", test_delegation);
    g_test_add_func("/services", test_services);
    return g_test_run();
}
