/* The shared <service>s: FIFO queues before a fixed number of servers. A caller reserves the server
 * that is free first and sleeps until its call is done, which hides the round trip. They have their
 * own thread, because a write to the results must not hold up a call. */
#include "runtime/controller/resume.h"

#include "runtime/wire/call.h"

struct Services {
    Network *network;
    void *socket;
    char *endpoint;
    GThread *thread;
    GPtrArray *free_ns; /* by service: a GArray of when each server is next free */
};

static void reserve(const Services *services, Call *call)
{
    GArray *servers = g_ptr_array_index(services->free_ns, call->service);
    int64_t *first_ns = &g_array_index(servers, int64_t, 0);

    for (guint i = 1; i < servers->len; i++)
        if (g_array_index(servers, int64_t, i) < *first_ns)
            first_ns = &g_array_index(servers, int64_t, i);
    call->time_ns =
        MIN(MAX(call->time_ns, *first_ns), NEVER_NS) + CLAMP(call->duration_ns, 0, NEVER_NS);
    *first_ns = call->time_ns;
}

static int receive(void *socket, void *data, size_t size, gboolean *more)
{
    size_t flag_size = sizeof *more;
    int got;

    while ((got = zmq_recv(socket, data, size, 0)) < 0 && errno == EINTR)
        continue;
    if (got < 0 || zmq_getsockopt(socket, ZMQ_RCVMORE, more, &flag_size) != 0)
        *more = FALSE;
    return got;
}

/* Ends with the network. */
static void *serve(void *data)
{
    const Services *services = data;
    char route[256];
    gboolean more;
    int route_size;

    while ((route_size = receive(services->socket, route, sizeof route, &more)) >= 0) {
        Call call = {0};
        int size = 0;

        while (more)
            size = receive(services->socket, &call, sizeof call, &more);
        if (size != sizeof call || frame_check(&call, sizeof call, FRAME_CALL) ||
            call.service >= services->free_ns->len) {
            network_refuse(services->network, "a call to a service", "it is malformed");
            continue;
        }
        reserve(services, &call);
        zmq_send(services->socket, route, (size_t)route_size, ZMQ_SNDMORE);
        zmq_send(services->socket, &call, sizeof call, 0);
    }
    network_close(services->socket, 0);
    return NULL;
}

Services *services_open(Controller *controller, GError **error)
{
    const GArray *specs = controller->plan->setup->services;
    g_autofree char *wanted =
        controller->endpoints.data_keys
            ? g_strdup_printf("tcp://%s:*", controller->endpoints.address)
            : g_strdup_printf("ipc://%s/services", controller->endpoints.scratch->path);
    g_autofree char *earlier = resume_load(controller, "services-endpoint");
    char *endpoint = NULL;
    void *socket =
        network_listen(controller->endpoints.network, ZMQ_ROUTER, earlier ? earlier : wanted,
                       controller->endpoints.data_keys, &endpoint, error);

    if (!socket)
        return NULL;

    Services *services = g_new(Services, 1);
    *services =
        (Services){controller->endpoints.network, socket, endpoint,
                   .free_ns = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    for (guint i = 0; i < specs->len; i++) {
        GArray *servers = g_array_new(FALSE, TRUE, sizeof(int64_t));

        g_array_set_size(servers, g_array_index(specs, OrcaServiceSpec, i).capacity);
        g_ptr_array_add(services->free_ns, servers);
    }
    controller->bootstrap.services = endpoint;
    services->thread = g_thread_new("services", serve, services);
    return services;
}

void services_close(Services *services)
{
    g_thread_join(services->thread);
    g_ptr_array_unref(services->free_ns);
    g_free(services->endpoint);
    g_free(services);
}
