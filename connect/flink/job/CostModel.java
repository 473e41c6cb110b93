// Spends an operator's cost and wait, and crashes it when the scenario says so.
package spyhop;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.concurrent.locks.LockSupport;

final class CostModel {
    private static final long LONGEST_OVERSHOOT_NS = 20_000_000;

    private final ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    private final Arguments arguments;
    private final SplittableRandom random;
    private final double[] costQuantilesNs;
    private final double[] waitQuantilesNs;
    private final double costFactor;
    private final long crashNs;
    private long cpuOwedNs;
    private long waitOwedNs;

    CostModel(Arguments arguments, int replica, int parallelism) {
        long openedNs = arguments.nowNs();
        this.arguments = arguments;
        random = new SplittableRandom(arguments.integer("seed") + replica + openedNs);
        costQuantilesNs = arguments.numbers("cost");
        waitQuantilesNs = arguments.numbers("wait");
        costFactor = 1 + arguments.numbers("contention")[0] * (parallelism - 1);
        crashNs =
                (long)
                        Arrays.stream(arguments.numbers("crashes" + replica))
                                .filter(atNs -> atNs > openedNs)
                                .min()
                                .orElse(Long.MAX_VALUE);
    }

    private double draw(double[] quantilesNs) {
        return quantilesNs[random.nextInt(quantilesNs.length)];
    }

    /** What one tuple overshoots is taken off the next, so that the means are right. */
    void spend() {
        if (crashNs < Long.MAX_VALUE && arguments.nowNs() >= crashNs) {
            throw new IllegalStateException("crashed by the scenario");
        }
        if (costQuantilesNs.length > 0) {
            cpuOwedNs += (long) (draw(costQuantilesNs) * costFactor);
            long beganNs = threads.getCurrentThreadCpuTime();
            long spentNs = 0;
            while (spentNs < cpuOwedNs) {
                spentNs = threads.getCurrentThreadCpuTime() - beganNs;
            }
            cpuOwedNs -= spentNs;
        }
        if (waitQuantilesNs.length > 0) {
            waitOwedNs += (long) draw(waitQuantilesNs);
            long beganNs = System.nanoTime();
            long spentNs = 0;
            while (spentNs < waitOwedNs && !Thread.currentThread().isInterrupted()) {
                LockSupport.parkNanos(waitOwedNs - spentNs);
                spentNs = System.nanoTime() - beganNs;
            }
            waitOwedNs = Math.max(waitOwedNs - spentNs, -LONGEST_OVERSHOOT_NS);
        }
    }
}
