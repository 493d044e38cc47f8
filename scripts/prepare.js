// Installs the build tools where they are missing, then builds. Runs on a bare clone, so it
// imports nothing but Node's own modules until they are there.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..');

if (!existsSync(join(root, 'node_modules/esbuild'))) {
  const install = ['ci', '--global=false', '--prefix', root, '--include=dev', '--ignore-scripts'];
  execFileSync('npm', install, { stdio: ['ignore', 2, 2] });
}

const { bundle } = await import('./bundle.js');
await bundle(join(root, 'dist'));
