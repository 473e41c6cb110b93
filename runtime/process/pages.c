/* Maps the host's page and the PEs' counter pages. */
#include "runtime/process/pages.h"

#include "base/error.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* One commit of a lane's counters. */
typedef struct {
    OrcaBooks books;
    uint64_t count;
    Position positions[];
} Slot;

/* Each lane then has a count of its commits and two slots, of which it writes the older. */
struct CounterPage {
    uint32_t lanes;
    uint32_t positions;
};

/* The space is reserved at once, because a full disk would otherwise be a SIGBUS later. */
void *page_open(const char *path, size_t size, GError **error)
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

void page_close(void *page, size_t size)
{
    if (page)
        munmap(page, size);
}

HostPage *host_page_open(const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "host", NULL);

    return page_open(path, sizeof(HostPage), error);
}

static size_t slot_size(const CounterPage *counters)
{
    return sizeof(Slot) + counters->positions * sizeof(Position);
}

static size_t lane_offset(const CounterPage *counters, uint32_t lane)
{
    return sizeof *counters + lane * (sizeof(uint64_t) + 2 * slot_size(counters));
}

static _Atomic uint64_t *commits_of(CounterPage *counters, uint32_t lane)
{
    return (_Atomic uint64_t *)((char *)counters + lane_offset(counters, lane));
}

static Slot *slot_of(CounterPage *counters, uint32_t lane, uint64_t commit)
{
    return (Slot *)((char *)(commits_of(counters, lane) + 1) + commit % 2 * slot_size(counters));
}

char *counter_page_path(const char *folder, uint32_t pe, uint32_t incarnation)
{
    return g_strdup_printf("%s/%u.%u.counters", folder, pe, incarnation);
}

CounterPage *counter_page_create(const char *path, uint32_t lanes, uint32_t positions,
                                 GError **error)
{
    CounterPage header = {lanes, positions};
    CounterPage *counters = page_open(path, lane_offset(&header, lanes), error);

    if (counters)
        *counters = header;
    return counters;
}

void counter_page_close(CounterPage *counters)
{
    if (counters)
        munmap(counters, lane_offset(counters, counters->lanes));
}

void counter_page_commit(CounterPage *counters, uint32_t lane, const OrcaBooks *books,
                         const Position *positions, uint32_t count)
{
    uint64_t commit = atomic_load(commits_of(counters, lane)) + 1;
    Slot *slot = slot_of(counters, lane, commit);

    ORCA_CHECK(count <= counters->positions);
    slot->books = *books;
    slot->count = count;
    if (count > 0)
        memcpy(slot->positions, positions, count * sizeof *positions);
    atomic_store(commits_of(counters, lane), commit);
}

static GBytes *read_slots(CounterPage *counters)
{
    g_autofree Slot *slot = g_malloc(slot_size(counters));
    GByteArray *bytes = g_byte_array_new();
    OrcaBooks books = {0};

    for (uint32_t lane = 0; lane < counters->lanes; lane++) {
        uint64_t commit;

        do {
            commit = atomic_load(commits_of(counters, lane));
            memcpy(slot, slot_of(counters, lane, commit), slot_size(counters));
        } while (commit != atomic_load(commits_of(counters, lane)));
        orca_books_add(&books, &slot->books);
        g_byte_array_append(bytes, (const guint8 *)slot->positions,
                            (guint)(MIN(slot->count, counters->positions) * sizeof(Position)));
    }
    g_byte_array_prepend(bytes, (const guint8 *)&books, sizeof books);
    return g_byte_array_free_to_bytes(bytes);
}

GBytes *counter_page_read(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    CounterPage *counters = MAP_FAILED;
    GBytes *bytes = NULL;
    struct stat status;

    if (descriptor < 0)
        return NULL;
    if (fstat(descriptor, &status) == 0 && (size_t)status.st_size >= sizeof *counters)
        counters = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, descriptor, 0);
    close(descriptor);
    if (counters == MAP_FAILED)
        return NULL;
    if (lane_offset(counters, counters->lanes) == (size_t)status.st_size)
        bytes = read_slots(counters);
    munmap(counters, (size_t)status.st_size);
    return bytes;
}
