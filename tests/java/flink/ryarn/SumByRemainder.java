package ryarn;

import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** A Flink job with a shuffle: sums the numbers from 1 to 1,000 by their remainder modulo 3. */
public final class SumByRemainder {
  private SumByRemainder() {}

  /** Writes a line for each sum, into files under the folder that the argument names. */
  public static void main(String[] args) throws Exception {
    StreamExecutionEnvironment flink = StreamExecutionEnvironment.getExecutionEnvironment();
    flink.setRuntimeMode(RuntimeExecutionMode.BATCH);
    flink
        .fromSequence(1, 1000)
        .map(number -> new long[] {number % 3, number})
        .keyBy(pair -> pair[0], Types.LONG)
        .reduce((left, right) -> new long[] {left[0], left[1] + right[1]})
        .map(pair -> pair[0] + " " + pair[1], Types.STRING)
        .sinkTo(
            FileSink.forRowFormat(new Path(args[0]), new SimpleStringEncoder<String>()).build());
    flink.execute("sums");
  }
}
