package ryarn;

import java.lang.reflect.Field;
import java.security.KeyPair;
import java.util.concurrent.Semaphore;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.event.AbstractEvent;
import org.apache.hadoop.yarn.event.AsyncDispatcher;
import org.apache.hadoop.yarn.event.Dispatcher;
import org.apache.hadoop.yarn.event.Event;
import org.apache.hadoop.yarn.event.EventDispatcher;
import org.apache.hadoop.yarn.event.EventHandler;
import org.apache.hadoop.yarn.nodelabels.NodeAttributesManager;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.amlauncher.AMLauncherEvent;
import org.apache.hadoop.yarn.server.resourcemanager.amlauncher.ApplicationMasterLauncher;
import org.apache.hadoop.yarn.server.resourcemanager.nodelabels.NodeAttributesManagerImpl;
import org.apache.hadoop.yarn.server.resourcemanager.nodelabels.NodeAttributesStoreEvent;
import org.apache.hadoop.yarn.server.resourcemanager.recovery.RMStateStore;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.AbstractYarnScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.SchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.AllocationFileLoaderService;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.security.ProxyCAManager;
import org.apache.hadoop.yarn.server.webproxy.ProxyCA;

/**
 * The stock ResourceManager with its events counted, so that a caller can wait for the last one. It
 * has no web server and starts no AM. Its schedulers and RPC services are as they come.
 */
@SuppressWarnings({"rawtypes", "try"})
final class SteppedResourceManager extends ResourceManager {
  private enum Marker {
    REACHED
  }

  private final Object counts = new Object();
  private final Semaphore markers = new Semaphore(0);
  private long posted;
  private long handled;
  private Dispatcher storeDispatcher;
  private PreemptionClock clock;

  /** Starts it, with the Fair Scheduler's look at its file put off for good. */
  void startStepped() throws Exception {
    if (scheduler instanceof FairScheduler) {
      Object loader = field(FairScheduler.class, "allocsLoader").get(scheduler);
      field(AllocationFileLoaderService.class, "reloadIntervalMs").set(loader, Long.MAX_VALUE);
    }
    ProxyCA keyless =
        new ProxyCA() {
          @Override
          public void init() {}

          @Override
          public KeyPair getCaKeyPair() {
            return new KeyPair(null, null);
          }
        };
    // Making the web proxy's RSA key would take longer than all the rest.
    field(ProxyCAManager.class, "proxyCA").set(getRMContext().getProxyCAManager(), keyless);
    start();
    Object store = getRMContext().getStateStore();
    storeDispatcher = (Dispatcher) field(RMStateStore.class, "dispatcher").get(store);
    EventHandler<Event> count = event -> markers.release();
    storeDispatcher.register(Marker.class, count);
    clock = new PreemptionClock((AbstractYarnScheduler) scheduler);
  }

  /** Lets time pass for preemption. */
  void pass(long millis) throws Exception {
    if (clock.pass(millis)) {
      digest();
    }
  }

  /** Waits until no event is left, then lets the Fair Scheduler update demands and shares. */
  void digest() throws Exception {
    long before;
    do {
      before = awaitHandled();
      // The state store answers through a queue of its own.
      storeDispatcher.getEventHandler().handle(new AbstractEvent<>(Marker.REACHED) {});
      markers.acquire();
    } while (awaitHandled() != before);
    if (scheduler instanceof FairScheduler fair) {
      fair.update();
      clock.awaitVictims();
    }
  }

  @Override
  protected Dispatcher createDispatcher() {
    return new AsyncDispatcher() {
      @Override
      public EventHandler<Event> getEventHandler() {
        EventHandler<Event> queue = super.getEventHandler();
        return event -> {
          countPosted();
          queue.handle(event);
        };
      }

      @Override
      protected void dispatch(Event event) {
        super.dispatch(event);
        countHandled();
      }
    };
  }

  @Override
  protected EventHandler<SchedulerEvent> createSchedulerEventDispatcher() {
    EventHandler<SchedulerEvent> counted =
        event -> {
          scheduler.handle(event);
          countHandled();
        };
    return new EventDispatcher<>(counted, "SchedulerEventDispatcher") {
      @Override
      public void handle(SchedulerEvent event) {
        countPosted();
        super.handle(event);
      }
    };
  }

  @Override
  protected ApplicationMasterLauncher createAMLauncher() {
    return new ApplicationMasterLauncher(getRMContext()) {
      @Override
      public void handle(AMLauncherEvent event) {}
    };
  }

  @Override
  protected NodeAttributesManager createNodeAttributesManager() {
    NodeAttributesManagerImpl storeless =
        new NodeAttributesManagerImpl() {
          @Override
          protected void initNodeAttributeStore(Configuration conf) {}

          @Override
          protected void handleStoreEvent(NodeAttributesStoreEvent event) {}
        };
    storeless.setRMContext(getRMContext());
    return storeless;
  }

  @Override
  protected void startWepApp() {}

  private void countPosted() {
    synchronized (counts) {
      posted++;
    }
  }

  private void countHandled() {
    synchronized (counts) {
      if (++handled == posted) {
        counts.notifyAll();
      }
    }
  }

  private long awaitHandled() throws InterruptedException {
    synchronized (counts) {
      while (handled != posted) {
        counts.wait();
      }
      return handled;
    }
  }

  static Field field(Class<?> owner, String name) throws NoSuchFieldException {
    Field field = owner.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
