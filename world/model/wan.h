/* When what one site sends reaches another, by the links that the scenario declares. Every world
 * uses it.
 *
 * All that goes one way between two sites shares that link's bandwidth. Messages go first. Tuples
 * and copies get half of the rest each, and either has what the other leaves. Partitions are the
 * caller's to apply. */
#pragma once

#include "orca/model/setup.h"

typedef struct Wan Wan;

typedef struct {
    uint32_t from;
    uint32_t to;
} WanRoute;

typedef enum {
    WAN_MESSAGES,
    WAN_COPIES, /* of checkpoints and stored data */
    WAN_TUPLES, /* and whatever else a bridge carries, with 0 bytes */
    WAN_KIND_COUNT,
} WanKind;

typedef struct {
    int64_t leaves_ns;  /* when its last byte is on the link */
    int64_t arrives_ns; /* NEVER_NS for a message or a copy that the link loses */
} WanTimes;

/* Borrows `setup`, which has sites. */
Wan *wan_new(const OrcaSetup *setup);
void wan_free(Wan *wan);

/* Messages or tuples. Times never fall within a kind and a route. */
WanTimes wan_send(Wan *wan, WanRoute route, WanKind kind, uint64_t bytes, int64_t now_ns);

/* What is sent later delays a copy, so the link holds it until it has left. */
typedef struct {
    GBytes *message;
    char *name;
    uint64_t bytes;
    int64_t starts_ns;
    WanTimes times;
} WanCopy;

void wan_copy_free(WanCopy *copy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WanCopy, wan_copy_free)

void wan_send_copy(Wan *wan, WanRoute route, GBytes *message, const char *name, uint64_t bytes,
                   int64_t now_ns);

/* When the route's oldest copy leaves, if nothing more is sent; NEVER_NS if it has none. */
int64_t wan_next_copy_ns(Wan *wan, WanRoute route);

/* That copy; or NULL. One that has not left by `now_ns` never arrives, and its `bytes` are those
 * that have. */
WanCopy *wan_take_copy(Wan *wan, WanRoute route, int64_t now_ns);

/* For an engine that sends no single tuples: the share of the bandwidth that tuples may have now,
 * and how many bytes they have had beside copies. */
double wan_tuple_share(Wan *wan, WanRoute route, int64_t now_ns);
void wan_delay_copies(Wan *wan, WanRoute route, double bytes);

/* ---- Meters count a stream's tuples once they have left. Start from a zeroed one. ---- */

typedef struct {
    uint64_t tuples;
    uint64_t bytes;
} WanTraffic;

typedef struct {
    WanTraffic unread;
    GArray *queued; /* what has not left, from `first` on */
    guint first;
} WanMeter;

void wan_meter_add(WanMeter *meter, WanTraffic traffic, int64_t leaves_ns, int64_t now_ns);

/* What has left by then, and has not been read before. */
WanTraffic wan_meter_read(WanMeter *meter, int64_t until_ns);
void wan_meter_clear(WanMeter *meter);

/* ---- A shaper holds streams to a CIP's bandwidth, before they reach a link. ---- */

typedef struct {
    uint32_t grantee; /* its streams share the bandwidth */
    double bytes_per_s;
    int64_t free_ns; /* no tuple passes before */
} WanShaper;

/* A tuple passes, at `free_ns` or later. */
void wan_shaper_pass(WanShaper *shaper, uint64_t bytes, int64_t now_ns);
