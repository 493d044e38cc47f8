// Builds quorate as one executable, for the platform and from the Node that run this script.
//   node scripts/executable.js [FOLDER]
// It leaves quorate-OS-ARCH.tar.gz in the folder (by default release/), and prints its path.
import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { inject } from 'postject';
import { bundleAsOne, ROOT } from './bundle.js';
import { NOTICES_FILE, noticesFor } from './notices.js';

const FUSE = 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2';
const isMac = process.platform === 'darwin';
const scratch = mkdtempSync(join(tmpdir(), 'quorate-executable-'));
const run = (program, ...args) => execFileSync(program, args, { cwd: scratch, stdio: 'pipe' });

try {
  console.log(await release(resolve(process.argv[2] ?? join(ROOT, 'release'))));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}

async function release(folder) {
  if (!readFileSync(process.execPath).includes(FUSE))
    throw new Error(`${process.execPath} needs a shared libnode. Use the Node project's build.`);
  const content = join(scratch, 'content');
  mkdirSync(content);
  copyFileSync(nodeLicence(), join(content, 'LICENSE-NODE'));
  copyFileSync(join(ROOT, 'LICENSE'), join(content, 'LICENSE'));
  const sources = await bundleAsOne(join(scratch, 'quorate.cjs'));
  writeFileSync(join(content, NOTICES_FILE), noticesFor(sources));
  await embed('quorate.cjs', join(content, 'quorate'));
  for (const name of ['kubectl-quorate', 'kubectl_complete-quorate'])
    symlinkSync('quorate', join(content, name));

  mkdirSync(folder, { recursive: true });
  const archive = join(folder, `quorate-${process.platform}-${process.arch}.tar.gz`);
  // Unpacked by root, the files must not pass to whoever has the builder's user ID.
  const owner = isMac ? ['--uid=0', '--gid=0'] : ['--owner=0', '--group=0'];
  run('tar', '-czf', archive, ...owner, '--numeric-owner', '-C', content, ...readdirSync(content));
  return archive;
}

async function embed(main, executable) {
  const config = { main, output: 'blob', useCodeCache: true, disableExperimentalSEAWarning: true };
  writeFileSync(join(scratch, 'sea.json'), JSON.stringify(config));
  run(process.execPath, '--experimental-sea-config', 'sea.json');
  copyFileSync(process.execPath, executable);
  chmodSync(executable, 0o755);
  if (isMac) run('codesign', '--remove-signature', executable);
  await inject(executable, 'NODE_SEA_BLOB', readFileSync(join(scratch, 'blob')), {
    sentinelFuse: FUSE,
    machoSegmentName: 'NODE_SEA',
  });
  if (isMac) run('codesign', '--sign', '-', executable);
}

function nodeLicence() {
  const prefix = dirname(dirname(process.execPath));
  const found = ['LICENSE', 'share/doc/nodejs/LICENSE']
    .map((path) => join(prefix, path))
    .find((path) => existsSync(path));
  if (!found) throw new Error(`Node's licence has to ship with it, and is not in ${prefix}.`);
  return found;
}
