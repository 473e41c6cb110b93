/* Finds the common origin from pings and their answers. It has no clock or socket of its own. */
#include "runtime/federation/start_sync.h"

#include "runtime/process/clock.h"

#define ABSENT_NS (3 * NS_PER_S)

/* Besides the round trips, so that all have heard of the origin before it comes. */
#define NOTICE_NS (150 * NS_PER_MS)

typedef struct {
    gboolean expected;
    gboolean ready;
    int64_t heard_ns;
    int64_t round_trip_ns;
    int64_t origin_ns; /* by its clock */
    ClockOffset offset;
    uint64_t life; /* of the first process that was seen to run as this site */
} Attendee;

struct Muster {
    uint32_t own;
    uint32_t count;
    uint64_t life;
    gboolean ready;
    gboolean second_life;
    int64_t deadline_ns;
    int64_t origin_ns;
    Attendee attendees[];
};

Muster *muster_new(uint32_t own, uint32_t site_count)
{
    Muster *muster = g_malloc0(sizeof *muster + site_count * sizeof(Attendee));

    muster->own = own;
    muster->count = site_count;
    muster->life = (uint64_t)clock_read_ns(CLOCK_REALTIME);
    return muster;
}

void muster_free(Muster *muster)
{
    g_free(muster);
}

void muster_expect(Muster *muster, uint32_t site)
{
    muster->attendees[site].expected = TRUE;
}

void muster_be_ready(Muster *muster, int64_t deadline_ns)
{
    muster->ready = TRUE;
    muster->deadline_ns = deadline_ns;
}

Dispatch muster_answer(const Muster *muster, uint32_t site, const Dispatch *ping, int64_t now_ns)
{
    return (Dispatch){DISPATCH_PONG,
                      .number = muster->life,
                      .first = muster->attendees[site].life,
                      .ready = muster->ready,
                      .echo_ns = ping->echo_ns,
                      .clock_ns = now_ns,
                      .origin_ns = muster->origin_ns};
}

void muster_hear(Muster *muster, uint32_t site, const Dispatch *pong, int64_t now_ns)
{
    Attendee *attendee = &muster->attendees[site];

    /* One that waited for the connection says little about the clocks, or about the present. */
    if (pong->echo_ns > now_ns || now_ns - pong->echo_ns > ABSENT_NS)
        return;
    clock_offset_update(&attendee->offset, pong->echo_ns, pong->clock_ns, now_ns);
    attendee->ready = pong->ready;
    attendee->heard_ns = now_ns;
    attendee->round_trip_ns = now_ns - pong->echo_ns;
    attendee->origin_ns = pong->origin_ns;
    if (pong->origin_ns != 0 && attendee->life == 0)
        attendee->life = pong->number;
    if (muster->origin_ns == 0 && pong->first != 0 && pong->first != muster->life)
        muster->second_life = TRUE;
}

gboolean muster_is_present(const Muster *muster, uint32_t site, int64_t now_ns)
{
    const Attendee *attendee = &muster->attendees[site];

    return attendee->ready && now_ns - attendee->heard_ns <= ABSENT_NS;
}

static int64_t origin_of(const Attendee *attendee)
{
    return attendee->origin_ns - attendee->offset.offset_ns;
}

static int64_t find_origin_ns(const Muster *muster, int64_t now_ns)
{
    gboolean chooses = TRUE;
    int64_t round_trip_ns = 0;

    for (uint32_t site = 0; site < muster->count; site++) {
        const Attendee *attendee = &muster->attendees[site];

        if (!muster_is_present(muster, site, now_ns)) {
            chooses &= !attendee->expected || now_ns >= muster->deadline_ns;
            continue;
        }
        if (attendee->origin_ns != 0)
            return origin_of(attendee);
        chooses &= site > muster->own;
        round_trip_ns = MAX(round_trip_ns, attendee->round_trip_ns);
    }
    return chooses ? now_ns + NOTICE_NS + 2 * round_trip_ns : 0;
}

int64_t muster_origin_ns(Muster *muster, int64_t now_ns)
{
    if (muster->origin_ns == 0 && muster->ready && !muster->second_life)
        muster->origin_ns = find_origin_ns(muster, now_ns);
    return muster->origin_ns;
}

int64_t muster_skew_ns(const Muster *muster, uint32_t site)
{
    const Attendee *attendee = &muster->attendees[site];

    if (muster->origin_ns == 0 || attendee->origin_ns == 0)
        return 0;
    return origin_of(attendee) - muster->origin_ns;
}

GBytes *muster_lives(const Muster *muster)
{
    uint64_t *lives = g_new(uint64_t, muster->count);

    for (uint32_t site = 0; site < muster->count; site++)
        lives[site] = site == muster->own ? muster->life : muster->attendees[site].life;
    return g_bytes_new_take(lives, muster->count * sizeof *lives);
}

gboolean muster_is_second_life(const Muster *muster)
{
    return muster->second_life;
}
