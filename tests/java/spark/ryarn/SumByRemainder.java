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

  /** Writes lines of a remainder and its sum to the file named by the argument. */
  public static void main(String[] args) throws Exception {
    try (JavaSparkContext spark = new JavaSparkContext(new SparkConf())) {
      List<String> lines =
          spark
              .parallelize(LongStream.rangeClosed(1, 1000).boxed().toList(), 4)
              .mapToPair(number -> new Tuple2<>(number % 3, number))
              .reduceByKey(Long::sum, 2)
              .map(sum -> sum._1() + " " + sum._2())
              .collect();
      Files.write(Path.of(args[0]), lines.stream().sorted().toList());
    }
  }
}
