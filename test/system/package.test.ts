import { execFile } from 'node:child_process';
import {
  copyFileSync,
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createPki, kubeconfig, startApiServer } from '../../src/kube/testdata/api-server.ts';
import { hasShop } from '../../src/lab/scenarios/deleted.ts';
import { UNGUARDED } from '../chaos/drive.ts';
import { faultsOf } from '../chaos/judge.ts';
import { fromCondaForge } from '../support/conda.ts';
import { sharedLab, withScenario } from '../support/lab.ts';
import { useRig } from '../support/rig.ts';

// quorate as its users get it: built from a copy of the checkout, and run far from both.

const ROOT = join(import.meta.dirname, '../..');
const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const scratch = mkdtempSync(join(tmpdir(), 'quorate-package-'));
const at = (...path) => join(scratch, ...path);
const BIN = at('global/bin');
const lab = sharedLab(UNGUARDED);
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

/** A user's shell has none of what `npm run` sets, and no cluster of its own. */
async function run([program, ...args], { cwd = scratch, path = [BIN], env = {} } = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) =>
      !/^(npm_(package|lifecycle|command|config_(local_|global_)?prefix)|ETCD)/.test(name),
  );
  const PATH = [...path, ...process.env.PATH.split(':').filter((one) => !one.startsWith(ROOT))];
  const own = { PATH: PATH.join(':'), KUBECONFIG: at('none'), XDG_STATE_HOME: at('state') };
  const options = { cwd, env: { ...Object.fromEntries(inherited), ...own, ...env } };
  return promisify(execFile)(program, args, { ...options, timeout: 400_000 }).then(
    (result) => ({ code: 0, ...result }),
    ({ code, stdout, stderr }) => ({ code, stdout, stderr }),
  );
}

async function must(command, options) {
  const { code, stdout, stderr } = await run(command, options);
  expect(code, `${command.join(' ')}\n${stdout}${stderr}`).toBe(0);
  return stdout.trim();
}

const NPM_INSTALL = ['npm', 'install', '--no-audit', '--no-fund', '--prefer-offline'];
const onLab = () => ['--config', lab().config, '--timeout=10s'];

beforeAll(async () => {
  const isSource = (path) => !/^(\.git|node_modules|dist|release)$/.test(relative(ROOT, path));
  cpSync(ROOT, at('source'), { recursive: true, filter: isSource });
  const git = (...args) => must(['git', '-C', at('source'), ...args]);
  await git('init');
  await git('add', '--all');
  await git('-c', 'user.name=test', '-c', 'user.email=test@example.org', 'commit', '-m', 'Test');

  symlinkSync(join(ROOT, 'node_modules'), at('source/node_modules'));
  const packed = `quorate-${version}.tgz`;
  await must(['npm', 'pack', '--pack-destination', scratch], { cwd: at('source') });
  await must([...NPM_INSTALL, '--global', '--prefix', at('global'), at(packed)]);
  mkdirSync(at('project'));
  writeFileSync(at('project/package.json'), '{ "type": "module" }');
  await must([...NPM_INSTALL, at(packed)], { cwd: at('project') });
});

/** What each way of installing has to do, on a cluster of its own. */
async function expectRepairAndUndelete(quorate) {
  const own = await withScenario('deleted', UNGUARDED);
  const target = ['--yes', '--config', own.config, '--timeout=10s'];
  expect(await own.etcdctl(['get', '--prefix', '/shop/'])).toBe('');
  await must([quorate, 'undelete', '--prefix', '/shop/', ...target]);
  expect(await hasShop(own)).toBe(true);

  await own.moveLeader('cp1');
  await own.wipe('cp3');
  await must([quorate, 'repair', ...target]);
  expect(await faultsOf(own, ['cp1', 'cp2', 'cp3'])).toEqual([]);
  expect(await hasShop(own)).toBe(true);
}

test('the package undeletes and repairs', () => expectRepairAndUndelete(join(BIN, 'quorate')));

test('the package installs nothing else, and has the licences of what it bundles', () => {
  const installed = at('project/node_modules');
  expect(readdirSync(installed).filter((name) => !name.startsWith('.'))).toEqual(['quorate']);
  expect(readFileSync(join(installed, 'quorate/LICENSE'), 'utf8')).toContain('Apache License');
  const notices = readFileSync(join(installed, 'quorate/dist/THIRD-PARTY-NOTICES.txt'), 'utf8');
  expect(notices).toMatch(/^commander [\d.]+, MIT\n\n[^=]*Copyright/m);
  expect(notices).toMatch(/^@aws-sdk\/client-s3 [^=]*Apache License/m);
});

describe('from a git URL, with no flag', () => {
  const quorate = at('git/bin/quorate');
  beforeAll(() =>
    must([...NPM_INSTALL, '--global', '--prefix', at('git'), `git+file://${at('source')}`]),
  );

  test('it installs, and checks', async () => {
    expect(await must([quorate, '--version'])).toBe(version);
    expect(await must([quorate, 'check', ...onLab()])).toMatch(/^OK/);
  });

  test('it undeletes and repairs', { tags: 'heavy' }, () => expectRepairAndUndelete(quorate));
});

test.for(['20', '22', '24', '26'])(
  "on Node %s the command works, and the library's example mends a wiped member",
  async (major, { skip }) => {
    const isThisOne = process.versions.node.startsWith(`${major}.`);
    const node = isThisOne ? process.execPath : await fromCondaForge('nodejs', major, 'node');
    skip(!node, 'micromamba is not installed');
    const options = { cwd: at('project'), path: [BIN, dirname(node)] };
    expect(await must(['node', '--version'], options)).toMatch(new RegExp(`^v${major}\\.`));

    await lab().moveLeader('cp1');
    await lab().wipe('cp3');
    const found = await run(['quorate', 'check', '--json', ...onLab()], options);
    expect(found).toMatchObject({ code: 2, stderr: '' });
    expect(JSON.parse(found.stdout).clusters[0].findings[0].code).toBe('member-data-lost');

    copyFileSync(at('project/node_modules/quorate/examples/repair.mjs'), at('project/repair.mjs'));
    const said = await must(['node', 'repair.mjs', lab().config], options);
    expect(said).toMatch(
      /^critical: cp3 has lost its data[^]*promote cp3[^]*done: the cluster is ok$/,
    );
    expect(await faultsOf(lab(), ['cp1', 'cp2', 'cp3'])).toEqual([]);

    const saved = await run(['quorate', 'backup', 'save', '--to', at(major), ...onLab()], options);
    expect(saved.code, saved.stderr).toBe(0);
  },
);

test('a TypeScript program compiles against the installed types', async () => {
  copyFileSync(join(ROOT, 'test/surface/library.ts'), at('project/program.ts'));
  const flags = ['--noEmit', '--strict', '--exactOptionalPropertyTypes', '--module', 'nodenext'];
  await must([join(ROOT, 'node_modules/.bin/tsc'), ...flags, 'program.ts'], { cwd: at('project') });
});

test('bash completes commands, values and files', async () => {
  const script = `source <(quorate completion bash)
    offer() { COMP_WORDS=(quorate "$@") COMP_CWORD=$#; _quorate; echo "\${COMPREPLY[*]}"; }
    offer member rej; offer check --format = pro; complete -p quorate`;
  expect((await must(['bash', '--norc', '-c', script])).split('\n')).toEqual([
    'rejoin',
    'prometheus',
    'complete -o default -F _quorate quorate',
  ]);
});

test('fish does', async () => {
  const script = `quorate completion fish | source
    for typed in 'member rej' 'check --format=pro' 'check --config proj'
      complete -C "quorate $typed" | cut -f1
    end`;
  const said = await must(['fish', '--no-config', '-c', script], { env: { HOME: scratch } });
  expect(said.split('\n')).toEqual(['rejoin', '--format=prometheus', 'project/']);
});

test('zsh does, at its prompt', async () => {
  // Each line is typed with a tab at its end, and then echoed instead of run.
  const script = `zmodload zsh/zpty
    zpty shell zsh -f
    zpty -w shell 'autoload -U compinit; compinit -u -D; source <(quorate completion zsh); bindkey -e'
    zpty -w shell 'echo READY""'; zpty -r shell line '*READY[^"]*'
    for typed in 'member rej' 'check --format=pro' 'check --config proj'; do
      zpty -w shell "quorate $typed"$'\\t\\x05 "]"\\x01echo "["'
      zpty -r shell line '*\\[quorate* \\]*'
      print -r -- \${\${line##*\\[quorate }% \\]*}
    done
    zpty -d shell`;
  const said = await must(['zsh', '-f', '-c', script], { env: { HOME: scratch, TERM: 'vt100' } });
  expect(said.split('\n')).toEqual([
    'member rejoin',
    'check --format=prometheus',
    'check --config project',
  ]);
});

test('the release workflow passes actionlint', async ({ skip }) => {
  const actionlint = await fromCondaForge('actionlint', '1.7.12');
  skip(!actionlint, 'micromamba is not installed');
  expect(await must([actionlint, '.github/workflows/release.yml'], { cwd: at('source') })).toBe('');
});

let building;
/** Gives the archive, which is also unpacked. */
const buildExecutable = () =>
  (building ??= (async () => {
    const archive = await must(['node', 'scripts/executable.js', at('release')], {
      cwd: at('source'),
    });
    mkdirSync(at('unpacked'));
    await must(['tar', '-xzf', archive, '-C', at('unpacked')]);
    return archive;
  })());

test('the executable undeletes and repairs', { tags: 'heavy' }, async () => {
  await buildExecutable();
  await expectRepairAndUndelete(at('unpacked/quorate'));
});

describe('the single executable', () => {
  const rig = useRig({ bare: ['debian'] });
  let archive;
  beforeAll(async () => {
    archive = await buildExecutable();
  });

  test('checks, hardens and backs up etcd on a node that has no Node', async () => {
    const onNode = (script, options) => rig.exec('cp1', script, options);
    await onNode('tar -xzf - -C /usr/local/bin quorate', { input: readFileSync(archive) });
    expect(await onNode('command -v node nodejs || quorate --version')).toBe(`${version}\n`);

    const [id] = (await rig.etcdctl('cp1', ['member', 'list'])).split(',');
    const check = async () => JSON.parse(await onNode('quorate check --json --timeout 10s || :'));
    const [cluster] = (await check()).clusters;
    expect(cluster.members).toMatchObject([{ id, host: 'cp1', healthy: true }]);

    await onNode('quorate harden --yes --timeout 10s; quorate backup save --to /root/backups');
    expect(await onNode('cat /etc/default/etcd')).toMatch(/CLUSTER_STATE="existing"/);
    expect(await onNode('etcdctl snapshot status /root/backups/*.db')).toMatch(/^[0-9a-f]+, /m);
  });

  test.for(['unpacked', 'global/bin'])(
    "kubectl finds the plugin in %s, which asks the current context's API server",
    async (folder) => {
      mkdirSync(at(folder, 'pki'));
      const pki = await createPki(at(folder, 'pki'));
      const empty = JSON.stringify({ metadata: { uid: 'uid' }, items: [] });
      const api = await startApiServer(pki, (_, response) => response.end(empty));
      writeFileSync(at('kubeconfig'), kubeconfig(pki, { server: api.url }));
      const options = { path: [at(folder)], env: { KUBECONFIG: at('kubeconfig') } };

      const said = await must([rig.kubectlProgram, 'quorate', 'check', ...labEndpoints()], options);
      expect(said).toMatch(/^OK/);
      expect(api.requests.join()).toContain('/api/v1/namespaces/kube-system/pods');
      const offered = await must([rig.kubectlProgram, '__complete', 'quorate', 'rec'], options);
      expect(offered).toMatch(/^recover\t.*\n:4$/);
    },
  );

  function labEndpoints() {
    const { hosts, tls } = lab();
    const flags = { endpoints: hosts[0].clientUrl, cacert: tls.ca, cert: tls.cert, key: tls.key };
    return [...Object.entries(flags).map(([name, value]) => `--${name}=${value}`), '--timeout=10s'];
  }
});
