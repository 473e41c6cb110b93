// The tandem model as callbacks on ns-3's core. Prints tuples and their mean latency.
#include <cstdio>
#include <cstdlib>
#include <deque>

#include <ns3/core-module.h>

using namespace ns3;

static const int STAGES = 4;
static const double SERVICE_NS = 1e6;

static std::deque<int64_t> queues[STAGES];
static Ptr<ExponentialRandomVariable> draws;
static long wanted;
static long done;
static double total_ns;

static Time draw(double mean_ns)
{
    return TimeStep(static_cast<uint64_t>(draws->GetValue(mean_ns, 0)));
}

static void depart(int stage);

static void arrive(int stage, int64_t due_ns)
{
    queues[stage].push_back(due_ns);
    if (queues[stage].size() == 1)
        Simulator::Schedule(draw(SERVICE_NS), &depart, stage);
}

static void depart(int stage)
{
    int64_t due_ns = queues[stage].front();

    queues[stage].pop_front();
    if (!queues[stage].empty())
        Simulator::Schedule(draw(SERVICE_NS), &depart, stage);
    if (stage + 1 < STAGES) {
        arrive(stage + 1, due_ns);
        return;
    }
    total_ns += static_cast<double>(Simulator::Now().GetTimeStep() - due_ns);
    if (++done == wanted)
        Simulator::Stop();
}

static void offer()
{
    arrive(0, Simulator::Now().GetTimeStep());
    Simulator::Schedule(draw(SERVICE_NS / 0.8), &offer);
}

int main(int argc, char **argv)
{
    wanted = argc > 1 ? std::atol(argv[1]) : 1;
    Simulator::SetScheduler(ObjectFactory("ns3::PriorityQueueScheduler"));
    draws = CreateObject<ExponentialRandomVariable>();
    Simulator::ScheduleNow(&offer);
    Simulator::Run();
    Simulator::Destroy();
    std::printf("%ld %f\n", done, total_ns / SERVICE_NS / static_cast<double>(done));
    return 0;
}
