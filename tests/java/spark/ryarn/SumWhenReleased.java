package ryarn;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/** A Spark job whose tasks keep their executors busy until they are released. */
public final class SumWhenReleased {
  private SumWhenReleased() {}

  /**
   * In the folder named by the argument, each task leaves a file named after its container in
   * {@code busy}, and waits for the file {@code released}. The sum goes to {@code sum}.
   */
  public static void main(String[] args) throws Exception {
    String folder = args[0];
    try (JavaSparkContext spark = new JavaSparkContext(new SparkConf())) {
      int sum =
          spark
              .parallelize(List.of(1, 2, 3, 4, 5, 6), 6)
              .map(
                  number -> {
                    Files.writeString(Path.of(folder, "busy", System.getenv("CONTAINER_ID")), "");
                    while (!Files.exists(Path.of(folder, "released"))) {
                      Thread.sleep(100);
                    }
                    return number;
                  })
              .reduce(Integer::sum);
      Files.writeString(Path.of(folder, "sum"), Integer.toString(sum));
    }
  }
}
