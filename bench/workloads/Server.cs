// usage: Server.exe THREADS
// Parks its workers under generic and ordinary calls, then faults in native code.
using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using System.Threading;

class Server {
  [DllImport("libc")] static extern int strlen(IntPtr text);
  static CountdownEvent parked;

  static void Serve(string route, int depth) {
    if (depth > 0) {
      new List<int> { depth - 1 }.ForEach(next => Serve(route, next));
    } else {
      parked.Signal();
      Thread.Sleep(Timeout.Infinite);
    }
  }

  static void Main(string[] args) {
    parked = new CountdownEvent(int.Parse(args[0]));
    for (int i = 0; i < parked.InitialCount; i++) {
      string route = "/jobs/" + i;
      new Thread(() => Serve(route, 2), 256 << 10) { IsBackground = true }.Start();
    }
    parked.Wait();
    strlen((IntPtr)16);
  }
}
