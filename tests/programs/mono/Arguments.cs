// Dies under calls with every way of passing an argument. Each method uses its arguments after
// its call, so that they are still there to be read.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

enum Tray : byte { Upper = 1, Lower = 2 }
struct Pair { public int Small; public long Large; }
struct Wide { public long A, B, C; }

class Arguments {
  const MethodImplOptions Kept = MethodImplOptions.NoInlining;
  [DllImport("libc")] static extern void abort();
  [MethodImpl(Kept)] static void Use(params object[] values) { }

  [MethodImpl(Kept)] static void Integers(sbyte a, ushort b, int c, uint d, long e, bool f, char g, ulong h) {
    abort(); Use(a, b, c, d, e, f, g, h);
  }
  [MethodImpl(Kept)] static void Floats(double x, int between, float y) {
    Integers(-5, 65535, -70000, 4000000000, -5000000000, true, 'é', ulong.MaxValue); Use(x, between, y);
  }
  [MethodImpl(Kept)] static void Enums(decimal price, Tray tray, DayOfWeek day, Tray unnamed) {
    Floats(2.5, 7, -0.25f); Use(price, tray, day, unnamed);
  }
  [MethodImpl(Kept)] static void Structs(Pair pair, int a, Wide wide, int b, TimeSpan span, int? maybe, int c) {
    Enums(1m, Tray.Lower, DayOfWeek.Friday, (Tray)9); Use(pair, a, wide, b, span, maybe, c);
  }
  [MethodImpl(Kept)] static Wide ReturnsWide(int first, string second) {
    Structs(new Pair(), 1, new Wide(), 2, TimeSpan.Zero, 5, 3); Use(first, second); return new Wide();
  }
  [MethodImpl(Kept)] Pair ReturnsPair(int first) {
    ReturnsWide(11, "two"); Use(this, first); return new Pair();
  }
  [MethodImpl(Kept)] static TimeSpan ReturnsSpan(string first, int second) {
    new Arguments().ReturnsPair(12); Use(first, second); return TimeSpan.Zero;
  }
  [MethodImpl(Kept)] static void Objects(string text, string none, object boxed, int[,] grid, IList<string> list) {
    ReturnsSpan("one", 13); Use(text, none, boxed, grid, list);
  }
  [MethodImpl(Kept)] static void Generic<K, V>(K key, V value, string longText) {
    Objects("a \"b\"\n\u001b[0m é 😀", null, 1, new int[1, 1], new List<string>()); Use(key, value, longText);
  }
  static void Main() { Generic(1.5, "value", new string('x', 1000)); }
}
