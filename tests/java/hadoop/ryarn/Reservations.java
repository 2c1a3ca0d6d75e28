package ryarn;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.apache.hadoop.yarn.api.protocolrecords.ReservationDeleteRequest;
import org.apache.hadoop.yarn.api.protocolrecords.ReservationListRequest;
import org.apache.hadoop.yarn.api.protocolrecords.ReservationSubmissionRequest;
import org.apache.hadoop.yarn.api.protocolrecords.ReservationUpdateRequest;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.ReservationAllocationState;
import org.apache.hadoop.yarn.api.records.ReservationDefinition;
import org.apache.hadoop.yarn.api.records.ReservationId;
import org.apache.hadoop.yarn.api.records.ReservationRequest;
import org.apache.hadoop.yarn.api.records.ReservationRequestInterpreter;
import org.apache.hadoop.yarn.api.records.ReservationRequests;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceAllocationRequest;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.exceptions.YarnException;

/**
 * The client's calls on advance reservations. A definition is containers of 1 GB for a whole span:
 * CONTAINERS ARRIVAL_MS DEADLINE_MS PERIOD_MS.
 *
 * <pre>
 * submit QUEUE DEFINITION  prints the id, or "refused" and the cause
 * update ID DEFINITION
 * delete ID
 * list QUEUE               prints each one's id, user, period, and what it gives when
 * </pre>
 */
final class Reservations {
  private Reservations() {}

  static List<String> run(YarnClient client, List<String> args) throws IOException, YarnException {
    String subject = args.get(1);
    switch (args.get(0)) {
      case "submit" -> {
        return List.of(submit(client, subject, definition(args)));
      }
      case "list" -> {
        return list(client, subject);
      }
      case "update" ->
          client.updateReservation(
              ReservationUpdateRequest.newInstance(
                  definition(args), ReservationId.parseReservationId(subject)));
      case "delete" ->
          client.deleteReservation(
              ReservationDeleteRequest.newInstance(ReservationId.parseReservationId(subject)));
      default -> throw new IllegalArgumentException("unknown call " + args.get(0));
    }
    return List.of();
  }

  private static String submit(YarnClient client, String queue, ReservationDefinition definition)
      throws IOException, YarnException {
    ReservationId id = client.createReservation().getReservationId();
    try {
      client.submitReservation(ReservationSubmissionRequest.newInstance(definition, queue, id));
    } catch (YarnException e) {
      return "refused " + Driver.firstLine(e);
    }
    return id.toString();
  }

  private static List<String> list(YarnClient client, String queue)
      throws IOException, YarnException {
    ReservationListRequest request = ReservationListRequest.newInstance(queue, "", -1, -1, true);
    List<ReservationAllocationState> states =
        new ArrayList<>(client.listReservations(request).getReservationAllocationState());
    states.sort(Comparator.comparing(ReservationAllocationState::getReservationId));
    return states.stream().map(Reservations::describe).toList();
  }

  private static String describe(ReservationAllocationState state) {
    List<String> pieces =
        state.getResourceAllocationRequests().stream()
            .filter(piece -> piece.getCapability().getMemorySize() > 0)
            .sorted(Comparator.comparing(ResourceAllocationRequest::getStartTime))
            .map(
                piece ->
                    String.format(
                        "%d MB from %d to %d",
                        piece.getCapability().getMemorySize(),
                        piece.getStartTime(),
                        piece.getEndTime()))
            .toList();
    String period = state.getReservationDefinition().getRecurrenceExpression();
    return state.getReservationId() + " " + state.getUser() + " " + period + " " + pieces;
  }

  private static ReservationDefinition definition(List<String> args) {
    long arrival = Long.parseLong(args.get(3));
    long deadline = Long.parseLong(args.get(4));
    ReservationRequest request =
        ReservationRequest.newInstance(
            Resource.newInstance(1024, 1), Integer.parseInt(args.get(2)), 1, deadline - arrival);
    ReservationRequests requests =
        ReservationRequests.newInstance(List.of(request), ReservationRequestInterpreter.R_ALL);
    return ReservationDefinition.newInstance(
        arrival, deadline, requests, "test", args.get(5), Priority.UNDEFINED);
  }
}
