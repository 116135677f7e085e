// Aborts once Node has written its functions to the jitdump, which it does only every few megabytes.
// It needs --allow-natives-syntax.
function inner(isLast) {
  if (isLast) process.abort();
}

function outer(isLast) {
  inner(isLast);
}

%NeverOptimizeFunction(inner);
%PrepareFunctionForOptimization(outer);
outer(false);
%OptimizeFunctionOnNextCall(outer);
outer(false);
const dump = `jit-${process.pid}.dump`;
const size = () => require('fs').statSync(dump, { throwIfNoEntry: false })?.size;
for (let before = size(), i = 0; before !== undefined && size() === before; i++) {
  new Function('f', `if (f) { ${`f(${i});`.repeat(500)} }`)();
}
outer(true);
