package ryarn;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.lang.reflect.Constructor;
import java.nio.charset.StandardCharsets;
import java.security.PrivilegedExceptionAction;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;
import org.apache.hadoop.yarn.client.cli.ApplicationCLI;
import org.apache.hadoop.yarn.client.cli.ClusterCLI;
import org.apache.hadoop.yarn.client.cli.LogsCLI;
import org.apache.hadoop.yarn.client.cli.NodeAttributesCLI;
import org.apache.hadoop.yarn.client.cli.NodeCLI;
import org.apache.hadoop.yarn.client.cli.QueueCLI;
import org.apache.hadoop.yarn.client.cli.RMAdminCLI;
import org.apache.hadoop.yarn.client.cli.SchedConfCLI;
import org.apache.hadoop.yarn.client.cli.YarnCLI;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.webapp.util.WebServiceClient;

/** Runs the unmodified classes behind the {@code yarn} command, without a JVM for each. */
final class YarnCommand {
  private YarnCommand() {}

  /** Returns all that the command prints, and then its exit code or its exception. */
  static String run(List<String> words) {
    ByteArrayOutputStream printed = new ByteArrayOutputStream();
    PrintStream capture = new PrintStream(printed, true, StandardCharsets.UTF_8);
    PrintStream out = System.out;
    System.setOut(capture);
    try {
      capture.println("[exit " + dispatch(words, capture) + "]");
    } catch (Exception e) {
      capture.println("[threw " + Driver.firstLine(e) + "]");
    } finally {
      System.setOut(out);
    }
    return printed.toString(StandardCharsets.UTF_8);
  }

  private static int dispatch(List<String> words, PrintStream capture) throws Exception {
    List<String> rest = words.subList(1, words.size());
    return switch (words.get(0)) {
      case "application", "applicationattempt", "container" ->
          invoke(new ApplicationCLI(), words, capture);
      case "node" -> invoke(new NodeCLI(), rest, capture);
      case "queue" -> invoke(new QueueCLI(), rest, capture);
      case "cluster" -> invoke(new ClusterCLI(), rest, capture);
      case "rmadmin" -> runTool(new RMAdminCLI(), rest);
      case "nodeattributes" -> runTool(new NodeAttributesCLI(), rest);
      case "schedulerconf" -> runTool(new SchedConfCLI(), rest);
      case "daemonlog" -> runTool(daemonLog(), rest);
      case "logs" -> logs(rest);
      case "as" -> runAs(rest.get(0), rest.subList(1, rest.size()), capture);
      default -> throw new IllegalArgumentException("unknown command yarn " + words.get(0));
    };
  }

  /** The name is {@code USER}, or {@code REAL/USER} for a proxy user. */
  private static int runAs(String name, List<String> words, PrintStream capture) throws Exception {
    String[] names = name.split("/");
    UserGroupInformation user = UserGroupInformation.createRemoteUser(names[0]);
    if (names.length > 1) {
      user = UserGroupInformation.createProxyUser(names[1], user);
    }
    PrivilegedExceptionAction<Object> action =
        () -> {
          // Returned, since doAs would wrap it.
          try {
            return dispatch(words, capture);
          } catch (Exception e) {
            return e;
          }
        };
    Object result = user.doAs(action);
    if (result instanceof Exception e) {
      throw e;
    }
    return (Integer) result;
  }

  private static int runTool(Tool tool, List<String> args) throws Exception {
    return ToolRunner.run(tool, args.toArray(new String[0]));
  }

  /** Its class is not public, and its main method ends the JVM. */
  private static Tool daemonLog() throws ReflectiveOperationException {
    Constructor<?> constructor =
        Class.forName("org.apache.hadoop.log.LogLevel$CLI")
            .getDeclaredConstructor(Configuration.class);
    constructor.setAccessible(true);
    return (Tool) constructor.newInstance(new Configuration());
  }

  private static int logs(List<String> args) throws Exception {
    LogsCLI cli = new LogsCLI();
    cli.setConf(new YarnConfiguration());
    WebServiceClient.initialize(cli.getConf());
    return cli.run(args.toArray(new String[0]));
  }

  private static int invoke(YarnCLI cli, List<String> args, PrintStream capture) throws Exception {
    cli.setSysOutPrintStream(capture);
    cli.setSysErrPrintStream(capture);
    try {
      return ToolRunner.run(cli, args.toArray(new String[0]));
    } finally {
      cli.stop();
    }
  }
}
