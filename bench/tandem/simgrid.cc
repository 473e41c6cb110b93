// The tandem model as SimGrid actors that serve by "execs" or by "sleeps". Prints tuples and their
// mean latency.
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <random>
#include <string>

#include <simgrid/s4u.hpp>

namespace s4u = simgrid::s4u;

static const int STAGES = 4;

// Semaphores rather than mailboxes, which would simulate a network that the model does not have.
struct Stage {
    std::deque<double> queue;
    s4u::SemaphorePtr waiting;
};

static Stage stages[STAGES];
static std::mt19937_64 generator;
static std::exponential_distribution<double> exponential;
static long wanted;
static bool executes;
static double total;

static void arrive(int number, double due)
{
    stages[number].queue.push_back(due);
    stages[number].waiting->release();
}

static void offer()
{
    for (long i = 0; i < wanted; i++) {
        s4u::this_actor::sleep_for(exponential(generator) / 0.8);
        arrive(0, s4u::Engine::get_clock());
    }
}

static void serve(int number)
{
    for (long i = 0; i < wanted; i++) {
        stages[number].waiting->acquire();

        double due = stages[number].queue.front();
        stages[number].queue.pop_front();
        if (executes)
            s4u::this_actor::execute(exponential(generator));
        else
            s4u::this_actor::sleep_for(exponential(generator));
        if (number + 1 < STAGES)
            arrive(number + 1, due);
        else
            total += s4u::Engine::get_clock() - due;
    }
}

int main(int argc, char **argv)
{
    s4u::Engine engine(&argc, argv);
    s4u::NetZone *zone = s4u::create_full_zone("site");
    s4u::Host *hosts[STAGES];

    wanted = argc > 1 ? std::atol(argv[1]) : 1;
    executes = argc > 2 && std::string(argv[2]) == "execs";
    for (int i = 0; i < STAGES; i++)
        hosts[i] = zone->create_host("h" + std::to_string(i), 1.0)->seal();
    zone->seal();
    for (int i = 0; i < STAGES; i++) {
        stages[i].waiting = s4u::Semaphore::create(0);
        s4u::Actor::create("stage", hosts[i], serve, i);
    }
    s4u::Actor::create("source", hosts[0], offer);
    engine.run();
    std::printf("%ld %f\n", wanted, total / static_cast<double>(wanted));
    return 0;
}
