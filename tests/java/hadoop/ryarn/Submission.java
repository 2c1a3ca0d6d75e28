package ryarn;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.exceptions.YarnException;

/**
 * Submits an application. The options are {@code name}, {@code queue}, {@code type}, {@code tags},
 * {@code memory} in MB, and the AM's {@code command}; without a command the AM is unmanaged.
 */
final class Submission {
  private Submission() {}

  /** Returns the id, also of an application that was taken and failed at once. */
  static ApplicationId submit(YarnClient client, List<String> options)
      throws IOException, YarnException {
    ApplicationSubmissionContext context =
        client.createApplication().getApplicationSubmissionContext();
    context.setUnmanagedAM(true);
    context.setAMContainerSpec(launchContext(List.of()));
    context.setResource(Resource.newInstance(1024, 1));
    for (String option : options) {
      String[] pair = option.split("=", 2);
      apply(context, pair[0], pair[1]);
    }
    ApplicationId id = context.getApplicationId();
    try {
      client.submitApplication(context);
    } catch (YarnException e) {
      e.printStackTrace();
      if (client.getApplicationReport(id).getYarnApplicationState()
          != YarnApplicationState.FAILED) {
        throw e;
      }
    }
    return id;
  }

  static ContainerLaunchContext launchContext(List<String> commands) {
    return ContainerLaunchContext.newInstance(Map.of(), Map.of(), commands, null, null, null);
  }

  private static void apply(ApplicationSubmissionContext context, String key, String value) {
    switch (key) {
      case "name" -> context.setApplicationName(value);
      case "queue" -> context.setQueue(value);
      case "type" -> context.setApplicationType(value);
      case "tags" -> context.setApplicationTags(Set.of(value.split(",")));
      case "memory" -> context.setResource(Resource.newInstance(Long.parseLong(value), 1));
      case "command" -> {
        context.setUnmanagedAM(false);
        context.setAMContainerSpec(launchContext(List.of(value)));
      }
      default -> throw new IllegalArgumentException("unknown option " + key);
    }
  }
}
