/* Finds the common origin from pings and their answers. It has no clock or socket of its own. */
#include "runtime/federation/start_sync.h"

#include "runtime/process/clock.h"

#define ABSENT_NS (3 * NS_PER_S)

/* Besides the round trips, so that all know the origin before it comes. */
#define LEAD_TIME_NS (150 * NS_PER_MS)

typedef struct {
    gboolean expected;
    gboolean ready;
    int64_t answered_ns;
    int64_t round_trip_ns;
    int64_t origin_ns; /* by its clock */
    uint64_t run_id;
    ClockOffset offset;
    uint64_t incarnation; /* of the first process that was seen to run as this site */
} PeerState;

struct StartSync {
    uint32_t own;
    uint32_t count;
    uint64_t incarnation;
    gboolean ready;
    gboolean is_rejoin;
    int64_t deadline_ns;
    int64_t origin_ns;
    uint64_t run_id;
    PeerState peers[];
};

StartSync *start_sync_new(uint32_t own, uint32_t site_count)
{
    StartSync *sync = g_malloc0(sizeof *sync + site_count * sizeof(PeerState));

    sync->own = own;
    sync->count = site_count;
    sync->incarnation = (uint64_t)clock_read_ns(CLOCK_REALTIME);
    return sync;
}

void start_sync_expect(StartSync *sync, uint32_t site)
{
    sync->peers[site].expected = TRUE;
}

void start_sync_set_ready(StartSync *sync, int64_t deadline_ns)
{
    sync->ready = TRUE;
    sync->deadline_ns = deadline_ns;
}

WanFrame start_sync_answer(const StartSync *sync, uint32_t site, const WanFrame *ping,
                           int64_t now_ns)
{
    return (WanFrame){WAN_FRAME_PONG,
                      .number = sync->incarnation,
                      .first = sync->peers[site].incarnation,
                      .ready = sync->ready,
                      .echo_ns = ping->echo_ns,
                      .clock_ns = now_ns,
                      .origin_ns = sync->origin_ns,
                      .run_id = sync->run_id};
}

void start_sync_on_pong(StartSync *sync, uint32_t site, const WanFrame *pong, int64_t now_ns)
{
    PeerState *peer = &sync->peers[site];

    /* One that waited for the connection says little about the clocks, or about the present. */
    if (pong->echo_ns > now_ns || now_ns - pong->echo_ns > ABSENT_NS)
        return;
    clock_offset_update(&peer->offset, pong->echo_ns, pong->clock_ns, now_ns);
    peer->ready = pong->ready;
    peer->answered_ns = now_ns;
    peer->round_trip_ns = now_ns - pong->echo_ns;
    peer->origin_ns = pong->origin_ns;
    peer->run_id = pong->run_id;
    if (pong->origin_ns != 0 && peer->incarnation == 0)
        peer->incarnation = pong->number;
    if (sync->origin_ns == 0 && pong->first != 0 && pong->first != sync->incarnation)
        sync->is_rejoin = TRUE;
}

gboolean start_sync_is_present(const StartSync *sync, uint32_t site, int64_t now_ns)
{
    const PeerState *peer = &sync->peers[site];

    return peer->ready && now_ns - peer->answered_ns <= ABSENT_NS;
}

static int64_t origin_of(const PeerState *peer)
{
    return peer->origin_ns - peer->offset.offset_ns;
}

static int64_t find_origin_ns(StartSync *sync, int64_t now_ns)
{
    gboolean chooses = TRUE;
    int64_t round_trip_ns = 0;

    for (uint32_t site = 0; site < sync->count; site++) {
        const PeerState *peer = &sync->peers[site];

        if (!start_sync_is_present(sync, site, now_ns)) {
            chooses &= !peer->expected || now_ns >= sync->deadline_ns;
            continue;
        }
        if (peer->origin_ns != 0) {
            sync->run_id = peer->run_id;
            return origin_of(peer);
        }
        chooses &= site > sync->own;
        round_trip_ns = MAX(round_trip_ns, peer->round_trip_ns);
    }
    sync->run_id = chooses ? sync->incarnation : 0;
    return chooses ? now_ns + LEAD_TIME_NS + 2 * round_trip_ns : 0;
}

int64_t start_sync_origin_ns(StartSync *sync, int64_t now_ns)
{
    if (sync->origin_ns == 0 && sync->ready && !sync->is_rejoin)
        sync->origin_ns = find_origin_ns(sync, now_ns);
    return sync->origin_ns;
}

int64_t start_sync_skew_ns(const StartSync *sync, uint32_t site)
{
    const PeerState *peer = &sync->peers[site];

    if (sync->origin_ns == 0 || peer->origin_ns == 0)
        return 0;
    return origin_of(peer) - sync->origin_ns;
}

GBytes *start_sync_incarnations(const StartSync *sync)
{
    uint64_t *incarnations = g_new(uint64_t, sync->count);

    for (uint32_t site = 0; site < sync->count; site++)
        incarnations[site] = site == sync->own ? sync->incarnation : sync->peers[site].incarnation;
    return g_bytes_new_take(incarnations, sync->count * sizeof *incarnations);
}

gboolean start_sync_is_rejoin(const StartSync *sync)
{
    return sync->is_rejoin;
}

StartState start_sync_state(const StartSync *sync)
{
    return (StartState){sync->incarnation, sync->run_id, sync->origin_ns};
}

void start_sync_restore(StartSync *sync, StartState state)
{
    sync->incarnation = state.incarnation;
    sync->run_id = state.run_id;
    sync->origin_ns = state.origin_ns;
}
