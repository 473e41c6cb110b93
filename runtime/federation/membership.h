/* Who one site is among the others, as its controller is told. */
#pragma once

#include "runtime/federation/logbook.h"
#include "runtime/wire/keys.h"

/* All of it is borrowed. */
typedef struct Membership {
    uint32_t site;
    const GArray *peers; /* of PeerSite */
    const Keyring *keys;
    Logbook *logbook;
    gboolean shares_machine; /* with all the others */
} Membership;
