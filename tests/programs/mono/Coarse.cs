using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

// Optimized, Sum has statements that share one of the runtime's sequence points.
class Coarse {
  [DllImport("libc")] static extern int abort();
  public static int total;
  [MethodImpl(MethodImplOptions.NoInlining)]
  static int Sum(int n) {
    int doubled = n * 2;
    total = doubled;
    abort();
    return doubled;
  }
  static int Main(string[] args) { return Sum(args.Length); }
}
