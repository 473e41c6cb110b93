/* Maps the host's page and the PEs' ledgers. */
#include "runtime/process/pages.h"

#include "base/error.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    OrcaBooks books;
    uint64_t count;
    Position positions[];
} Sheet;

/* Each lane then has a count of its commits and two sheets, of which it writes the older. */
struct Ledger {
    uint32_t lanes;
    uint32_t positions;
};

/* The space is claimed at once, because a full disk would otherwise be a SIGBUS later. */
static void *map_file(const char *path, size_t size, GError **error)
{
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    void *memory = MAP_FAILED;

    if (descriptor >= 0 && (errno = posix_fallocate(descriptor, 0, (off_t)size)) == 0)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED)
        spyhop_run_broke(error, "%s: %s; set TMPDIR to a folder with room", path,
                         g_strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    return memory == MAP_FAILED ? NULL : memory;
}

HostPage *host_page_open(const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "host", NULL);

    return map_file(path, sizeof(HostPage), error);
}

void host_page_close(HostPage *page)
{
    if (page)
        munmap(page, sizeof *page);
}

uint64_t *word_page_open(const char *path, GError **error)
{
    return map_file(path, sizeof(uint64_t), error);
}

void word_page_close(uint64_t *word)
{
    munmap(word, sizeof *word);
}

static size_t sheet_size(const Ledger *ledger)
{
    return sizeof(Sheet) + ledger->positions * sizeof(Position);
}

static size_t lane_offset(const Ledger *ledger, uint32_t lane)
{
    return sizeof *ledger + lane * (sizeof(uint64_t) + 2 * sheet_size(ledger));
}

static _Atomic uint64_t *commits_of(Ledger *ledger, uint32_t lane)
{
    return (_Atomic uint64_t *)((char *)ledger + lane_offset(ledger, lane));
}

static Sheet *sheet_of(Ledger *ledger, uint32_t lane, uint64_t commit)
{
    return (Sheet *)((char *)(commits_of(ledger, lane) + 1) + commit % 2 * sheet_size(ledger));
}

char *ledger_path(const char *folder, uint32_t pe, uint32_t incarnation)
{
    return g_strdup_printf("%s/%u.%u.ledger", folder, pe, incarnation);
}

Ledger *ledger_create(const char *path, uint32_t lanes, uint32_t positions, GError **error)
{
    Ledger header = {lanes, positions};
    Ledger *ledger = map_file(path, lane_offset(&header, lanes), error);

    if (ledger)
        *ledger = header;
    return ledger;
}

void ledger_close(Ledger *ledger)
{
    if (ledger)
        munmap(ledger, lane_offset(ledger, ledger->lanes));
}

void ledger_commit(Ledger *ledger, uint32_t lane, const OrcaBooks *books, const Position *positions,
                   uint32_t count)
{
    uint64_t commit = atomic_load(commits_of(ledger, lane)) + 1;
    Sheet *sheet = sheet_of(ledger, lane, commit);

    ORCA_CHECK(count <= ledger->positions);
    sheet->books = *books;
    sheet->count = count;
    if (count > 0)
        memcpy(sheet->positions, positions, count * sizeof *positions);
    atomic_store(commits_of(ledger, lane), commit);
}

static GBytes *read_sheets(Ledger *ledger)
{
    g_autofree Sheet *sheet = g_malloc(sheet_size(ledger));
    GByteArray *bytes = g_byte_array_new();
    OrcaBooks books = {0};

    for (uint32_t lane = 0; lane < ledger->lanes; lane++) {
        uint64_t commit;

        do {
            commit = atomic_load(commits_of(ledger, lane));
            memcpy(sheet, sheet_of(ledger, lane, commit), sheet_size(ledger));
        } while (commit != atomic_load(commits_of(ledger, lane)));
        orca_books_add(&books, &sheet->books);
        g_byte_array_append(bytes, (const guint8 *)sheet->positions,
                            (guint)(MIN(sheet->count, ledger->positions) * sizeof(Position)));
    }
    g_byte_array_prepend(bytes, (const guint8 *)&books, sizeof books);
    return g_byte_array_free_to_bytes(bytes);
}

GBytes *ledger_read(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    Ledger *ledger = MAP_FAILED;
    GBytes *bytes = NULL;
    struct stat status;

    if (descriptor < 0)
        return NULL;
    if (fstat(descriptor, &status) == 0 && (size_t)status.st_size >= sizeof *ledger)
        ledger = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, descriptor, 0);
    close(descriptor);
    if (ledger == MAP_FAILED)
        return NULL;
    if (lane_offset(ledger, ledger->lanes) == (size_t)status.st_size)
        bytes = read_sheets(ledger);
    munmap(ledger, (size_t)status.st_size);
    return bytes;
}
