// Reads the log that V8 writes with `--log-code --log-deopt --log-source-code`, and prints what it says as JSON:
// - `functions`: each function as `NAME FILE:LINE:COLUMN`.
// - `stacks`: each inline stack of optimized code as `FUNCTION@LINE`s joined by ` < `, innermost first.
// - `deopts`: each eager deopt as `REASON at LINE:COLUMN`s, innermost first.
// A script without a name has the file `[eval]`.
const lines = require('node:fs').readFileSync(process.argv[2], 'latin1').split('\n');
const unescape = (text) =>
  text.replace(/\\(x..|u....|.)/g, (_, code) =>
    code.length > 1 ? String.fromCharCode(parseInt(code.slice(1), 16)) : code === 'n' ? '\n' : code);

const lineStarts = new Map(), sharedInfos = new Map(), codes = new Map();
const functions = new Set(), stacks = new Set(), deopts = [];

function lineAt({ script }, offset) {
  const starts = lineStarts.get(script) ?? [];
  let [low, high] = [0, starts.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (starts[middle] <= offset) low = middle + 1;
    else high = middle;
  }
  return low;
}

function onCode(address, description, shared) {
  const [, name, file, place] = /^(.*?) (\/.*|node:.*|\S*):(\d+:\d+)$/s.exec(unescape(description)) ?? [];
  if (place === undefined) return;
  const label = `${name} ${file || '[eval]'}:${place}`;
  if (sharedInfos.get(shared)?.label !== label) sharedInfos.set(shared, { label });
  functions.add(label);
  codes.set(address, sharedInfos.get(shared));
}

function onPositions(host, positions, inlining, inlined) {
  const callees = inlined.split('S').slice(1).map((address) => sharedInfos.get(address));
  const calls = [...inlining.matchAll(/F(\d*)O(-?\d+)(?:I(\d+))?/g)];
  const functionAt = (call) => (call === undefined || calls[call][1] === '' ? host : callees[calls[call][1]]);
  const stack = (offset, call) => {
    const frame = `${functionAt(call)?.label}@${lineAt(functionAt(call) ?? {}, Number(offset))}`;
    return call === undefined ? frame : `${frame} < ${stack(calls[call][2], calls[call][3])}`;
  };
  for (const [, offset, call] of positions.matchAll(/O(-?\d+)(?:I(\d+))?/g)) stacks.add(stack(offset, call));
}

for (const line of lines) {
  const [kind, ...fields] = line.split(',');
  if (kind === 'script-source') {
    const endings = unescape(fields[2]).matchAll(/\r\n|[\r\n\u2028\u2029]/g);
    lineStarts.set(fields[0], [0, ...Array.from(endings, (ending) => ending.index + ending[0].length)]);
  } else if (kind === 'code-creation' && fields.length > 6) {
    onCode(fields[3], fields[5], fields[6]);
  } else if (kind === 'code-move') {
    codes.set(fields[1], codes.get(fields[0]));
  } else if (kind === 'sfi-move') {
    sharedInfos.set(fields[1], sharedInfos.get(fields[0]));
  } else if (kind === 'code-source-info' && codes.get(fields[0])) {
    const host = codes.get(fields[0]);
    host.script = fields[1];
    if (fields[5]) onPositions(host, ...fields.slice(4));
  } else if (kind === 'code-deopt' && fields[5] === 'deopt-eager') {
    // A place in a function that was inlined into itself is only an offset.
    const host = codes.get(fields[2]);
    const columnAt = (offset) => offset - lineStarts.get(host.script)[lineAt(host, offset) - 1] + 1;
    const places = Array.from(fields[6].matchAll(/<inlined\(\d+\):(\d+)>|:(\d+:\d+)>/g), ([, offset, place]) =>
      place ?? `${lineAt(host, offset)}:${columnAt(offset)}`);
    deopts.push(`${unescape(fields.slice(7).join(','))} at ${places.join(' ')}`);
  }
}
console.log(JSON.stringify({ functions: [...functions], stacks: [...stacks], deopts }));
