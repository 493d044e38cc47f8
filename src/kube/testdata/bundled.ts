import { join } from 'node:path';
import { build } from 'esbuild';

/** Builds a script, whose imports start at src/, in the product's form: split and minified ESM. */
export async function bundled(outdir, contents) {
  await build({
    stdin: { contents, resolveDir: join(import.meta.dirname, '../..') },
    outdir,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting: true,
    minify: true,
    format: 'esm',
    platform: 'node',
    banner: {
      js: "import{createRequire as __cr}from'node:module';const require=__cr(import.meta.url);",
    },
  });
  return join(outdir, 'stdin.mjs');
}
