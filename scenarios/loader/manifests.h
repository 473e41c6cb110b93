/* A manifest, as a policy is named by one: FILE or FILE#NAME. */
#pragma once

#include "scenarios/manifest/manifest.h"

gboolean scenario_is_manifest(const char *policy);

/* `given` is as for manifest_read(). */
Manifest *scenario_read_manifest(const char *reference, const char *const *given, GError **error);
