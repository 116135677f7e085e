import java.io.PrintWriter;

/** Gets compiled with inlining, saves the JVM's own view of the stack, and faults. */
public class Calls {
  static class Late extends Box {
    @Override
    int inner(boolean isLast) throws Exception { return 0; }
  }

  static class Box {
    int inner(boolean isLast) throws Exception {
      return 1
          + finish(isLast);
    }
  }

  static Box box = new Box();
  static boolean discard;

  static int finish(boolean isLast) throws Exception {
    if (!isLast) return 0;
    if (discard) Class.forName("Calls$Late"); // its callers assumed that Box has no subclass
    try (var out = new PrintWriter("oracle.txt")) {
      for (var call : new Throwable().getStackTrace())
        out.println(call.getClassName() + "." + call.getMethodName() + " " + call.getLineNumber());
    }
    var field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
    field.setAccessible(true);
    ((sun.misc.Unsafe) field.get(null)).putAddress(16, 1);
    return 0;
  }

  static int middle(boolean isLast) throws Exception { return box.inner(isLast) + 1; }

  static int outer(boolean isLast) throws Exception { return middle(isLast) + 1; }

  static int descend(int depth) throws Exception {
    return depth == 0 ? outer(true) : descend(depth - 1) + 1;
  }

  public static void main(String[] arguments) throws Exception {
    discard = arguments[0].equals("discarded");
    for (int i = 0; i < 30000; i++) outer(false);
    descend(50);
  }
}
