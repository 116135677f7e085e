// usage: Loader.exe ASSEMBLY [ARGUMENT]...
// Runs an assembly from a copy in memory, which no file is mapped for.
using System.IO;
using System.Reflection;

class Loader {
  static void Main(string[] args) {
    Assembly.Load(File.ReadAllBytes(args[0])).EntryPoint.Invoke(null, new object[] { new[] { args[1] } });
  }
}
