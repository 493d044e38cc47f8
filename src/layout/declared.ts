import { posix } from 'node:path';
import { staticPodSite } from './kubeadm.ts';
import type { Scene, Site } from './layout.ts';
import { firstLogOf, journalOf } from './logs.ts';
import type { Log } from './logs.ts';
import { unitOf } from './processes.ts';
import type { Process } from './processes.ts';
import { readConfig } from './read-config.ts';
import type { Declared } from './seat.ts';
import { ifAllowed } from './shell.ts';
import { parkingFolder } from './static-pod.ts';
import { unitSite } from './systemd.ts';
import { unsupervised } from './unclaimed.ts';

/** The one site whose configuration an inventory names. `found` is what the layouts found. */
export async function declaredSite(
  scene: Scene,
  path: string,
  declared: Declared,
  found: readonly Site[],
): Promise<Site> {
  // An env file is only part of a unit's settings, so a layout that reads it knows better.
  const names = [path, posix.join(parkingFolder(posix.dirname(path)), posix.basename(path))];
  const known = found.find(({ config, file }) =>
    [config.kind === 'absent' ? '' : config.path, ...(file?.files ?? [])].some((read) =>
      names.includes(read),
    ),
  );
  if (known) return known;

  const { config, file } = await readConfig(scene, path);
  const ownWay = !declared.start || !declared.stop;
  const unit = posix.basename(path);
  const managed = unit.endsWith('.service')
    ? await unitSite(scene, unit, path)
    : ownWay && (file?.syntax === 'manifest' || config.kind === 'absent')
      ? await podSite(scene, path, config.kind !== 'absent')
      : undefined;
  if (managed?.control && managed.config.kind !== 'absent') return managed;
  return {
    layout: 'declared',
    cluster: 'main',
    key: path,
    config,
    file,
    supervisor: unsupervised('its start command'),
    nearby: [posix.dirname(path)],
    readLog: (process) => readLog(scene, path, file?.settings['name'], declared, process),
  };
}

async function podSite(scene: Scene, path: string, inPlace: boolean): Promise<Site | undefined> {
  const [folder, name] = [posix.dirname(path), posix.basename(path)];
  const parked = inPlace ? [] : await ifAllowed(scene.host.list(parkingFolder(folder)));
  if (!inPlace && !parked?.some((entry) => entry.name === name)) return undefined;
  const { readKubeNode } = await import('./kube-node.ts');
  return staticPodSite(scene, await readKubeNode(scene.host, scene.survey, folder), name);
}

async function readLog(
  { host }: Scene,
  path: string,
  member: string | undefined,
  { start }: Declared,
  process: Process | undefined,
): Promise<Log | undefined> {
  const { dir, name: stem } = posix.parse(path);
  const logs = ((await ifAllowed(host.list(dir))) ?? [])
    .map(({ name }) => name)
    .filter((name) => name.endsWith('.log'));
  // Members may share a folder, so one of several logs has to be named after this one.
  const own = [`${stem}.log`, `${member}.log`].filter((name) => logs.includes(name));
  const beside = own.length === 0 && logs.length === 1 ? logs : own;
  const paths = beside.map((name) => posix.join(dir, name));
  if (process) paths.unshift(`/proc/${process.pid}/fd/2`);
  const unit =
    (process && unitOf(process)) ?? /systemctl .*start .*?(\w[\w@.-]*)$/.exec(start ?? '')?.[1];
  return (await firstLogOf(host, paths)) ?? (unit ? journalOf(host, unit) : undefined);
}
