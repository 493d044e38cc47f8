import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { build } from 'esbuild';
import { build as rolldown } from 'rolldown';

export const ROOT = join(import.meta.dirname, '..');

const COMMON = {
  absWorkingDir: ROOT,
  bundle: true,
  minify: true,
  metafile: true,
  platform: 'node',
  target: 'node20',
  logLevel: 'warning',
  // The notices have them in full.
  legalComments: 'none',
  // ws would look for these optional addons on disk, which makes the single executable print a warning.
  define: { 'process.env.WS_NO_BUFFER_UTIL': '"1"', 'process.env.WS_NO_UTF_8_VALIDATE': '"1"' },
};

/**
 * Builds the CLI into a folder, as `quorate.js` and the chunks that it loads when a command needs
 * them. Gives the paths of the source files.
 */
export async function bundle(outdir) {
  rmSync(outdir, { recursive: true, force: true });
  const chunks = join(outdir, 'cli');
  const { output } = await rolldown({
    cwd: ROOT,
    input: 'src/cli/main.ts',
    platform: 'node',
    transform: { target: COMMON.target, define: COMMON.define },
    checks: { ineffectiveDynamicImport: false, pluginTimings: false },
    write: false,
    output: { format: 'cjs', minify: true, comments: false, dynamicImportInCjs: false },
  });
  mkdirSync(chunks, { recursive: true });
  for (const { fileName, code } of output) writeFileSync(join(chunks, fileName), asScript(code));
  execFileSync(process.execPath, [join(ROOT, 'scripts/bytecode.js'), chunks], { env: {} });
  const loader = readFileSync(join(ROOT, 'scripts/loader.cjs'));
  writeFileSync(join(outdir, 'quorate.js'), loader, { mode: 0o755 });
  writeFileSync(join(outdir, 'package.json'), '{ "type": "commonjs" }\n');
  return output.flatMap(({ moduleIds }) => moduleIds.map((id) => relative(ROOT, id)));
}

/** Node takes bytecode only for scripts, and the loader reads them a byte to a character. */
function asScript(code) {
  const ascii = code
    .replace(/^#!.*/, '')
    .replace(/[\u0080-\uffff]/g, (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return `(function(module,exports,require){"use strict";${ascii}\n})`;
}

/** Builds the library into a folder, as `index.js`. Gives the paths of the source files. */
export async function bundleLibrary(outdir) {
  const { metafile } = await build({
    ...COMMON,
    entryPoints: ['src/index.ts'],
    outdir,
    splitting: true,
    format: 'esm',
    // Bundled CommonJS libraries still call require() for Node's own modules.
    banner: {
      js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
    },
  });
  writeFileSync(join(outdir, 'package.json'), '{ "type": "module" }\n');
  return Object.keys(metafile.inputs);
}

/** The CLI as one CommonJS file, which is all that Node's single executables can hold. */
export async function bundleAsOne(outfile) {
  const { metafile } = await build({
    ...COMMON,
    entryPoints: ['src/cli/main.ts'],
    outfile,
    format: 'cjs',
    logOverride: { 'empty-import-meta': 'error' },
  });
  return Object.keys(metafile.inputs);
}
