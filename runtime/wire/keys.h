/* CURVE keys, and the file that holds one party's.
 *
 * A site's file has the controller's pair and the list of public keys that it admits. A member's
 * file has a pair of its own, and the site's public key. */
#pragma once

#include <glib.h>

#define KEY_TEXT_SIZE 41 /* Z85, with its NUL */

typedef struct {
    char public_key[KEY_TEXT_SIZE];
    char secret_key[KEY_TEXT_SIZE];
    char site_key[KEY_TEXT_SIZE]; /* the public key of the one that listens */
    char **allowed;               /* besides `public_key` */
    gboolean even_locally;        /* its "ipc://" sockets are under CURVE too */
} Keyring;

/* A fresh pair that is its own site. */
Keyring *keyring_new(void);

/* A fresh pair for a member of `site`, whose list gains it. */
Keyring *keyring_admit(Keyring *site);

/* `where` is blamed for errors. */
Keyring *keyring_parse(const char *text, const char *where, GError **error);
char *keyring_format(const Keyring *keyring);

/* Refuses a file that other users can read. "-" is standard input. */
Keyring *keyring_load(const char *path, GError **error);
gboolean keyring_save(const Keyring *keyring, const char *path, GError **error);

gboolean keyring_allows(const Keyring *keyring, const char *public_key);

void keyring_free(Keyring *keyring);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Keyring, keyring_free)
