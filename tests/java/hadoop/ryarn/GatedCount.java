package ryarn;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;

/** A MapReduce job that counts its input's lines, each of which names a file to wait for. */
public final class GatedCount {
  private GatedCount() {}

  /** Creates the line's file with ".waiting" added, and waits for the file itself. */
  public static final class Waiter extends Mapper<LongWritable, Text, Text, LongWritable> {
    @Override
    protected void map(LongWritable offset, Text gate, Context context)
        throws IOException, InterruptedException {
      Files.write(Paths.get(gate + ".waiting"), new byte[0]);
      while (!Files.exists(Paths.get(gate.toString()))) {
        context.progress();
        Thread.sleep(200);
      }
      context.write(new Text("passed"), new LongWritable(1));
    }
  }

  /** The arguments are the input and the output folder. No task and no AM gets a second try. */
  public static void main(String[] args) throws Exception {
    Job job = Job.getInstance();
    job.setJobName("gated count");
    job.getConfiguration().set("mapreduce.jobhistory.address", "");
    job.getConfiguration().setInt("mapreduce.am.max-attempts", 1);
    job.setJarByClass(GatedCount.class);
    job.setMapperClass(Waiter.class);
    job.setReducerClass(LongSumReducer.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(LongWritable.class);
    job.setSpeculativeExecution(false);
    job.setMaxMapAttempts(1);
    job.setMaxReduceAttempts(1);
    FileInputFormat.addInputPath(job, new Path(args[0]));
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    System.exit(job.waitForCompletion(true) ? 0 : 1);
  }
}
