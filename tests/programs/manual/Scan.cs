// Crashes in a native library.
using System;
using System.Runtime.InteropServices;

namespace Imaging {
    class Scanner {
        [DllImport("./libdecode.so")]
        static extern int decode_row(IntPtr pixels, int row);

        static void Scan(string name, int row) {
            int brightness = decode_row(IntPtr.Zero, row);
            Console.WriteLine("{0}, row {1}: {2}", name, row, brightness);
        }

        static void Main() {
            Scan("cover.png", 3);
        }
    }
}
