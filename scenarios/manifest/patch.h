/* Writes changed params back into the manifest that they came from. */
#pragma once

#include "scenarios/manifest/manifest.h"

/* Whether a param, as "name" or "name=value", says how a manifest is to be read, such as which of
 * the scenario's metrics it means. No patch changes one. */
gboolean patch_describes_job(const char *param);

/* The nearest value of a param that the manifest can hold; NULL if it has no place for it. Free it
 * with g_free(). */
char *patch_nearest(const Manifest *manifest, const char *name, const char *value);

/* Sets a param to such a value, once. Gives the path of the field; free it with g_free(). */
char *patch_set(Manifest *manifest, const char *name, const char *value);

/* The whole autoscaler, without what the API server adds to one. Free it with g_free(). */
char *patch_format(Manifest *manifest);
