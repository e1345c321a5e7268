import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;
import java.util.logging.LogManager;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;
import org.springframework.beans.factory.support.DefaultListableBeanFactory;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.AsyncAnnotationBeanPostProcessor;
import org.springframework.scheduling.annotation.AsyncResult;
import org.springframework.scheduling.concurrent.ThreadPoolTaskExecutor;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;
import org.springframework.scheduling.support.CronTrigger;

/**
 * The Java contestants. Each line of input is a trial, and is answered by a line of figures.
 * The loops are the twins of those in src/races.rs and src/workloads/schedules.rs.
 */
public class Peers {
    public interface Calls {
        Future<Long> call(LongSupplier job);

        void detach(LongSupplier job);
    }

    public static class Annotated implements Calls {
        @Async
        public Future<Long> call(LongSupplier job) {
            return new AsyncResult<>(job.getAsLong());
        }

        @Async
        public void detach(LongSupplier job) {
            job.getAsLong();
        }
    }

    record Pool(Calls calls, Runnable stop) {}

    interface Step {
        void run() throws Exception;
    }

    static final LongAdder ENDED = new LongAdder();
    static final LongSupplier TINY = () -> 1;
    static final LongSupplier COUNTED = () -> {
        ENDED.increment();
        return 1;
    };
    static final long WARM_UP = TimeUnit.MILLISECONDS.toNanos(700);

    static ThreadPoolTaskScheduler scheduler;

    public static void main(String[] arguments) throws Exception {
        LogManager.getLogManager().reset();
        Thread.currentThread().setContextClassLoader(Peers.class.getClassLoader());
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            System.exit(1);
        });
        var input = new BufferedReader(new InputStreamReader(System.in));
        var warmed = new HashSet<String>();
        System.out.println();
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            if (!words[0].endsWith("schedule") && warmed.add(words[0] + words[1])) {
                for (long end = System.nanoTime() + WARM_UP; System.nanoTime() < end; ) {
                    trial(words);
                }
            }
            double[] figures = trial(words);
            // Collect now, and not in the middle of another contestant's trial.
            System.gc();
            System.out.println(
                    Arrays.stream(figures).mapToObj(Double::toString).collect(Collectors.joining(" ")));
        }
        System.exit(0);
    }

    static double[] trial(String[] words) throws Exception {
        switch (words[0]) {
            case "schedule" -> schedule(words, () -> {});
            case "unschedule" -> scheduler.shutdown();
            case "due" -> {
                return lateness(words);
            }
            default -> {
                return race(words);
            }
        }
        return new double[0];
    }

    /** The words are the command, the jobs, the seconds to record, and the cron expression. */
    static void schedule(String[] words, Runnable job) {
        scheduler = new ThreadPoolTaskScheduler();
        scheduler.setPoolSize(Runtime.getRuntime().availableProcessors());
        scheduler.initialize();
        String cron = String.join(" ", Arrays.copyOfRange(words, 3, words.length));
        for (int i = Integer.parseInt(words[1]); i > 0; i--) {
            scheduler.schedule(job, new CronTrigger(cron));
        }
    }

    static double[] lateness(String[] words) throws Exception {
        int seconds = Integer.parseInt(words[2]);
        double[] millisLate = new double[Integer.parseInt(words[1]) * seconds];
        var runs = new AtomicInteger();
        var from = new AtomicLong();
        schedule(words, () -> {
            var now = Instant.now();
            long second = now.getEpochSecond() - from.get();
            int run = second >= 0 && second < seconds ? runs.getAndIncrement() : millisLate.length;
            if (run < millisLate.length) {
                millisLate[run] = now.getNano() / 1e6;
            }
        });
        from.set(Instant.now().getEpochSecond() + 2);
        Thread.sleep((from.get() + seconds) * 1000 - System.currentTimeMillis());
        scheduler.shutdown();
        double late = quantile(Arrays.stream(millisLate).limit(runs.get()), 0.99);
        return new double[] {late, 100.0 * runs.get() / millisLate.length};
    }

    /** The words are the race, the contestant, the slots, and then the race's own numbers. */
    static double[] race(String[] words) throws Exception {
        int slots = Integer.parseInt(words[2]);
        int[] n = Arrays.stream(words).skip(3).mapToInt(Integer::parseInt).toArray();
        Pool pool = words[1].equals("spring") ? spring(slots) : jdk(slots);
        Calls calls = pool.calls();
        double figure = switch (words[0]) {
            case "collected" -> bursts(calls, false, n[0], n[1], n[2]);
            case "detached" -> bursts(calls, true, n[0], n[1], n[2]);
            case "fan-out" -> medianMicros(n[0], () -> fanOut(calls, n[1]));
            case "wait" -> medianMicros(n[0], () -> calls.call(TINY).get());
            case "backlog" -> backlog(calls, slots, n[0]);
            default -> throw new IllegalArgumentException(words[0]);
        };
        pool.stop().run();
        return new double[] {figure};
    }

    /** What `@EnableAsync` sets up: an interface proxy in front of a ThreadPoolTaskExecutor. */
    static Pool spring(int slots) {
        var executor = new ThreadPoolTaskExecutor();
        executor.setCorePoolSize(slots);
        executor.initialize();
        var processor = new AsyncAnnotationBeanPostProcessor();
        processor.setExecutor(executor);
        processor.setBeanFactory(new DefaultListableBeanFactory());
        var proxy = (Calls) processor.postProcessAfterInitialization(new Annotated(), "calls");
        return new Pool(proxy, executor::shutdown);
    }

    static Pool jdk(int slots) {
        var executor = Executors.newFixedThreadPool(slots);
        var calls = new Calls() {
            public Future<Long> call(LongSupplier job) {
                return executor.submit(job::getAsLong);
            }

            public void detach(LongSupplier job) {
                executor.execute(job::getAsLong);
            }
        };
        return new Pool(calls, executor::shutdownNow);
    }

    static void fanOut(Calls calls, int count) throws Exception {
        var handles = new ArrayList<Future<Long>>(count);
        for (int i = 0; i < count; i++) {
            handles.add(calls.call(TINY));
        }
        long sum = 0;
        for (var handle : handles) {
            sum += handle.get();
        }
        if (sum != count) {
            throw new IllegalStateException(count + " calls gave " + sum + " results");
        }
    }

    static double bursts(Calls calls, boolean detached, int callers, int count, int timed) throws Exception {
        burst(calls, detached, callers, count);
        long nanos = 0;
        for (int i = 0; i < timed; i++) {
            nanos += burst(calls, detached, callers, count);
        }
        return 1e3 * timed * count / nanos;
    }

    static long burst(Calls calls, boolean detached, int callers, int count) throws Exception {
        long allEnded = ENDED.sum() + (detached ? count : 0);
        var line = new CyclicBarrier(callers);
        Callable<Long> caller = () -> {
            line.await();
            long began = System.nanoTime();
            if (detached) {
                for (int i = 0; i < count / callers; i++) {
                    calls.detach(COUNTED);
                }
            } else {
                fanOut(calls, count / callers);
            }
            return began;
        };
        List<FutureTask<Long>> starts = new ArrayList<>();
        for (int i = 0; i < callers; i++) {
            starts.add(new FutureTask<>(caller));
            new Thread(starts.get(i)).start();
        }
        long began = Long.MAX_VALUE;
        for (var start : starts) {
            began = Math.min(began, start.get());
        }
        awaitEnded(allEnded);
        return System.nanoTime() - began;
    }

    static void awaitEnded(long count) {
        while (ENDED.sum() < count) {
            LockSupport.parkNanos(100_000);
        }
    }

    static double medianMicros(int millis, Step step) throws Exception {
        long time = TimeUnit.MILLISECONDS.toNanos(millis);
        long last = System.nanoTime();
        long warmAt = last + time / 4;
        var laps = DoubleStream.builder();
        for (boolean timed = false; !timed || last < warmAt + time; ) {
            step.run();
            long now = System.nanoTime();
            timed = last >= warmAt;
            if (timed) {
                laps.add((now - last) / 1e3);
            }
            last = now;
        }
        return quantile(laps.build(), 0.5);
    }

    static double quantile(DoubleStream values, double fraction) {
        double[] sorted = values.sorted().toArray();
        return sorted[(int) Math.round((sorted.length - 1) * fraction)];
    }

    /** The live heap that each queued call adds, less the reference that is its argument. */
    static double backlog(Calls calls, int slots, int count) throws Exception {
        var gate = new CountDownLatch(1);
        long allBusy = ENDED.sum() + slots;
        for (int i = 0; i < slots; i++) {
            calls.detach(() -> {
                ENDED.increment();
                while (gate.getCount() > 0) {
                    LockSupport.parkNanos(1_000_000);
                }
                return 1;
            });
        }
        awaitEnded(allBusy);
        long before = liveHeap();
        for (int i = 0; i < count; i++) {
            calls.call(TINY);
        }
        long grown = liveHeap() - before;
        gate.countDown();
        return (double) grown / count - 4;
    }

    static long liveHeap() {
        System.gc();
        return ManagementFactory.getMemoryPoolMXBeans().stream()
                .filter(pool -> pool.getCollectionUsage() != null)
                .mapToLong(pool -> pool.getCollectionUsage().getUsed())
                .sum();
    }
}
