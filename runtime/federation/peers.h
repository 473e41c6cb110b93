/* Where the sites of a federation listen, and their public keys. */
#pragma once

#include "orca/model/setup.h"
#include "runtime/wire/keys.h"

typedef struct {
    char *endpoint; /* NULL for a site that is not listed */
    char key[KEY_TEXT_SIZE];
} PeerSite;

/* Reads lines of "SITE ADDRESS:PORT KEY", and gives a PeerSite for each site of the setup. `where`
 * is blamed for errors. */
GArray *peers_parse(const char *text, const char *where, const OrcaSetup *setup, GError **error);
GArray *peers_load(const char *path, const OrcaSetup *setup, GError **error);

/* ORCA_NO_INDEX, with a suggestion, if the scenario has no such site. */
uint32_t peers_find_site(const OrcaSetup *setup, const char *name, GError **error);

static inline const char *peers_site_name(const OrcaSetup *setup, uint32_t site)
{
    return g_array_index(setup->sites, OrcaSiteSpec, site).name;
}
