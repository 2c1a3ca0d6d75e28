package ryarn;

import java.io.File;
import java.io.IOException;
import java.security.PrivilegedExceptionAction;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.ContainerUpdateType;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.NMToken;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.UpdateContainerRequest;
import org.apache.hadoop.yarn.api.records.UpdatedContainer;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.client.api.NMTokenCache;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.security.AMRMTokenIdentifier;
import org.apache.hadoop.yarn.security.ContainerTokenIdentifier;
import org.apache.hadoop.yarn.security.NMTokenIdentifier;
import org.apache.hadoop.yarn.util.ConverterUtils;

/**
 * An AM on the real {@link AMRMClient} and {@link NMClient}. It heartbeats by itself, and notes
 * what it is told as lines of a kind and {@code name=value} details:
 *
 * <pre>
 * allocated   container, request, node, memory, key
 * updated     container, type, memory, version
 * completed   container, exit
 * node        node, state
 * nm-token    node, key
 * amrm-token  key
 * </pre>
 */
final class Master {
  private static final long HEARTBEAT_MS = 200;
  private static final float PROGRESS = 0.25f;

  private final UserGroupInformation user;
  private final AMRMClient<ContainerRequest> resourceManager = AMRMClient.createAMRMClient();
  private final NMClient nodes = NMClient.createNMClient();
  private final Map<Long, ContainerRequest> requests = new HashMap<>();
  private final Map<String, Container> containers = new HashMap<>();
  private final List<String> events = new ArrayList<>();
  private long lastRequestId;
  private boolean finished;
  private Exception heartbeatFailure;

  private Master(Credentials credentials) throws IOException {
    String name = UserGroupInformation.getCurrentUser().getShortUserName();
    user = UserGroupInformation.createRemoteUser(name);
    user.addCredentials(credentials);
  }

  /** Stands in for the process in an AM container, with the token file that it was given. */
  static Master managed(Configuration conf, String tokenFile) throws Exception {
    return new Master(Credentials.readTokenStorageFile(new File(tokenFile), conf)).register(conf);
  }

  /** Takes the token from the application's report, where it appears soon after submission. */
  static Master unmanaged(Configuration conf, YarnClient client, ApplicationId id)
      throws Exception {
    Token<AMRMTokenIdentifier> token = client.getAMRMToken(id);
    while (token == null) {
      Thread.sleep(HEARTBEAT_MS);
      token = client.getAMRMToken(id);
    }
    Credentials credentials = new Credentials();
    credentials.addToken(token.getService(), token);
    return new Master(credentials).register(conf);
  }

  /** Asks for one container anywhere, and returns the id of the request. */
  synchronized long ask(long memoryMb) {
    long id = ++lastRequestId;
    ContainerRequest request =
        new ContainerRequest(
            Resource.newInstance(memoryMb, 1), null, null, Priority.newInstance(1), id);
    requests.put(id, request);
    resourceManager.addContainerRequest(request);
    return id;
  }

  /** Holds no lock during the call, so that a slow node does not stop the heartbeats. */
  void start(String containerId, String command) throws Exception {
    nodes.startContainer(container(containerId), Submission.launchContext(List.of(command)));
  }

  synchronized void resize(String containerId, long memoryMb) {
    Container container = container(containerId);
    ContainerUpdateType type =
        memoryMb > container.getResource().getMemorySize()
            ? ContainerUpdateType.INCREASE_RESOURCE
            : ContainerUpdateType.DECREASE_RESOURCE;
    Resource size = Resource.newInstance(memoryMb, 1);
    resourceManager.requestContainerUpdate(
        container,
        UpdateContainerRequest.newInstance(
            container.getVersion(), container.getId(), type, size, null));
  }

  void carry(String containerId) throws Exception {
    nodes.updateContainerResource(container(containerId));
  }

  synchronized List<String> events() throws Exception {
    if (heartbeatFailure != null) {
      throw heartbeatFailure;
    }
    return List.copyOf(events);
  }

  synchronized void finish(FinalApplicationStatus status, String diagnostics, String url)
      throws Exception {
    finished = true;
    asUser(
        () -> {
          resourceManager.unregisterApplicationMaster(status, diagnostics, url);
          return null;
        });
  }

  private synchronized Container container(String id) {
    return containers.get(id);
  }

  private Master register(Configuration conf) throws Exception {
    NMTokenCache nmTokens = new NMTokenCache();
    resourceManager.setNMTokenCache(nmTokens);
    nodes.setNMTokenCache(nmTokens);
    nodes.init(conf);
    nodes.start();
    asUser(
        () -> {
          resourceManager.init(conf);
          resourceManager.start();
          return resourceManager.registerApplicationMaster(
              "master.invalid", 4242, "http://master.invalid:4243/live");
        });
    heartbeat();
    Thread thread = new Thread(this::keepHeartbeating, "heartbeat");
    thread.setDaemon(true);
    thread.start();
    return this;
  }

  private synchronized void keepHeartbeating() {
    try {
      wait(HEARTBEAT_MS);
      while (!finished) {
        heartbeat();
        wait(HEARTBEAT_MS);
      }
    } catch (Exception e) {
      e.printStackTrace();
      heartbeatFailure = e;
    }
  }

  private synchronized void heartbeat() throws Exception {
    AllocateResponse reply = asUser(() -> resourceManager.allocate(PROGRESS));
    for (NMToken token : reply.getNMTokens()) {
      NMTokenIdentifier identifier = (NMTokenIdentifier) identifier(token.getToken());
      note("nm-token", "node=" + token.getNodeId(), "key=" + identifier.getKeyId());
    }
    for (Container container : reply.getAllocatedContainers()) {
      noteAllocated(container);
    }
    for (UpdatedContainer update : reply.getUpdatedContainers()) {
      Container container = update.getContainer();
      containers.put(container.getId().toString(), container);
      note(
          "updated",
          "container=" + container.getId(),
          "type=" + update.getUpdateType(),
          "memory=" + container.getResource().getMemorySize(),
          "version=" + container.getVersion());
    }
    for (ContainerStatus status : reply.getCompletedContainersStatuses()) {
      note("completed", "container=" + status.getContainerId(), "exit=" + status.getExitStatus());
    }
    for (NodeReport node : reply.getUpdatedNodes()) {
      note("node", "node=" + node.getNodeId(), "state=" + node.getNodeState());
    }
    if (reply.getAMRMToken() != null) {
      AMRMTokenIdentifier identifier = (AMRMTokenIdentifier) identifier(reply.getAMRMToken());
      note("amrm-token", "key=" + identifier.getKeyId());
    }
  }

  private void noteAllocated(Container container) throws IOException {
    ContainerRequest request = requests.remove(container.getAllocationRequestId());
    if (request == null) {
      throw new IllegalStateException("nobody asked for " + container);
    }
    resourceManager.removeContainerRequest(request);
    containers.put(container.getId().toString(), container);
    ContainerTokenIdentifier identifier =
        (ContainerTokenIdentifier) identifier(container.getContainerToken());
    note(
        "allocated",
        "container=" + container.getId(),
        "request=" + container.getAllocationRequestId(),
        "node=" + container.getNodeId(),
        "memory=" + container.getResource().getMemorySize(),
        "key=" + identifier.getMasterKeyId());
  }

  private void note(String... words) {
    events.add(String.join("\t", words));
  }

  private <T> T asUser(PrivilegedExceptionAction<T> action) throws Exception {
    return user.doAs(action);
  }

  private static Object identifier(org.apache.hadoop.yarn.api.records.Token token)
      throws IOException {
    return ConverterUtils.convertFromYarn(token, (Text) null).decodeIdentifier();
  }
}
