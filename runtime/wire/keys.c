/* Makes, reads and writes key files. */
#include "runtime/wire/keys.h"

#include "base/error.h"

#include <glib/gstdio.h>
#include <string.h>
#include <zmq.h>

#define GROUP "spyhop-keys"
#define REMEDY "make one with 'spyhop ctl keygen FILE'"

Keyring *keyring_new(void)
{
    Keyring *keyring = g_new0(Keyring, 1);

    ORCA_CHECK(zmq_curve_keypair(keyring->public_key, keyring->secret_key) == 0);
    memcpy(keyring->site_key, keyring->public_key, KEY_TEXT_SIZE);
    keyring->allowed = g_new0(char *, 1);
    return keyring;
}

Keyring *keyring_admit(Keyring *site)
{
    Keyring *member = keyring_new();
    guint count = g_strv_length(site->allowed);

    memcpy(member->site_key, site->public_key, KEY_TEXT_SIZE);
    site->allowed = g_renew(char *, site->allowed, count + 2);
    site->allowed[count] = g_strdup(member->public_key);
    site->allowed[count + 1] = NULL;
    return member;
}

void keyring_free(Keyring *keyring)
{
    if (!keyring)
        return;
    explicit_bzero(keyring->secret_key, KEY_TEXT_SIZE);
    g_strfreev(keyring->allowed);
    g_free(keyring);
}

static gboolean read_key(GKeyFile *file, const char *name, char *key)
{
    g_autofree char *text = g_key_file_get_value(file, GROUP, name, NULL);
    guint8 binary[32];

    if (!text || strlen(g_strstrip(text)) != KEY_TEXT_SIZE - 1 || !zmq_z85_decode(binary, text))
        return FALSE;
    memcpy(key, text, KEY_TEXT_SIZE);
    return TRUE;
}

static gboolean is_a_pair(const Keyring *keyring)
{
    char derived[KEY_TEXT_SIZE];

    return zmq_curve_public(derived, keyring->secret_key) == 0 &&
           strcmp(derived, keyring->public_key) == 0;
}

Keyring *keyring_parse(const char *text, const char *where, GError **error)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(Keyring) keyring = g_new0(Keyring, 1);
    g_autofree char *allowed = NULL;

    if (!g_key_file_load_from_data(file, text, strlen(text), G_KEY_FILE_NONE, NULL) ||
        !read_key(file, "public", keyring->public_key) ||
        !read_key(file, "secret", keyring->secret_key) ||
        !read_key(file, "site", keyring->site_key) || !is_a_pair(keyring)) {
        spyhop_bad_input(error, "%s: not a key file, or a damaged one; " REMEDY, where);
        return NULL;
    }
    allowed = g_key_file_get_value(file, GROUP, "allowed", NULL);
    keyring->allowed = g_strsplit(allowed ? g_strstrip(allowed) : "", " ", -1);
    return g_steal_pointer(&keyring);
}

char *keyring_format(const Keyring *keyring)
{
    g_autofree char *allowed = g_strjoinv(" ", keyring->allowed);

    return g_strdup_printf("[" GROUP "]\npublic=%s\nsecret=%s\nsite=%s\nallowed=%s\n",
                           keyring->public_key, keyring->secret_key, keyring->site_key, allowed);
}

static char *read_standard_input(void)
{
    GString *text = g_string_new(NULL);
    char line[256];

    while (fgets(line, sizeof line, stdin))
        g_string_append(text, line);
    return g_string_free(text, FALSE);
}

Keyring *keyring_load(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    GStatBuf status;

    if (strcmp(path, "-") == 0) {
        text = read_standard_input();
    } else if (g_stat(path, &status) != 0 || !g_file_get_contents(path, &text, NULL, NULL)) {
        spyhop_bad_input(error, "%s: cannot read this key file; " REMEDY, path);
        return NULL;
    } else if (status.st_mode & (S_IRWXG | S_IRWXO)) {
        spyhop_bad_input(error, "%s: other users have access to this secret key; chmod 600 it",
                         path);
        return NULL;
    }
    return keyring_parse(text, path, error);
}

gboolean keyring_save(const Keyring *keyring, const char *path, GError **error)
{
    g_autofree char *text = keyring_format(keyring);
    g_autoptr(GError) cause = NULL;

    if (g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, &cause))
        return TRUE;
    return spyhop_bad_input(error, "%s: %s; choose another place", path, cause->message);
}

gboolean keyring_allows(const Keyring *keyring, const char *public_key)
{
    return strcmp(keyring->public_key, public_key) == 0 ||
           g_strv_contains((const char *const *)keyring->allowed, public_key);
}
