// Keeps the JIT compiling, and so rewriting its tables, under a few calls that stay put.
using System;
using System.Runtime.CompilerServices;

struct Pair<A, B> { }

class Busy {
  [MethodImpl(MethodImplOptions.NoInlining)] public static void Fresh<T>() { }
  [MethodImpl(MethodImplOptions.NoInlining)] static void Churn() {
    var types = Array.FindAll(typeof(int).Assembly.GetExportedTypes(), type => type.IsEnum);
    Console.WriteLine("ready");
    for (;;)
      foreach (var a in types)
        foreach (var b in types)
          typeof(Busy).GetMethod("Fresh").MakeGenericMethod(typeof(Pair<,>).MakeGenericType(a, b))
            .Invoke(null, null);
  }
  static void Main() { Churn(); }
}
