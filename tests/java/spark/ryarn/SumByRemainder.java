package ryarn;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.LongStream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import scala.Tuple2;

/** A Spark job with a shuffle: sums the numbers from 1 to 1,000 by their remainder modulo 3. */
public final class SumByRemainder {
  private SumByRemainder() {}

  /**
   * Writes lines of a remainder and its sum to the file named by the first argument. With a second,
   * tasks create that file with ".waiting" added, and wait for the file itself.
   */
  public static void main(String[] args) throws Exception {
    String gate = args.length > 1 ? args[1] : null;
    try (JavaSparkContext spark = new JavaSparkContext(new SparkConf())) {
      List<String> lines =
          spark
              .parallelize(LongStream.rangeClosed(1, 1000).boxed().toList(), 4)
              .map(number -> pass(gate, number))
              .mapToPair(number -> new Tuple2<>(number % 3, number))
              .reduceByKey(Long::sum, 2)
              .map(sum -> sum._1() + " " + sum._2())
              .collect();
      Files.write(Path.of(args[0]), lines.stream().sorted().toList());
    }
  }

  private static long pass(String gate, long number) throws Exception {
    while (gate != null && !Files.exists(Path.of(gate))) {
      Files.write(Path.of(gate + ".waiting"), new byte[0]);
      Thread.sleep(200);
    }
    return number;
  }
}
