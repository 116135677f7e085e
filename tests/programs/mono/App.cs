// usage: App.exe segv|abort|wait
// Parks four threads in four ways. Then it dies under a callback from native code, or waits.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;
using System.Threading;
using Contoso.Util;

namespace Contoso.Printing {
  class Program {
    static readonly object gate = new object();
    static volatile bool stop; static long spins;
    static volatile string arrived;
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Sleeper(int ms, string why) { Thread.Sleep(Arrive(ms)); Console.WriteLine(why); }
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Blocked() { Arrive(0); lock (gate) { Console.WriteLine("never"); } }
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Poller() { while (!stop) Native.poll(IntPtr.Zero, 0, Arrive(600000)); }
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Spinner() { while (!stop) spins++; }

    // System.IO would need a native library of Mono's, which an unpacked runtime does not find.
    [DllImport("libc")] static extern int open(string path, int flags);
    [DllImport("libc")] static extern int read(int fd, byte[] bytes, IntPtr size);
    [DllImport("libc")] static extern int puts(string line);
    [DllImport("libc")] static extern int fflush(IntPtr stream);
    [DllImport("libc")] static extern int close(int fd);
    static string Status(string thread) {
      var bytes = new byte[64];
      int fd = open("/proc/" + thread + "/stat", 0);
      read(fd, bytes, (IntPtr)bytes.Length);
      close(fd);
      return Encoding.ASCII.GetString(bytes);
    }
    static int Arrive(int result) { arrived = Status("thread-self").Split(new[] { ' ' })[0]; return result; }
    static bool IsAsleep(string id) {
      return id != null && Status(id).IndexOf(") S ", StringComparison.Ordinal) > 0;
    }
    // It may first sleep on a lock that this thread holds, so it must be seen asleep many times.
    static void Park(string name, ThreadStart f) {
      arrived = null;
      new Thread(f) { Name = name, IsBackground = true }.Start();
      for (int seen = 0; seen < 5; Thread.Sleep(1)) seen = IsAsleep(arrived) ? seen + 1 : 0;
    }

    static int Main(string[] args) {
      string how = args[0];
      Monitor.Enter(gate);
      Park("sleeper", () => Sleeper(600000, "nap"));
      Park("blocked", Blocked);
      Park("poller", Poller);
      new Thread(Spinner) { Name = "spinner", IsBackground = true }.Start();
      while (Interlocked.Read(ref spins) == 0) Thread.Sleep(1);
      if (how == "wait") { puts("ready"); fflush(IntPtr.Zero); Thread.Sleep(600000); }
      var job = new Spooler<string>.Job { Name = "invoice", Copies = 3 };
      var spool = new Spooler<string>();
      return spool.Each(new List<int> { 2 }, n => job.Submit("page one", how, n));
    }
  }
}
