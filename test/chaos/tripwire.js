// Loaded into the CLI with --import, so that a test can signal it at an exact point of a plan.
// TRIPWIRE is a signal and a pattern; the signal is raised as the first matching line is shown.
import { writeSync } from 'node:fs';

const [, signal, pattern] = /^(\w+) (.*)$/.exec(process.env.TRIPWIRE);
let isSet = true;

// Only a terminal is told of a step's end, which comes just before the journal moves on.
Object.assign(process.stderr, { isTTY: true, columns: 500, hasColors: () => false });
Object.assign(process.env, { TERM: 'xterm', NO_COLOR: '1' });

process.stderr.write = (text) => {
  const line = text.replace('\r\x1b[2K', '').trimEnd();
  const trips = isSet && new RegExp(pattern).test(line);
  writeSync(2, `${line}\n${trips ? 'tripped\n' : ''}`);
  if (trips) {
    isSet = false;
    process.kill(process.pid, signal);
  }
  return true;
};
