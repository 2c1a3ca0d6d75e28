package ryarn;

import java.lang.reflect.Field;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Map;
import java.util.Queue;
import java.util.Timer;
import java.util.TimerTask;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.yarn.server.resourcemanager.monitor.SchedulingEditPolicy;
import org.apache.hadoop.yarn.server.resourcemanager.monitor.SchedulingMonitor;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.AbstractYarnScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;
import org.apache.hadoop.yarn.util.Clock;

/**
 * Puts stock's preemption on a clock that moves only when told to. What it decides is left as it
 * comes.
 */
final class PreemptionClock implements Clock {
  private final Queue<Map.Entry<Long, Runnable>> tasks = new ArrayDeque<>();
  private volatile long now = System.currentTimeMillis();
  private Thread fairThread;
  private Object starvedApps;

  /** Takes over the timers of a scheduler that has started, if it preempts. */
  PreemptionClock(AbstractYarnScheduler<?, ?> scheduler) throws Exception {
    if (scheduler instanceof FairScheduler fair) {
      takeOver(fair);
      return;
    }
    SchedulingMonitor monitor =
        scheduler.getSchedulingMonitorManager().getAvailableSchedulingMonitor();
    if (monitor != null) {
      ExecutorService own = (ExecutorService) field(SchedulingMonitor.class, "ses").get(monitor);
      own.shutdown();
      own.awaitTermination(1, TimeUnit.MINUTES);
      SchedulingEditPolicy policy = monitor.getSchedulingEditPolicy();
      field(policy.getClass(), "clock").set(policy, this);
      repeat(policy);
    }
  }

  @Override
  public long getTime() {
    return now;
  }

  /** Moves on, and runs what falls due. Says whether that may have changed anything. */
  boolean pass(long millis) {
    long end = now + millis;
    boolean hasRun = false;
    while (!tasks.isEmpty() && tasks.peek().getKey() <= end) {
      Map.Entry<Long, Runnable> task = tasks.remove();
      now = task.getKey();
      task.getValue().run();
      hasRun = true;
    }
    now = end;
    return hasRun || fairThread != null;
  }

  /** Waits until the Fair Scheduler has chosen victims for every starved application. */
  void awaitVictims() throws ReflectiveOperationException {
    while (fairThread != null && !isFairThreadIdle()) {
      Thread.yield();
    }
  }

  private boolean isFairThreadIdle() throws ReflectiveOperationException {
    Class<?> owner = starvedApps.getClass();
    return ((Collection<?>) field(owner, "appsToProcess").get(starvedApps)).isEmpty()
        && fairThread.getState() == Thread.State.WAITING
        && field(owner, "appBeingProcessed").get(starvedApps) == null
        && fairThread.getState() == Thread.State.WAITING;
  }

  private void repeat(SchedulingEditPolicy policy) {
    Runnable round =
        () -> {
          policy.editSchedule();
          repeat(policy);
        };
    tasks.add(Map.entry(now + policy.getMonitoringInterval(), round));
  }

  private void takeOver(FairScheduler fair) throws ReflectiveOperationException {
    fairThread = (Thread) field(FairScheduler.class, "preemptionThread").get(fair);
    if (fairThread == null) {
      return;
    }
    field(AbstractYarnScheduler.class, "clock").set(fair, this);
    starvedApps = field(fair.getContext().getClass(), "starvedApps").get(fair.getContext());
    Timer stepped =
        new Timer(true) {
          @Override
          public void schedule(TimerTask task, long delay) {
            tasks.add(Map.entry(now + delay, task));
          }
        };
    stepped.cancel();
    field(fairThread.getClass(), "preemptionTimer").set(fairThread, stepped);
  }

  private static Field field(Class<?> owner, String name) throws NoSuchFieldException {
    return SteppedResourceManager.field(owner, name);
  }
}
