/* A folder that is private to the user, for sockets, counter pages and shipped files. It is removed
 * even if its owner is killed. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* A file in a controller's folder that names its site, if it is one of several. */
#define SITE_NAME_FILE "site"

typedef struct {
    char *path;
    GPid cleaner;
    int cleaner_pipe;
    gboolean lasting;
} Scratch;

/* Where such folders are made: $TMPDIR, unless that is too long for a socket's path. */
const char *scratch_root(void);

/* Named "spyhop-ROLE-PID-XXXXXX". */
Scratch *scratch_new(const char *role, GError **error);

/* One that stays for `grace_ns` after its owner is killed, for a successor to take over by giving
 * its `path`; NULL makes a new one. */
Scratch *scratch_new_lasting(const char *role, const char *path, int64_t grace_ns, GError **error);

/* The process that has taken a folder over last; 0 for one that does not last. */
GPid scratch_owner(const char *path);

void scratch_free(Scratch *scratch);
