// Runs a TypeScript program that drives the CLI: `node bench/launch.js ENTRY [ARGUMENTS]`.
// Both are built into a folder of their own, so a long run tests one fixed build.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { bundle } from '../scripts/bundle.js';

const [entry, ...args] = process.argv.slice(2);
const folder = mkdtempSync(join(tmpdir(), 'quorate-build-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));

await bundle(folder);
const outfile = join(folder, 'program.cjs');
await build({ entryPoints: [entry], outfile, bundle: true, platform: 'node', logLevel: 'error' });
const { main } = (await import(pathToFileURL(outfile))).default;
try {
  process.exit(await main(join(folder, 'quorate.js'), args));
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
