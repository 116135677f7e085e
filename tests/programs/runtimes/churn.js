// Spins under closures that are young, while it makes the collector move them.
function spin() {
  let kept;
  for (let i = 0; i < 20000; i++) kept = new Array(50).fill(i);
  return kept;
}

function main() {
  require('fs').writeSync(1, 'ready\n');
  for (let turn = 0; ; turn++) [turn].forEach(function young() { spin(turn); });
}
main();
