/* A folder that is private to the user, for sockets, ledgers and shipped files. It is removed even
 * if its owner is killed. */
#pragma once

#include <glib.h>

typedef struct {
    char *path;
    GPid janitor;
    int leash;
} Scratch;

/* Where such folders are made: $TMPDIR, unless that is too long for a socket's path. */
const char *scratch_root(void);

/* Named "spyhop-ROLE-PID-XXXXXX". */
Scratch *scratch_new(const char *role, GError **error);
void scratch_free(Scratch *scratch);
