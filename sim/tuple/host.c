/* Shares a host's cores equally among the workers that want one.
 *
 * All of them progress at the same rate, so one clock of work done serves for all, and a heap of
 * the readings at which they finish gives the next event. A host with cores to spare does without:
 * each of its workers just sets its own alarm. */
#include "sim/tuple/tuple.h"

static double core_share(const Host *host)
{
    return host->sharing->len > host->cores ? (double)host->cores / host->sharing->len : 1;
}

static void catch_up(Host *host)
{
    double core_ns = (double)(host->engine->now_ns - host->updated_ns) * core_share(host);

    host->updated_ns = host->engine->now_ns;
    host->core_ns = host->sharing->len > 0 ? host->core_ns + core_ns : 0;
    host->work_ns = host->sharing->len > 0 ? host->work_ns + core_ns / host->slowdown : 0;
}

static gboolean finishes_first(const Worker *a, const Worker *b)
{
    return a->goal_ns != b->goal_ns ? a->goal_ns < b->goal_ns : a->alarm.slot < b->alarm.slot;
}

/* Puts `worker` in the hole at `place`, and moves it to where it belongs. */
static void sift(GPtrArray *heap, guint place, Worker *worker)
{
    for (; place > 0 && finishes_first(worker, heap->pdata[(place - 1) / 2]);
         place = (place - 1) / 2)
        heap->pdata[place] = heap->pdata[(place - 1) / 2];
    for (guint child; (child = 2 * place + 1) < heap->len; place = child) {
        if (child + 1 < heap->len && finishes_first(heap->pdata[child + 1], heap->pdata[child]))
            child++;
        if (!finishes_first(heap->pdata[child], worker))
            break;
        heap->pdata[place] = heap->pdata[child];
    }
    heap->pdata[place] = worker;
}

static void take_out(GPtrArray *heap, guint place)
{
    Worker *last = g_ptr_array_remove_index_fast(heap, heap->len - 1);

    if (place < heap->len)
        sift(heap, place, last);
}

static void fire(Alarm *alarm);

static void plan_next(Host *host)
{
    Calendar *calendar = &host->engine->calendar;

    host->shared = host->computing > host->cores || host->slowdown != 1 || host->sharing->len > 0;
    if (host->sharing->len == 0) {
        alarm_unset(&host->alarm);
        return;
    }

    const Worker *first = host->sharing->pdata[0];
    double left_ns = MAX(0, first->goal_ns - host->work_ns) * host->slowdown / core_share(host);
    int64_t end_ns = host->engine->now_ns + (int64_t)MIN(left_ns + 0.5, (double)NEVER_NS);
    if (host->alarm.fire == NULL)
        calendar_add(calendar, &host->alarm, fire);
    alarm_set(&host->alarm, MIN(end_ns, NEVER_NS));
}

int64_t host_core_time_ns(const Host *host, const Worker *worker)
{
    double since_ns = (double)(host->engine->now_ns - host->updated_ns) * core_share(host);

    return (int64_t)(host->core_ns + since_ns - worker->core_began_ns + 0.5);
}

static void fire(Alarm *alarm)
{
    Host *host = OWNER_OF(alarm, Host, alarm);
    Worker *worker = host->sharing->pdata[0];

    catch_up(host);

    int64_t cpu_ns = host_core_time_ns(host, worker);
    take_out(host->sharing, 0);
    plan_next(host);
    worker_end_span(worker, cpu_ns);
}

void host_share(Host *host, Worker *worker, int64_t work_ns)
{
    catch_up(host);
    worker->phase = WORKER_SHARING;
    worker->goal_ns = host->work_ns + (double)work_ns;
    worker->core_began_ns = host->core_ns;
    g_ptr_array_add(host->sharing, worker);
    sift(host->sharing, host->sharing->len - 1, worker);
    plan_next(host);
}

/* When sharing begins, it takes over the spans that are under way. */
static void update(Host *host)
{
    gboolean was_shared = host->shared;
    int64_t now_ns = host->engine->now_ns;

    catch_up(host);
    plan_next(host);
    for (guint i = 0; host->shared && !was_shared && i < host->workers->len; i++) {
        Worker *worker = host->workers->pdata[i];

        island_dissolve(worker->process);
        if (worker->phase != WORKER_TIMED || worker->spans[worker->span].kind != SPAN_CPU)
            continue;
        host_share(host, worker, worker->alarm.at_ns - now_ns);
        worker->core_began_ns -= (double)(now_ns - worker->span_began_ns);
        alarm_unset(&worker->alarm);
    }
}

void host_add_worker(Host *host, Worker *worker)
{
    g_ptr_array_add(host->workers, worker);
    host->computing += worker->computes ? 1 : 0;
    update(host);
}

void host_remove_worker(Host *host, Worker *worker)
{
    guint place = 0;

    catch_up(host);
    if (worker->phase == WORKER_SHARING && g_ptr_array_find(host->sharing, worker, &place))
        take_out(host->sharing, place);
    g_ptr_array_remove(host->workers, worker);
    host->computing -= worker->computes ? 1 : 0;
    plan_next(host);
}

void host_set_slowdown(Host *host, double slowdown)
{
    catch_up(host);
    host->slowdown = slowdown;
    update(host);
}

Host *host_get(SimEngine *engine, uint32_t site, uint32_t number)
{
    const Site *owner = &engine->sites[site];
    Host *host = table_get(owner->hosts, number);

    if (host != NULL)
        return host;
    ORCA_CHECK(number < owner->spec->hosts->len);

    const OrcaHostSpec *spec = &g_array_index(owner->spec->hosts, OrcaHostSpec, number);
    host = g_new(Host, 1);
    *host = (Host){
        .engine = engine,
        .platform = &owner->spec->platform,
        .cores = spec->cores,
        .speed = spec->speed,
        .slowdown = 1,
        .up = TRUE,
        .workers = g_ptr_array_new(),
        .sharing = g_ptr_array_new(),
    };
    table_put(owner->hosts, number, host);
    return host;
}

void tuple_host_free(gpointer data)
{
    Host *host = data;

    if (host == NULL)
        return;
    uplink_clear(&host->uplink);
    g_ptr_array_unref(host->workers);
    g_ptr_array_unref(host->sharing);
    g_free(host);
}
