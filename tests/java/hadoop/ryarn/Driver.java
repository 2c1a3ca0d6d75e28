package ryarn;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/**
 * Plays clients and AMs for a test, in one JVM. Each line of input is a command, with tabs between
 * its words. The reply ends with the line {@code #end ok}, or {@code #end} and an exception.
 *
 * <pre>
 * yarn WORD...                       a yarn command; see YarnCommand
 * submit KEY=VALUE...                prints the application id; see Submission
 * register APP [CREDENTIALS]         becomes its AM; a managed one needs its container's token file
 * ask APP MEMORY_MB                  asks for a container; prints the allocation request id
 * start APP CONTAINER COMMAND        starts an allocated container
 * resize APP CONTAINER MEMORY_MB     asks for an increase or a decrease
 * carry APP CONTAINER                takes its newest token to its node
 * events APP                         prints all that the AM has been told; see Master
 * reservation WORD...                a call on advance reservations; see Reservations
 * finish APP STATUS DIAGNOSTICS URL  unregisters
 * </pre>
 */
public final class Driver {
  private final YarnConfiguration conf = new YarnConfiguration();
  private final YarnClient client = YarnClient.createYarnClient();
  private final Map<String, Master> masters = new HashMap<>();
  private final PrintStream out = System.out;

  private Driver() {
    client.init(conf);
    client.start();
  }

  /** Serves commands until the input ends. */
  public static void main(String[] args) throws IOException {
    Driver driver = new Driver();
    BufferedReader in =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      driver.answer(List.of(line.split("\t", -1)));
    }
    System.exit(0);
  }

  private void answer(List<String> words) {
    try {
      run(words.get(0), words.subList(1, words.size()));
      out.println("#end ok");
    } catch (Exception e) {
      e.printStackTrace();
      out.println("#end " + firstLine(e));
    }
    out.flush();
  }

  private void run(String command, List<String> args) throws Exception {
    switch (command) {
      case "yarn" -> out.print(YarnCommand.run(args));
      case "submit" -> out.println(Submission.submit(client, args));
      case "register" -> masters.put(args.get(0), register(args));
      case "ask" -> out.println(master(args).ask(Long.parseLong(args.get(1))));
      case "start" -> master(args).start(args.get(1), args.get(2));
      case "resize" -> master(args).resize(args.get(1), Long.parseLong(args.get(2)));
      case "carry" -> master(args).carry(args.get(1));
      case "events" -> master(args).events().forEach(out::println);
      case "reservation" -> Reservations.run(client, args).forEach(out::println);
      case "finish" ->
          master(args)
              .finish(FinalApplicationStatus.valueOf(args.get(1)), args.get(2), args.get(3));
      default -> throw new IllegalArgumentException("unknown command " + command);
    }
  }

  private Master register(List<String> args) throws Exception {
    return args.size() > 1
        ? Master.managed(conf, args.get(1))
        : Master.unmanaged(conf, client, ApplicationId.fromString(args.get(0)));
  }

  private Master master(List<String> args) {
    Master master = masters.get(args.get(0));
    if (master == null) {
      throw new IllegalArgumentException("no AM has registered for " + args.get(0));
    }
    return master;
  }

  /** An exception's class and message, without the stack trace that a server may have added. */
  static String firstLine(Exception e) {
    return e.toString().lines().findFirst().orElse("");
  }
}
