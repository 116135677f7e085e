// Runs out of heap in optimized code.
function fill(all) {
  for (let i = 0; ; i++) {
    const next = i + 0.5;
    all = { all, next, more: [i, i, i, i] };
  }
}
fill(null);
