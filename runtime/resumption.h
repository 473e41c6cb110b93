/* A run whose controller is dead or is to be replaced, on its way to runtime_run(). */
#pragma once

#include "runtime/runtime.h"

/* Reads the run's journal and changes to the folder in which the run began. Writes nothing. */
Resumption *resumption_open(const char *path, GError **error);
void resumption_free(Resumption *resumption);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Resumption, resumption_free)

/* As the run had them. Both borrow from `resumption`. */
RuntimeOptions resumption_options(const Resumption *resumption);
const char *resumption_folder(const Resumption *resumption);

/* Fences the last controller. `results` is the path of the run's database. */
gboolean resumption_take_over(Resumption *resumption, const char *results, GError **error);
