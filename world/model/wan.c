/* Queues what sites send on their links, shares their bandwidth, and draws the losses. */
#include "world/model/wan.h"

#include "base/quantity.h"
#include "orca/federation/cip/agreements.h"
#include "random/stream.h"

/* No link is busy past this, so that a latency can still be added. */
static const int64_t latest_ns = NEVER_NS / 2;

/* Messages come in bursts, so their share is a mean over at least this long. */
#define MIN_MEAN_NS (10 * NS_PER_S)

/* So that streams slow down rather than stop, however many messages there are. */
#define MIN_TUPLE_SHARE 0.01

typedef struct {
    uint64_t key;
    OrcaWanLink link;
    DrawStream losses;
    int64_t messages_free_ns;
    int64_t tuples_free_ns;
    double messages_ns; /* all the time that messages have taken */
    GQueue copies;
} Direction;

struct Wan {
    const OrcaSetup *setup;
    GHashTable *directions; /* only those that were used: a thousand sites have a million */
};

void wan_copy_free(WanCopy *copy)
{
    g_bytes_unref(copy->message);
    g_free(copy->name);
    g_free(copy);
}

static void free_direction(void *direction)
{
    g_queue_clear_full(&((Direction *)direction)->copies, (GDestroyNotify)wan_copy_free);
    g_free(direction);
}

Wan *wan_new(const OrcaSetup *setup)
{
    Wan *wan = g_new(Wan, 1);

    *wan = (Wan){setup, g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_direction)};
    return wan;
}

void wan_free(Wan *wan)
{
    if (wan == NULL)
        return;
    g_hash_table_unref(wan->directions);
    g_free(wan);
}

static Direction *direction_of(Wan *wan, WanRoute route)
{
    uint32_t from = route.from;
    uint32_t to = route.to;
    const OrcaAgreements *agreements = wan->setup->agreements;
    uint64_t key = (uint64_t)from * orca_agreements_site_count(agreements) + to;
    Direction *direction = g_hash_table_lookup(wan->directions, &key);

    if (direction != NULL)
        return direction;

    g_autofree char *name = g_strconcat(orca_agreements_site(agreements, from)->name, ">",
                                        orca_agreements_site(agreements, to)->name, NULL);
    direction = g_new(Direction, 1);
    *direction = (Direction){key, orca_agreements_link(agreements, from, to),
                             .losses = draw_stream(wan->setup->seed, name, "loss")};
    g_hash_table_insert(wan->directions, &direction->key, direction);
    return direction;
}

static int64_t sending_ns(double bytes, double bytes_per_s)
{
    return bytes_per_s > 0 ? (int64_t)MIN(bytes / bytes_per_s * (double)NS_PER_S, (double)latest_ns)
                           : 0;
}

static int64_t after(int64_t ns, int64_t delay_ns)
{
    return MIN(ns + delay_ns, latest_ns);
}

static int64_t arrival_ns(Direction *direction, WanKind kind, int64_t leaves_ns)
{
    if (kind != WAN_TUPLES && direction->link.loss > 0 &&
        draw_uniform(&direction->losses) < direction->link.loss)
        return NEVER_NS;
    return leaves_ns + direction->link.latency_ns;
}

/* Something takes `takes_ns` of the link from `from_ns` on, in turns with the copies if `fairly`,
 * and else before them. Gives how long the copies hold it up. */
static int64_t delay_copies(Direction *direction, int64_t from_ns, int64_t takes_ns,
                            gboolean fairly)
{
    int64_t shared_ns = 0;

    for (GList *link = direction->copies.head; link != NULL; link = link->next) {
        WanCopy *copy = link->data;

        shared_ns = CLAMP(copy->times.leaves_ns - from_ns, 0, takes_ns);
        if (shared_ns > 0)
            copy->times.leaves_ns = after(copy->times.leaves_ns, fairly ? shared_ns : takes_ns);
    }
    return shared_ns;
}

WanTimes wan_send(Wan *wan, WanRoute route, WanKind kind, uint64_t bytes, int64_t now_ns)
{
    Direction *direction = direction_of(wan, route);
    int64_t takes_ns = sending_ns((double)bytes, direction->link.bytes_per_s);
    int64_t *free_ns =
        kind == WAN_TUPLES ? &direction->tuples_free_ns : &direction->messages_free_ns;
    int64_t starts_ns = MAX(*free_ns, now_ns);
    int64_t shared_ns = delay_copies(direction, starts_ns, takes_ns, kind == WAN_TUPLES);

    *free_ns = after(starts_ns, takes_ns);
    if (kind == WAN_TUPLES) {
        *free_ns = after(*free_ns, shared_ns);
    } else {
        direction->tuples_free_ns = after(MAX(direction->tuples_free_ns, now_ns), takes_ns);
        direction->messages_ns += (double)takes_ns;
    }
    return (WanTimes){*free_ns, arrival_ns(direction, kind, *free_ns)};
}

/* The tuples that are on the link have been given their times, so it starts after them. */
void wan_send_copy(Wan *wan, WanRoute route, GBytes *message, const char *name, uint64_t bytes,
                   int64_t now_ns)
{
    Direction *direction = direction_of(wan, route);
    const WanCopy *last = g_queue_peek_tail(&direction->copies);
    WanCopy copy = {g_bytes_ref(message), g_strdup(name), bytes,
                    .starts_ns = MAX(direction->tuples_free_ns, now_ns)};

    if (last != NULL)
        copy.starts_ns = MAX(copy.starts_ns, last->times.leaves_ns);
    copy.times.leaves_ns =
        after(copy.starts_ns, sending_ns((double)bytes, direction->link.bytes_per_s));
    g_queue_push_tail(&direction->copies, g_memdup2(&copy, sizeof copy));
}

int64_t wan_next_copy_ns(Wan *wan, WanRoute route)
{
    const WanCopy *copy = g_queue_peek_head(&direction_of(wan, route)->copies);

    return copy != NULL ? copy->times.leaves_ns : NEVER_NS;
}

WanCopy *wan_take_copy(Wan *wan, WanRoute route, int64_t now_ns)
{
    Direction *direction = direction_of(wan, route);
    WanCopy *copy = g_queue_pop_head(&direction->copies);
    WanCopy *next = g_queue_peek_head(&direction->copies);

    if (copy == NULL)
        return NULL;

    int64_t leaves_ns = copy->times.leaves_ns;
    if (next != NULL)
        next->starts_ns = MAX(next->starts_ns, leaves_ns);
    if (leaves_ns <= now_ns) {
        copy->times.arrives_ns = arrival_ns(direction, WAN_COPIES, leaves_ns);
        return copy;
    }

    int64_t tuples_ns = (CLAMP(direction->tuples_free_ns, now_ns, leaves_ns) - now_ns) / 2;
    double unsent = ns_to_seconds(leaves_ns - now_ns - tuples_ns) * direction->link.bytes_per_s;
    copy->bytes = now_ns > copy->starts_ns ? (uint64_t)MAX((double)copy->bytes - unsent, 0) : 0;
    copy->times.arrives_ns = NEVER_NS;
    return copy;
}

double wan_tuple_share(Wan *wan, WanRoute route, int64_t now_ns)
{
    const Direction *direction = direction_of(wan, route);
    double share = 1 - direction->messages_ns / (double)MAX(now_ns, MIN_MEAN_NS);

    return MAX(share, MIN_TUPLE_SHARE) / (direction->copies.length > 0 ? 2 : 1);
}

void wan_delay_copies(Wan *wan, WanRoute route, double bytes)
{
    Direction *direction = direction_of(wan, route);

    delay_copies(direction, 0, sending_ns(bytes, direction->link.bytes_per_s), FALSE);
}

typedef struct {
    WanTraffic traffic;
    int64_t leaves_ns;
} Queued;

static void count(WanMeter *meter, WanTraffic traffic)
{
    meter->unread.tuples += traffic.tuples;
    meter->unread.bytes += traffic.bytes;
}

static void count_until(WanMeter *meter, int64_t until_ns)
{
    GArray *queued = meter->queued;

    if (queued == NULL)
        return;
    while (meter->first < queued->len &&
           g_array_index(queued, Queued, meter->first).leaves_ns <= until_ns)
        count(meter, g_array_index(queued, Queued, meter->first++).traffic);
    if (meter->first > queued->len / 2) {
        g_array_remove_range(queued, 0, meter->first);
        meter->first = 0;
    }
}

void wan_meter_add(WanMeter *meter, WanTraffic traffic, int64_t leaves_ns, int64_t now_ns)
{
    if (leaves_ns <= now_ns) {
        count(meter, traffic);
        return;
    }
    if (meter->queued == NULL)
        meter->queued = g_array_new(FALSE, FALSE, sizeof(Queued));
    count_until(meter, now_ns);
    g_array_append_vals(meter->queued, &(Queued){traffic, leaves_ns}, 1);
}

WanTraffic wan_meter_read(WanMeter *meter, int64_t until_ns)
{
    count_until(meter, until_ns);

    WanTraffic traffic = meter->unread;
    meter->unread = (WanTraffic){0};
    return traffic;
}

void wan_meter_clear(WanMeter *meter)
{
    g_clear_pointer(&meter->queued, g_array_unref);
}

void wan_shaper_pass(WanShaper *shaper, uint64_t bytes, int64_t now_ns)
{
    shaper->free_ns =
        after(MAX(shaper->free_ns, now_ns), sending_ns((double)bytes, shaper->bytes_per_s));
}
