/* Random requests and failures, with answers that come late and twice. Whatever happens, the
 * constraints hold, every action gets one outcome, and the job can be brought back. */
#include "tests/site/desk.h"

enum {
    HOSTS = 6,
    SLOTS = 2,
    MOST_REPLICAS = 7,
    STEPS = 150,
};

static const char *const names[] = {"s", "a", "b"};

static uint32_t pick(GRand *dice, uint32_t count)
{
    return (uint32_t)g_rand_int_range(dice, 0, (int)count);
}

static void check_constraints(const Desk *desk)
{
    gboolean taken[HOSTS][MOST_REPLICAS] = {0};
    int slots[HOSTS] = {0};
    int apart[HOSTS] = {0};

    for (uint32_t pe = 0; pe < orca_site_pe_count(desk->site); pe++) {
        OrcaPeView view;
        if (!orca_site_view_pe(desk->site, pe, &view))
            continue;

        uint32_t host = view.peer.host;
        if (host == ORCA_NO_INDEX) {
            g_assert_cmpint(view.peer.phase, !=, ORCA_PHASE_RUNNING);
            continue;
        }
        slots[host] += !taken[host][view.replica];
        taken[host][view.replica] = TRUE;
        apart[host] += view.unit == 1;
        g_assert_cmpint(slots[host], <=, SLOTS);
        g_assert_cmpint(apart[host], <=, 1);
    }
}

static void do_something(Desk *desk, GRand *dice)
{
    static const OrcaRequestKind kinds[] = {ORCA_REQUEST_STOP_PE, ORCA_REQUEST_RESTART_PE,
                                            ORCA_REQUEST_MOVE_PE, ORCA_REQUEST_RESCALE,
                                            ORCA_REQUEST_RESCALE, ORCA_REQUEST_CONTROL};
    uint32_t unit = pick(dice, G_N_ELEMENTS(names));
    const OrcaPeer *peers = NULL;
    uint32_t replica = pick(dice, orca_site_find_operator(desk->site, "A", names[unit], &peers));
    uint32_t host = pick(dice, HOSTS);
    OrcaRequest request = {kinds[pick(dice, G_N_ELEMENTS(kinds))], .name = "good",
                           .pe = {unit, replica, host}};
    uint32_t parallelism = 1 + pick(dice, MOST_REPLICAS);

    if (request.kind == ORCA_REQUEST_RESCALE)
        request = (OrcaRequest){request.kind, .rescale = {unit, parallelism}};
    else if (request.kind == ORCA_REQUEST_CONTROL)
        request = (OrcaRequest){request.kind, .name = "good", .control = {unit, replica}};
    desk->mute = g_rand_boolean(dice);
    switch (pick(dice, 8)) {
    case 0:
        desk_crash(desk, "A", names[unit], replica);
        break;
    case 1:
        desk_step(desk, (OrcaInput){ORCA_INPUT_HOST_LOST, .host = host});
        break;
    case 2:
        desk_step(desk, (OrcaInput){ORCA_INPUT_HOST_UP, .host = host});
        break;
    case 3:
        if (desk->answers->len > 0)
            desk_step(desk,
                      g_array_index(desk->answers, OrcaInput, pick(dice, desk->answers->len)));
        break;
    default:
        desk_request(desk, request);
    }
}

static void restart_what_is_down(Desk *desk)
{
    for (uint32_t pe = 0; pe < orca_site_pe_count(desk->site); pe++) {
        OrcaPeView view;
        if (orca_site_view_pe(desk->site, pe, &view) && view.peer.phase != ORCA_PHASE_RUNNING)
            desk_request(desk,
                         (OrcaRequest){ORCA_REQUEST_RESTART_PE, .pe = {view.unit, view.replica}});
    }
}

static void recover(Desk *desk, int now_s)
{
    desk->mute = FALSE;
    for (uint32_t host = 0; host < HOSTS; host++)
        desk_step(desk, (OrcaInput){ORCA_INPUT_HOST_UP, .host = host});
    desk_wait_until(desk, now_s + 10000);
    /* Replicas that drifted apart can fill every slot, so make room first. */
    for (uint32_t unit = 0; unit < G_N_ELEMENTS(names); unit++)
        desk_request(desk, (OrcaRequest){ORCA_REQUEST_RESCALE, .rescale = {unit, 1}});
    desk_wait_until(desk, now_s + 20000);
    restart_what_is_down(desk);
    desk_wait_until(desk, now_s + 30000);
}

static void run_with_seed(guint32 seed)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
    g_autofree char *body = g_strdup_printf(
        "<hosts name='h' count='4' cores='2' slots='2'/>"
        "<hosts name='x' count='2' cores='2' boot='7s' idle='5s'/>"
        "<platform pe-start='2s' rescale='4s' pause='%s' restart='%s'/>"
        "<application name='A'><operator name='s' kind='Source' rate='9/s' partitions='4'/>"
        "<operator name='a' kind='Work' input='s' cost='9ms' parallelism='2' exlocate='x'/>"
        "<operator name='b' kind='Work' input='a' cost='5ms'/></application>",
        seed & 1 ? "job" : "operator", seed & 2 ? "job" : "pe");
    g_autoptr(Desk) desk = desk_new(body);
    int now_s = 0;

    g_test_message("seed %u", seed);
    desk_submit(desk, 0, "A", (OrcaSubmission){0});
    for (int step = 0; step < STEPS; step++) {
        do_something(desk, dice);
        now_s += (int)pick(dice, 4);
        desk_wait_until(desk, now_s);
        check_constraints(desk);
    }

    recover(desk, now_s);
    for (guint action = 1; action < desk->outcomes->len; action++)
        g_assert_cmpint(g_array_index(desk->outcomes, int, action), ==, 1);
    for (size_t unit = 0; unit < G_N_ELEMENTS(names); unit++)
        g_assert_cmpint(desk_peer(desk, "A", names[unit], 0).phase, ==, ORCA_PHASE_RUNNING);

    OrcaSiteFigures before = desk_figures(desk);
    desk_wait_until(desk, now_s + 30001);
    OrcaSiteFigures after = desk_figures(desk);
    g_assert_cmpfloat(after.replica_seconds - before.replica_seconds, ==, G_N_ELEMENTS(names));
    g_assert_cmpfloat(after.downtime_s, ==, before.downtime_s);
}

static void test_chaos(void)
{
    for (guint32 seed = 0; seed < 300; seed++)
        run_with_seed(seed);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/site/chaos", test_chaos);
    return g_test_run();
}
