import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from './run.ts';

const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';

/**
 * Unpacks a suite's etcd packages in `scratch` and returns the programs' folder. apt works on
 * a private state with the machine's own mirror, so this needs no root and installs nothing.
 */
export async function unpackDebian(suite: string, scratch: string): Promise<string> {
  const source = `deb [signed-by=${KEYRING} target=Packages] ${await mirror()} ${suite} main\n`;
  await writeFile(join(scratch, 'sources.list'), source);
  await mkdir(join(scratch, 'lists/partial'), { recursive: true });
  await mkdir(join(scratch, 'cache/archives/partial'), { recursive: true });
  // The machine's hooks would act on its own lists and cache.
  const hooks = ['Pre-Invoke', 'Post-Invoke', 'Post-Invoke-Success'];
  const config = join(scratch, 'apt.conf');
  await writeFile(config, hooks.map((hook) => `#clear APT::Update::${hook};\n`).join(''));
  const own = [
    `Dir::Etc::sourcelist=${join(scratch, 'sources.list')}`,
    'Dir::Etc::sourceparts=-',
    `Dir::State::lists=${join(scratch, 'lists')}`,
    `Dir::Cache=${join(scratch, 'cache')}`,
  ].flatMap((option) => ['-o', option]);
  const apt = (...args: string[]): Promise<string> =>
    run('apt-get', ['-qq', '-c', config, ...own, ...args], { cwd: scratch, timeoutMs: 300_000 });

  await apt('update');
  await apt('download', 'etcd-server', 'etcd-client');
  for (const file of await readdir(scratch)) {
    if (file.endsWith('.deb')) await run('dpkg-deb', ['-x', file, 'root'], { cwd: scratch });
  }
  return join(scratch, 'root/usr/bin');
}

async function mirror(): Promise<string> {
  // Without release info, apt answers from its sources even if it has never been updated.
  const query = ['indextargets', '--no-release-info', '--format', '$(REPO_URI)'];
  const found = (await run('apt-get', query)).split('\n').find((uri) => /\/debian\/?$/.test(uri));
  if (!found) throw new Error('apt has no Debian mirror');
  return found;
}
