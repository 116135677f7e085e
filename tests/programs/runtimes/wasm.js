// Aborts under a WebAssembly function, which only Node's perf files name.
const section = (id, ...bytes) => [id, bytes.length, ...bytes];
const text = (name) => [name.length, ...Buffer.from(name)];
const bytes = [
  0, ...Buffer.from('asm'), 1, 0, 0, 0,
  ...section(1, 1, 0x60, 0, 0), // one type: no parameters, no result
  ...section(2, 1, ...text('host'), ...text('die'), 0, 0),
  ...section(3, 1, 0),
  ...section(7, 1, ...text('relay'), 0, 1),
  ...section(10, 1, 4, 0, 0x10, 0, 0x0b), // call the import
  ...section(0, ...text('name'), ...section(1, 1, 1, ...text('relay'))),
];
function die() { process.abort(); }
function start() {
  new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(bytes)), { host: { die } }).exports.relay();
}
start();
