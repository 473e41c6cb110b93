/* Writes down what the controller hears, holds back what it does until that is committed, and
 * replays the diary of a predecessor. */
#include "runtime/controller/controller.h"

#include <unistd.h>

#define GLANCE_US 20000

/* Its bytes follow it. */
typedef struct {
    uint32_t kind;
    uint32_t number;
    int64_t real_ns;
    uint64_t size;
} Entry;

_Static_assert(sizeof(Entry) == 24, "stored format");

typedef struct {
    void (*effect)(void *data);
    void *data;
    GDestroyNotify free_data;
} Deferred;

typedef struct {
    void *socket;
    GBytes *route;
    GBytes *frame;
} Letter;

struct Recovery {
    Controller *controller;
    int64_t real_ns;
    GByteArray *entries; /* since the last commit */
    GQueue deferred;
    GQueue owed; /* by recovery_surely(), since the last commit */
    uint64_t effect_count;
    int64_t absent_until_real_ns;

    GBytes *replayed; /* the commit in hand; NULL unless it is replaying */
    size_t offset;
    uint64_t check;
};

/* Nothing may be done or tidied up: the run belongs to another controller now, or to the next. */
static G_GNUC_NORETURN void give_way(const GError *error)
{
    g_printerr("spyhop: %s\n", error->message);
    _exit(SPYHOP_ERROR_RUN);
}

static void expect(const Recovery *recovery, gboolean agrees)
{
    GError *error = NULL;

    if (agrees)
        return;
    spyhop_run_broke(&error,
                     "%s: replaying it does not give the state that it recorded; start the run "
                     "again",
                     diary_path(recovery->controller->diary));
    give_way(error);
}

Recovery *recovery_new(Controller *controller)
{
    Recovery *recovery = g_new0(Recovery, 1);

    recovery->controller = controller;
    recovery->entries = g_byte_array_new();
    return recovery;
}

void recovery_free(Recovery *recovery)
{
    g_byte_array_unref(recovery->entries);
    g_free(recovery);
}

gboolean recovery_is_replaying(const Recovery *recovery)
{
    return recovery->replayed != NULL;
}

gboolean recovery_takes_notes(const Recovery *recovery)
{
    return recovery->controller->diary && !recovery->replayed;
}

static uint32_t recovery_generation(const Recovery *recovery)
{
    return recovery->controller->diary ? diary_generation(recovery->controller->diary) : 1;
}

int64_t recovery_real_ns(const Recovery *recovery)
{
    return recovery->controller->diary ? recovery->real_ns : clock_real_ns();
}

static void append(Recovery *recovery, NewsKind kind, uint32_t number, GBytes *bytes)
{
    Entry entry = {kind, number, recovery->real_ns, bytes ? g_bytes_get_size(bytes) : 0};

    g_byte_array_append(recovery->entries, (const guint8 *)&entry, sizeof entry);
    if (entry.size > 0)
        g_byte_array_append(recovery->entries, g_bytes_get_data(bytes, NULL), (guint)entry.size);
}

void recovery_note(Recovery *recovery, NewsKind kind, uint32_t number, GBytes *bytes)
{
    if (!recovery_takes_notes(recovery))
        return;
    recovery->real_ns = clock_real_ns();
    append(recovery, kind, number, bytes);
}

/* The bytes are a copy, so that they are aligned. */
static GBytes *read_entry(Recovery *recovery, Entry *entry)
{
    size_t size = 0;
    const char *data = g_bytes_get_data(recovery->replayed, &size);

    expect(recovery, size - recovery->offset >= sizeof *entry);
    memcpy(entry, data + recovery->offset, sizeof *entry);
    recovery->offset += sizeof *entry;
    expect(recovery, size - recovery->offset >= entry->size);
    recovery->offset += entry->size;
    recovery->real_ns = entry->real_ns;
    return g_bytes_new(data + recovery->offset - entry->size, entry->size);
}

GBytes *recovery_learn(Recovery *recovery, GBytes *(*find)(const void *data), const void *data)
{
    Entry entry;
    g_autoptr(GBytes) fact = recovery->replayed ? read_entry(recovery, &entry) : find(data);

    if (recovery->replayed) {
        expect(recovery, entry.kind == NEWS_FACT);
        return entry.number ? g_steal_pointer(&fact) : NULL;
    }
    if (recovery_takes_notes(recovery))
        append(recovery, NEWS_FACT, fact != NULL, fact);
    return g_steal_pointer(&fact);
}

static void replay_until_pause(Recovery *recovery)
{
    Controller *controller = recovery->controller;

    for (;;) {
        Entry entry;
        g_autoptr(GBytes) bytes = read_entry(recovery, &entry);

        if (entry.kind == NEWS_PAUSE)
            return;
        if (entry.kind == NEWS_FRAME)
            expect(recovery, doors_replay(controller, entry.number, bytes));
        else if (entry.kind == NEWS_CHILD)
            offspring_replay(controller, entry.number, bytes);
        else if (entry.kind == NEWS_EXTERNAL)
            externals_conclude(controller, entry.number, bytes);
        else if (entry.kind == NEWS_GENERATION)
            resume_reconcile(controller, entry.number);
        else
            expect(recovery, FALSE);
    }
}

void recovery_listen(Recovery *recovery, void (*listen)(Controller *controller))
{
    if (recovery->replayed) {
        replay_until_pause(recovery);
        return;
    }
    if (listen)
        listen(recovery->controller);
    recovery_note(recovery, NEWS_PAUSE, 0, NULL);
}

static void carry_out(Deferred deferred, gboolean muted)
{
    if (!muted)
        deferred.effect(deferred.data);
    if (deferred.free_data)
        deferred.free_data(deferred.data);
}

void recovery_later(Recovery *recovery, void (*effect)(void *data), void *data,
                    GDestroyNotify free_data)
{
    Deferred deferred = {effect, data, free_data};

    recovery->effect_count++;
    if (recovery_takes_notes(recovery))
        g_queue_push_tail(&recovery->deferred, g_memdup2(&deferred, sizeof deferred));
    else
        carry_out(deferred, recovery->replayed != NULL);
}

void recovery_surely(Recovery *recovery, void (*effect)(void *data), void *data,
                     GDestroyNotify free_data)
{
    Deferred owed = {effect, data, free_data};

    if (recovery->controller->diary)
        g_queue_push_tail(&recovery->owed, g_memdup2(&owed, sizeof owed));
    else
        carry_out(owed, FALSE);
}

/* Under the diary's lock: a controller that is frozen here is killed by its successor. */
static void pay_debts(Recovery *recovery, gboolean muted)
{
    Diary *diary = recovery->controller->diary;
    GError *error = NULL;

    if (recovery->owed.length == 0)
        return;
    if (!muted && !diary_lock(diary, &error))
        give_way(error);
    for (Deferred *owed; (owed = g_queue_pop_head(&recovery->owed)); g_free(owed))
        carry_out(*owed, muted);
    if (!muted)
        diary_unlock(diary);
}

static void post_letter(void *data)
{
    const Letter *letter = data;

    message_send_frame(letter->socket, letter->route, letter->frame);
}

static void free_letter(void *data)
{
    Letter *letter = data;

    g_bytes_unref(letter->route);
    g_bytes_unref(letter->frame);
    g_free(letter);
}

void recovery_send(Recovery *recovery, void *socket, GBytes *route, GBytes *frame)
{
    Letter letter = {socket, g_bytes_ref(route), g_bytes_ref(frame)};

    recovery_later(recovery, post_letter, g_memdup2(&letter, sizeof letter), free_letter);
}

static uint64_t check_of(const Recovery *recovery)
{
    const Controller *controller = recovery->controller;

    return (uint64_t)controller->site_ns ^ controller->task_count << 40 ^
           recovery->effect_count << 20;
}

/* What an effect puts off in its turn waits for the next commit. */
static void commit(Recovery *recovery)
{
    GError *error = NULL;

    if (!diary_commit(recovery->controller->diary, recovery->entries, check_of(recovery), &error))
        give_way(error);
    g_byte_array_set_size(recovery->entries, 0);
    pay_debts(recovery, FALSE);
    for (guint left = recovery->deferred.length; left > 0; left--) {
        g_autofree Deferred *deferred = g_queue_pop_head(&recovery->deferred);

        carry_out(*deferred, FALSE);
    }
}

static void read_commit(Recovery *recovery)
{
    GError *error = NULL;

    g_clear_pointer(&recovery->replayed, g_bytes_unref);
    recovery->replayed = diary_read(recovery->controller->diary, &recovery->check, &error);
    recovery->offset = 0;
    if (error)
        give_way(error);
}

static void take_command(Recovery *recovery)
{
    Controller *controller = recovery->controller;
    const RunPlan *plan = controller->plan;

    while (clock_real_ns() < recovery->absent_until_real_ns &&
           plan->progress(plan, controller_now_ns(controller), NULL))
        g_usleep((gulong)CLAMP((recovery->absent_until_real_ns - clock_real_ns()) / NS_PER_US, 1,
                               GLANCE_US));
    recovery_note(recovery, NEWS_GENERATION, recovery_generation(recovery), NULL);
    resume_reconcile(controller, recovery_generation(recovery));
    offspring_adopt(controller);
}

void recovery_wait(Recovery *recovery, int64_t until_real_ns)
{
    if (recovery->replayed) {
        expect(recovery, recovery->offset == g_bytes_get_size(recovery->replayed) &&
                             recovery->check == check_of(recovery));
        read_commit(recovery);
        pay_debts(recovery, recovery->replayed != NULL);
        if (!recovery->replayed)
            take_command(recovery);
    } else {
        if (recovery->controller->diary)
            commit(recovery);
        clock_iterate_until(recovery->entries->len > 0 ? 0 : until_real_ns);
    }
    recovery_listen(recovery, NULL);
}

gboolean recovery_begin(Recovery *recovery, GError **error)
{
    Controller *controller = recovery->controller;

    if (!resume_open_diary(controller, error))
        return FALSE;
    if (recovery_generation(recovery) > 1)
        read_commit(recovery);
    recovery_listen(recovery, NULL);
    return TRUE;
}

void recovery_end(Recovery *recovery)
{
    Controller *controller = recovery->controller;

    if (!controller->diary)
        return;
    expect(recovery, !recovery->replayed);
    recovery->absent_until_real_ns = 0;
    do
        commit(recovery);
    while (recovery->deferred.length > 0);
    g_byte_array_set_size(recovery->entries, 0);
    diary_close(g_steal_pointer(&controller->diary), TRUE);
}

static void crash(void *data)
{
    Recovery *recovery = data;
    Controller *controller = recovery->controller;

    if (recovery->absent_until_real_ns == 0)
        return;
    externals_kill(controller);
    offspring_abandon(controller);
    controller->options->restart(controller->options->restart_data);
}

void recovery_crash(Recovery *recovery, int64_t until_real_ns)
{
    recovery->absent_until_real_ns = MAX(recovery->absent_until_real_ns, until_real_ns);
    if (recovery->controller->diary)
        recovery_later(recovery, crash, recovery, NULL);
}
