// Spends an operator's cost and wait, and crashes it when the scenario says so.
package spyhop;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.concurrent.locks.LockSupport;

final class Effort {
    private static final long LONGEST_CREDIT_NS = 20_000_000;

    private final ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    private final Recipe recipe;
    private final SplittableRandom random;
    private final double[] costQuantilesNs;
    private final double[] waitQuantilesNs;
    private final double costFactor;
    private final long crashNs;
    private long cpuOwedNs;
    private long waitOwedNs;

    Effort(Recipe recipe, int replica, int parallelism) {
        long openedNs = recipe.nowNs();
        this.recipe = recipe;
        random = new SplittableRandom(recipe.whole("seed") + replica + openedNs);
        costQuantilesNs = recipe.numbers("cost");
        waitQuantilesNs = recipe.numbers("wait");
        costFactor = 1 + recipe.numbers("contention")[0] * (parallelism - 1);
        crashNs =
                (long)
                        Arrays.stream(recipe.numbers("crashes" + replica))
                                .filter(atNs -> atNs > openedNs)
                                .min()
                                .orElse(Long.MAX_VALUE);
    }

    private double draw(double[] quantilesNs) {
        return quantilesNs[random.nextInt(quantilesNs.length)];
    }

    /** What one tuple overshoots is taken off the next, so that the means are right. */
    void spend() {
        if (crashNs < Long.MAX_VALUE && recipe.nowNs() >= crashNs) {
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
            waitOwedNs = Math.max(waitOwedNs - spentNs, -LONGEST_CREDIT_NS);
        }
    }
}
