package ryarn;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/**
 * Makes a server that asks for every interface listen on loopback instead. MapReduce's shuffle
 * service and AM have no setting for that. It changes the one JDK method that all sockets bind
 * through, and nothing of Hadoop's.
 */
public final class LoopbackAgent implements ClassFileTransformer {
  private static final String ADDRESS = "java/net/InetAddress";
  private static final String BIND_DESCRIPTOR =
      "(Ljava/net/ProtocolFamily;Ljava/io/FileDescriptor;Ljava/net/InetAddress;I)V";
  private static final int ADDRESS_PARAMETER = 2;

  private boolean applied;

  /** Called by the JVM for {@code -javaagent}. The JVM does not start if the change fails. */
  public static void premain(String options, Instrumentation instrumentation) throws Exception {
    Class<?> net = Class.forName("sun.nio.ch.Net", false, null);
    LoopbackAgent agent = new LoopbackAgent();
    instrumentation.addTransformer(agent, true);
    instrumentation.retransformClasses(net);
    instrumentation.removeTransformer(agent);
    if (!agent.applied) {
      throw new IllegalStateException("cannot confine this JDK's sockets to loopback");
    }
  }

  @Override
  public byte[] transform(
      ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] code) {
    if (!"sun/nio/ch/Net".equals(name)) {
      return null;
    }
    ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
    new ClassReader(code).accept(new BindFinder(writer), 0);
    return writer.toByteArray();
  }

  private final class BindFinder extends ClassVisitor {
    BindFinder(ClassVisitor next) {
      super(Opcodes.ASM9, next);
    }

    @Override
    public MethodVisitor visitMethod(
        int access, String name, String descriptor, String signature, String[] exceptions) {
      MethodVisitor next = super.visitMethod(access, name, descriptor, signature, exceptions);
      boolean isBind = name.equals("bind") && descriptor.equals(BIND_DESCRIPTOR);
      return isBind ? new WildcardReplacer(next) : next;
    }
  }

  /** Begins the method with: if the address is the wildcard, it becomes the loopback address. */
  private final class WildcardReplacer extends MethodVisitor {
    WildcardReplacer(MethodVisitor next) {
      super(Opcodes.ASM9, next);
    }

    @Override
    public void visitCode() {
      super.visitCode();
      Label specific = new Label();
      visitVarInsn(Opcodes.ALOAD, ADDRESS_PARAMETER);
      visitMethodInsn(Opcodes.INVOKEVIRTUAL, ADDRESS, "isAnyLocalAddress", "()Z", false);
      visitJumpInsn(Opcodes.IFEQ, specific);
      visitMethodInsn(
          Opcodes.INVOKESTATIC, ADDRESS, "getLoopbackAddress", "()L" + ADDRESS + ";", false);
      visitVarInsn(Opcodes.ASTORE, ADDRESS_PARAMETER);
      visitLabel(specific);
      visitFrame(Opcodes.F_SAME, 0, null, 0, null);
      applied = true;
    }
  }
}
