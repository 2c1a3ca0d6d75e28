package ryarn;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.security.PrivilegedExceptionAction;
import java.util.List;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.ToolRunner;
import org.apache.hadoop.yarn.client.cli.ApplicationCLI;
import org.apache.hadoop.yarn.client.cli.ClusterCLI;
import org.apache.hadoop.yarn.client.cli.NodeCLI;
import org.apache.hadoop.yarn.client.cli.QueueCLI;
import org.apache.hadoop.yarn.client.cli.RMAdminCLI;
import org.apache.hadoop.yarn.client.cli.YarnCLI;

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
      case "rmadmin" -> ToolRunner.run(new RMAdminCLI(), rest.toArray(new String[0]));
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
