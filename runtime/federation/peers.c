/* Reads the list of a federation's addresses and keys. */
#include "runtime/federation/peers.h"

#include "base/error.h"
#include "base/suggest.h"
#include "runtime/wire/network.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    WORD_SITE,
    WORD_ADDRESS,
    WORD_KEY,
    WORD_COUNT
};

uint32_t peers_find_site(const OrcaSetup *setup, const char *name, GError **error)
{
    g_autofree const char **names = g_new0(const char *, setup->sites->len + 1);

    for (uint32_t i = 0; i < setup->sites->len; i++) {
        names[i] = peers_site_name(setup, i);
        if (g_str_equal(names[i], name))
            return i;
    }

    g_autofree char *fix = suggest_fix(name, names);
    spyhop_bad_input(error, "the scenario has no site '%s'; %s", name, fix);
    return ORCA_NO_INDEX;
}

static void clear_peer(void *peer)
{
    g_free(((PeerSite *)peer)->endpoint);
}

static gboolean is_address(const char *word)
{
    const char *colon = strrchr(word, ':');

    if (g_str_has_prefix(word, "ipc://"))
        return TRUE;
    return colon && colon > word && colon == strchr(word, ':') && !strchr(word, '/') &&
           g_ascii_string_to_unsigned(colon + 1, 10, 1, G_MAXUINT16, NULL, NULL);
}

/* An address may be a path with spaces, so it is what lies between the first word and the last. */
static gboolean split(char *line, char *words[WORD_COUNT])
{
    char *first = strchr(line, ' ');
    char *last = strrchr(line, ' ');

    if (first == last)
        return FALSE;
    *first = '\0';
    *last = '\0';
    words[WORD_SITE] = line;
    words[WORD_ADDRESS] = g_strstrip(first + 1);
    words[WORD_KEY] = last + 1;
    return TRUE;
}

static gboolean read_line(GArray *peers, char *line, const OrcaSetup *setup, GError **error)
{
    char *words[WORD_COUNT];
    guint8 binary[32];

    if (!split(line, words))
        return spyhop_bad_input(error, "this is no peer; write SITE ADDRESS:PORT PUBLIC_KEY");

    uint32_t site = peers_find_site(setup, words[WORD_SITE], error);
    if (site == ORCA_NO_INDEX)
        return FALSE;

    PeerSite *peer = &g_array_index(peers, PeerSite, site);
    if (peer->endpoint)
        return spyhop_bad_input(error, "site '%s' is listed twice; keep one line",
                                words[WORD_SITE]);
    if (!is_address(words[WORD_ADDRESS]))
        return spyhop_bad_input(error, "'%s' is no address; write ADDRESS:PORT",
                                words[WORD_ADDRESS]);
    if (strlen(words[WORD_KEY]) != KEY_TEXT_SIZE - 1 || !zmq_z85_decode(binary, words[WORD_KEY]))
        return spyhop_bad_input(error, "the line does not end with a public key; copy the 40 "
                                       "characters after 'public=' in that site's key file");
    for (uint32_t i = 0; i < peers->len; i++) {
        if (g_str_equal(g_array_index(peers, PeerSite, i).key, words[WORD_KEY]))
            return spyhop_bad_input(error, "site '%s' has this key too; give each site its own",
                                    peers_site_name(setup, i));
    }
    peer->endpoint = network_endpoint(words[WORD_ADDRESS]);
    memcpy(peer->key, words[WORD_KEY], KEY_TEXT_SIZE);
    return TRUE;
}

GArray *peers_parse(const char *text, const char *where, const OrcaSetup *setup, GError **error)
{
    g_autoptr(GArray) peers = g_array_new(FALSE, TRUE, sizeof(PeerSite));
    size_t skipped = g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    g_auto(GStrv) lines = g_strsplit(text + skipped, "\n", -1);

    g_array_set_clear_func(peers, clear_peer);
    g_array_set_size(peers, setup->sites->len);
    for (guint i = 0; lines[i]; i++) {
        char *line = g_strstrip(g_strdelimit(lines[i], "\t", ' '));

        /* A key may have a '#', so a comment has a line to itself. */
        if (line[0] != '\0' && line[0] != '#' && !read_line(peers, line, setup, error)) {
            g_prefix_error(error, "%s:%u: ", where, i + 1);
            return NULL;
        }
    }
    return g_steal_pointer(&peers);
}

GArray *peers_load(const char *path, const OrcaSetup *setup, GError **error)
{
    g_autofree char *text = NULL;
    size_t size = 0;

    if (g_file_get_contents(path, &text, &size, NULL) && strlen(text) == size)
        return peers_parse(text, path, setup, error);
    spyhop_bad_input(error,
                     "%s: cannot read it as text; give a file with a line of "
                     "SITE ADDRESS:PORT PUBLIC_KEY for each site",
                     path);
    return NULL;
}
