/* A call costs a setjmp() and two stores; signals and a sleeping thread do the rest. */
#include "plugins/crash_trap.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/quantity.h"

enum {
    DEFAULT_LIMIT_S = 10,
    LOOKS_PER_LIMIT = 10, /* counted, not timed, so that a suspended process is not blamed */
    WEDGED_AFTER_US = 60 * G_USEC_PER_SEC,
    STACK_BYTES = 256 * 1024,
    EXITED = -1,
};

#define SIGNAL_OVERDUE (SIGRTMIN + 2)

static const struct {
    int number;
    const char *words;
} crashes[] = {
    {SIGSEGV, "crashed with a segmentation fault"},
    {SIGBUS, "crashed with a bus error"},
    {SIGFPE, "crashed on a division by zero"},
    {SIGILL, "crashed on an illegal instruction"},
    {SIGTRAP, "crashed on a trap"},
    {SIGABRT, "aborted"},
};

struct CrashTrap {
    char *name;
    char *overdue_words;
    int64_t limit_ns;
    pthread_t owner;
    sigjmp_buf landing;
    volatile sig_atomic_t mishap; /* a signal's number, or EXITED */

    _Atomic uint64_t calls; /* odd while the clock runs against one */
    _Atomic(const char *) verdict;

    GThread *watchdog;
    GMutex mutex;
    GCond closed;
    gboolean closing;
};

static _Thread_local CrashTrap *volatile active;
static struct sigaction previous[G_N_ELEMENTS(crashes)];

static void escape(int mishap)
{
    active->mishap = mishap;
    siglongjmp(active->landing, 1);
}

/* A crash outside a call is not ours to explain: it goes to whoever had the signal before. */
static void on_crash(int number, siginfo_t *info, G_GNUC_UNUSED void *context)
{
    if (active != NULL)
        escape(number);
    for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++) {
        if (crashes[i].number == number)
            sigaction(number, &previous[i], NULL);
    }
    if (info->si_code <= 0 || number == SIGTRAP)
        (void)raise(number);
}

static void on_overdue(int number, G_GNUC_UNUSED siginfo_t *info, G_GNUC_UNUSED void *context)
{
    if (active != NULL)
        escape(number);
}

static void on_exit_call(void)
{
    if (active != NULL)
        escape(EXITED);
}

static void *install_handlers(G_GNUC_UNUSED void *data)
{
    struct sigaction action = {.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};

    action.sa_sigaction = on_crash;
    for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++)
        sigaction(crashes[i].number, &action, &previous[i]);
    action.sa_sigaction = on_overdue;
    sigaction(SIGNAL_OVERDUE, &action, NULL);
    (void)atexit(on_exit_call);
    return NULL;
}

static void drop_stack(void *memory)
{
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    g_free(memory);
}

/* Endless recursion leaves no room for a handler on the thread's own stack. */
static void give_thread_a_stack(void)
{
    static GPrivate memory = G_PRIVATE_INIT(drop_stack);
    stack_t stack = {0};

    if (sigaltstack(NULL, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0)
        return;
    stack = (stack_t){.ss_sp = g_malloc(STACK_BYTES), .ss_size = STACK_BYTES};
    g_private_set(&memory, stack.ss_sp);
    sigaltstack(&stack, NULL);
}

/* FALSE once the guard is being freed. */
static gboolean nap(CrashTrap *guard, int64_t duration_us)
{
    int64_t until_us = g_get_monotonic_time() + duration_us;

    g_mutex_lock(&guard->mutex);
    while (!guard->closing && g_cond_wait_until(&guard->closed, &guard->mutex, until_us))
        continue;

    gboolean open = !guard->closing;
    g_mutex_unlock(&guard->mutex);
    return open;
}

/* The jump may have left a lock held, such as the allocator's, so this allocates nothing. */
static void last_resort(const CrashTrap *guard, const char *verdict)
{
    const char *parts[] = {guard->name, " ", verdict, "\n"};

    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (write(STDERR_FILENO, parts[i], strlen(parts[i])) < 0)
            break;
    }
    _exit(SPYHOP_ERROR_RUN);
}

static void *watch(void *data)
{
    CrashTrap *guard = data;
    uint64_t seen = 0;
    int looks = 0;

    while (atomic_load(&guard->verdict) == NULL) {
        if (!nap(guard, guard->limit_ns / 1000 / LOOKS_PER_LIMIT + 1))
            return NULL;

        uint64_t calls = atomic_load(&guard->calls);
        looks = calls == seen && calls % 2 == 1 ? looks + 1 : 0;
        seen = calls;
        if (looks == LOOKS_PER_LIMIT)
            pthread_kill(guard->owner, SIGNAL_OVERDUE);
        if (looks == 2 * LOOKS_PER_LIMIT && atomic_load(&guard->verdict) == NULL)
            last_resort(guard, guard->overdue_words);
    }
    if (nap(guard, WEDGED_AFTER_US))
        last_resort(guard, atomic_load(&guard->verdict));
    return NULL;
}

/* The watchdog must not take signals that are meant for the program. */
static void start_watchdog(CrashTrap *guard)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    guard->watchdog = g_thread_new("guard", watch, guard);
    sigdelset(&before, SIGNAL_OVERDUE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

CrashTrap *crash_trap_new(const char *name, GError **error)
{
    static GOnce once = G_ONCE_INIT;
    const char *setting = g_getenv("SPYHOP_POLICY_TIMEOUT");
    int64_t limit_ns = DEFAULT_LIMIT_S * NS_PER_S;

    if (setting != NULL && !quantity_parse_duration(setting, &limit_ns, error)) {
        g_prefix_error(error, "SPYHOP_POLICY_TIMEOUT: ");
        return NULL;
    }
    g_once(&once, install_handlers, NULL);
    give_thread_a_stack();

    CrashTrap *guard = g_new0(CrashTrap, 1);
    g_autofree char *limit = quantity_format_duration(limit_ns);
    guard->name = g_strdup(name);
    guard->overdue_words =
        g_strdup_printf("did not return within %s (SPYHOP_POLICY_TIMEOUT)", limit);
    guard->limit_ns = limit_ns;
    guard->owner = pthread_self();
    g_mutex_init(&guard->mutex);
    g_cond_init(&guard->closed);
    if (limit_ns > 0)
        start_watchdog(guard);
    return guard;
}

void crash_trap_free(CrashTrap *guard)
{
    if (guard == NULL)
        return;
    g_mutex_lock(&guard->mutex);
    guard->closing = TRUE;
    g_cond_signal(&guard->closed);
    g_mutex_unlock(&guard->mutex);
    if (guard->watchdog != NULL)
        g_thread_join(guard->watchdog);
    g_mutex_clear(&guard->mutex);
    g_cond_clear(&guard->closed);
    g_free(guard->overdue_words);
    g_free(guard->name);
    g_free(guard);
}

/* Only the owner writes the count, so it needs no locked instruction. */
static void set_running(CrashTrap *guard, gboolean running)
{
    uint64_t calls = atomic_load_explicit(&guard->calls, memory_order_relaxed);

    if (calls % 2 != (uint64_t)running)
        atomic_store_explicit(&guard->calls, calls + 1, memory_order_relaxed);
}

void crash_trap_pause(CrashTrap *guard)
{
    set_running(guard, FALSE);
}

void crash_trap_resume(CrashTrap *guard)
{
    set_running(guard, active == guard);
}

static const char *explain(const CrashTrap *guard)
{
    if (guard->mishap == EXITED) {
        (void)atexit(on_exit_call);
        return "called exit()";
    }
    for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++) {
        if (crashes[i].number == guard->mishap)
            return crashes[i].words;
    }
    return guard->overdue_words;
}

const char *crash_trap_call(CrashTrap *guard, void (*function)(void *data), void *data)
{
    if (sigsetjmp(guard->landing, 0) != 0) {
        active = NULL;
        set_running(guard, FALSE);
        atomic_store(&guard->verdict, explain(guard));
        return atomic_load(&guard->verdict);
    }

    active = guard;
    set_running(guard, TRUE);
    function(data);
    set_running(guard, FALSE);
    active = NULL;
    return NULL;
}
