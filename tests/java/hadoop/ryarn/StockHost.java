package ryarn;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.security.Groups;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.security.YarnAuthorizationProvider;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;
import org.apache.hadoop.yarn.util.RackResolver;
import org.apache.hadoop.yarn.util.resource.ResourceUtils;

/**
 * Runs one stock ResourceManager after another, each on the files that are then on the class path.
 * A command is one line, and so is its answer: {@code ok}, or an exception.
 *
 * <pre>
 * init    stops the last ResourceManager, and has a new one read the configuration
 * start   starts it
 * digest  returns when it has handled every event
 * pass N  lets N milliseconds pass for preemption
 * </pre>
 */
public final class StockHost {
  private SteppedResourceManager manager;

  private StockHost() {}

  /** Serves commands until the input ends. */
  public static void main(String[] args) throws Exception {
    // Lets the metrics of successive ResourceManagers have the same names.
    DefaultMetricsSystem.setMiniClusterMode(true);
    StockHost host = new StockHost();
    BufferedReader in =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      try {
        host.run(line);
        System.out.println("ok");
      } catch (Exception e) {
        e.printStackTrace();
        System.out.println(Driver.firstLine(e));
      }
    }
    Runtime.getRuntime().halt(0);
  }

  private void run(String command) throws Exception {
    String[] words = command.split(" ");
    switch (words[0]) {
      case "init" -> init();
      case "start" -> manager.startStepped();
      case "digest" -> manager.digest();
      case "pass" -> manager.pass(Long.parseLong(words[1]));
      default -> throw new IllegalArgumentException("unknown command " + command);
    }
  }

  private void init() throws ReflectiveOperationException {
    if (manager != null) {
      manager.stop();
      manager = null;
    }
    forgetStaticState();
    SteppedResourceManager next = new SteppedResourceManager();
    next.init(new YarnConfiguration());
    manager = next;
  }

  private static void forgetStaticState() throws ReflectiveOperationException {
    DefaultMetricsSystem.shutdown();
    QueueMetrics.clearQueueMetrics();
    YarnAuthorizationProvider.destroy();
    SteppedResourceManager.field(RackResolver.class, "initCalled").set(null, false);
    YarnConfiguration conf = new YarnConfiguration();
    Groups.getUserToGroupsMappingServiceWithLoadedConfiguration(conf);
    ResourceUtils.resetResourceTypes(conf);
  }
}
