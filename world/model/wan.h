/* When what one site sends reaches another, by the links that the scenario declares. Every world
 * uses it. */
#pragma once

#include "orca/model/setup.h"

typedef struct Wan Wan;

/* Each kind waits only behind its own, and has the link's bandwidth to itself. */
typedef enum {
    WAN_MESSAGES,
    WAN_BULK,
    WAN_TUPLES, /* and whatever else a bridge carries, with 0 bytes */
    WAN_KIND_COUNT,
} WanKind;

/* Borrows `setup`, which has sites. */
Wan *wan_new(const OrcaSetup *setup);
void wan_free(Wan *wan);

/* Puts `bytes` on the link and gives the time of their arrival; NEVER_NS for a message that the
 * link loses. Times never fall within a kind and a direction. Partitions are the caller's to
 * apply. */
int64_t wan_send(Wan *wan, uint32_t from, uint32_t to, WanKind kind, uint64_t bytes,
                 int64_t now_ns);
