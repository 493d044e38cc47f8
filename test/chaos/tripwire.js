// Loaded into the CLI with --import, so that a test can signal it at an exact point of a plan.
// TRIPWIRE is a signal and patterns, a line each; the signal is raised as each in turn is shown.
import { subscribe } from 'node:diagnostics_channel';
import { writeSync } from 'node:fs';

const [, signal, lines] = /^(\w+) ([^]*)$/.exec(process.env.TRIPWIRE);
const patterns = lines.split('\n');

// Only a terminal is told of a step's end, which comes just before the journal moves on.
Object.assign(process.stderr, { isTTY: true, columns: 500, hasColors: () => false });
Object.assign(process.env, { TERM: 'xterm', NO_COLOR: '1' });

process.stderr.write = (text) => {
  const line = text.replace('\r\x1b[2K', '').trimEnd();
  const trips = patterns.length > 0 && new RegExp(patterns[0]).test(line);
  writeSync(2, `${line}\n${trips ? 'tripped\n' : ''}`);
  if (trips) {
    patterns.shift();
    process.kill(process.pid, signal);
  }
  return true;
};

// Progress is shown by the clock, so a point inside a step is named by an answered request, as "POST /path".
subscribe('http.client.response.finish', ({ request: { method, path } }) => {
  const line = `${method} ${path}`;
  if (patterns[0]?.startsWith(`^${method} `) && new RegExp(patterns[0]).test(line))
    process.stderr.write(line);
});
