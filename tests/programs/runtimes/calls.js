// Runs in the tier that the argument names, saves V8's own view of the stack, and aborts.
// It needs --allow-natives-syntax.
const tier = process.argv[2];

function finish(isLast) {
  if (!isLast) return 0;
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (error, sites) => sites.slice(1).map(
    (site) => [site.getFunctionName(), site.getLineNumber(), site.getColumnNumber()]);
  require('fs').writeFileSync('oracle.json', JSON.stringify(new Error().stack));
  if (tier === 'discarded') %DeoptimizeFunction(outer);
  process.abort();
}

function inner(isLast) {
  const wide = 100000 + isLast;
  return wide +
    finish(isLast);
}

const größe = (isLast) => inner(isLast) + 1;

function outer(isLast) {
  return größe(isLast) + 1;
}

class Box {
  constructor() {
    [true].forEach(function each(isLast) { outer(isLast); });
  }
}

function descend(depth) {
  return depth ? descend(depth - 1) + 1 : new Box();
}

%NeverOptimizeFunction(finish);
if (tier === 'optimized' || tier === 'discarded') {
  %PrepareFunctionForOptimization(inner);
  %PrepareFunctionForOptimization(größe);
  %PrepareFunctionForOptimization(outer);
  outer(false);
  outer(false);
  %OptimizeFunctionOnNextCall(outer);
  outer(false);
}
descend(50);
