// Installs the build tools where they are missing, then builds. Runs on a bare clone, so it
// imports nothing but Node's own modules until they are there.
import { execFileSync } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';

const root = join(import.meta.dirname, '..');
const dist = join(root, 'dist');
const run = (program, args) => execFileSync(program, args, { cwd: root, stdio: ['ignore', 2, 2] });

if (!existsSync(join(root, 'node_modules/rolldown')))
  run('npm', ['ci', '--global=false', '--prefix', root, '--include=dev', '--ignore-scripts']);

const { bundle, bundleLibrary } = await import('./bundle.js');
const { NOTICES_FILE, noticesFor } = await import('./notices.js');
const sources = [...(await bundle(dist)), ...(await bundleLibrary(join(dist, 'library')))];
writeFileSync(join(dist, NOTICES_FILE), noticesFor(sources));
run(join(root, 'node_modules/.bin/tsc'), ['--project', 'tsconfig.types.json']);
undoGlobalLink();

/**
 * For `npm install --global GIT-URL`, npm runs a second install in a temporary clone. That one
 * inherits --global and links the clone into the prefix, so the package would vanish with it.
 */
function undoGlobalLink() {
  const { npm_config_global: isGlobal, npm_config_global_prefix: prefix } = process.env;
  if (isGlobal !== 'true' || !prefix || !basename(root).startsWith('git-clone')) return;
  const link = join(prefix, 'lib/node_modules/quorate');
  const isLink = lstatSync(link, { throwIfNoEntry: false })?.isSymbolicLink();
  if (!isLink || !existsSync(link) || realpathSync(link) !== realpathSync(root)) return;
  unlinkSync(link);
  mkdirSync(link);
}
