package ryarn;

import java.io.File;
import java.io.OutputStream;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import org.apache.hadoop.thirdparty.protobuf.DescriptorProtos.FileDescriptorSet;
import org.apache.hadoop.thirdparty.protobuf.Descriptors.FileDescriptor;

/** Writes the protobuf descriptors in Hadoop's jars to a file, as a {@code FileDescriptorSet}. */
public final class DumpDescriptors {
  /** Generated code is in packages named so; each outer class stands for one file. */
  private static final String GENERATED = "org/apache/hadoop/.*/proto(buf)?/[^$/]+\\.class";

  /** Needs protobuf 2.5, which is not among the jars. ProtobufRpcEngine2Protos has replaced it. */
  private static final String LEGACY = "/ProtobufRpcEngineProtos.class";

  private DumpDescriptors() {}

  /** The argument is the file to write. */
  public static void main(String[] args) throws Exception {
    FileDescriptorSet.Builder files = FileDescriptorSet.newBuilder();
    for (String entry : System.getProperty("java.class.path").split(File.pathSeparator)) {
      if (new File(entry).getName().matches("hadoop-(common|hdfs|yarn)-.*\\.jar")) {
        for (String name : generatedClasses(entry)) {
          addDescriptor(files, Class.forName(name, false, ClassLoader.getSystemClassLoader()));
        }
      }
    }
    try (OutputStream out = Files.newOutputStream(Path.of(args[0]))) {
      files.build().writeTo(out);
    }
  }

  private static List<String> generatedClasses(String path) throws Exception {
    try (JarFile jar = new JarFile(path)) {
      return jar.stream()
          .map(JarEntry::getName)
          .filter(name -> name.matches(GENERATED) && !name.endsWith(LEGACY))
          .map(name -> name.replaceFirst("\\.class$", "").replace('/', '.'))
          .toList();
    }
  }

  private static void addDescriptor(FileDescriptorSet.Builder files, Class<?> type)
      throws Exception {
    for (Method method : type.getDeclaredMethods()) {
      if (method.getName().equals("getDescriptor")
          && method.getReturnType() == FileDescriptor.class) {
        files.addFile(((FileDescriptor) method.invoke(null)).toProto());
      }
    }
  }
}
