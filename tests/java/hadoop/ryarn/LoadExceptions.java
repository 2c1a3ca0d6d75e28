package ryarn;

/** Checks that a client could load exception classes by their names. */
public final class LoadExceptions {
  private LoadExceptions() {}

  /** Prints each name in the arguments, followed by {@code ok} or by what is wrong with it. */
  public static void main(String[] names) {
    for (String name : names) {
      try {
        Class.forName(name).asSubclass(Exception.class);
        System.out.println(name + " ok");
      } catch (ClassNotFoundException | ClassCastException e) {
        System.out.println(name + " " + e);
      }
    }
  }
}
