/* A Lease that says which steerer may act on a job, and holds its budget of rescales. */
#pragma once

#include "connect/driver.h"

typedef struct Lease Lease;

/* For the object `plural`/`name`. Every steerer of it finds the same Lease. Borrows `http`. */
Lease *lease_new(HttpClient *http, const char *namespace, const char *plural, const char *name);
void lease_free(Lease *lease);

/* Before the run: whether this user may hold it. */
gboolean lease_check_access(const Lease *lease, GError **error);

Claim lease_claim(Lease *lease, Attachment *attachment, const char *budget);
void lease_release(Lease *lease, Attachment *attachment);

/* How long a request that is sent now may take, so that it ends before another steerer can take
 * over. 0 if there is no such time. */
int lease_seconds_left(const Lease *lease);
