import { posix } from 'node:path';
import type { InstanceFacts } from '../../core/model/instance.ts';
import type { Host } from '../../host/host.ts';
import type { Declared } from '../../inventory/target.ts';
import { gatherFacts, stateDirOf, type Kept } from '../facts/facts.ts';
import type { KubeNode } from '../kubelet/node.ts';
import { findRunningEtcds } from '../machine/running-etcd.ts';
import { surveyHost, type Survey } from '../machine/survey.ts';
import { withCommands } from './commands.ts';
import { declaredInstallation } from './declared.ts';
import type { Installation, Installer, Machine } from './installer.ts';
import { kops } from './kops/kops.ts';
import { kubeadm } from './kubeadm.ts';
import { openshift } from './openshift.ts';
import { rancher } from './rancher.ts';
import { systemd } from './systemd/systemd.ts';
import { processInstallation, vacantInstallation } from './unclaimed.ts';

/** Installers that resemble another go before it. */
const INSTALLERS: readonly Installer[] = [kops, openshift, kubeadm, systemd, rancher];

/** An installation, with what the inventory adds to it. */
export interface Located extends Installation {
  readonly host: Host;
  readonly bin: string | undefined;
  readonly stateDir: string;
  readonly foundAtMs: number;
  facts(kept?: Kept): Promise<InstanceFacts>;
  /** All that run on its machine. */
  etcds: Machine['etcds'];
}

/** One for each cluster that has a place on the host, else a vacant one; or only the one that `last` was. */
export async function locateInstallations(
  host: Host,
  declared: Declared,
  last?: Located,
  onFound?: (located: Located) => void,
): Promise<Located[]> {
  const machine = machineOf(host, await surveyHost(host));
  const found = (await Promise.all(INSTALLERS.map((installer) => installer(machine)))).flat();
  const complete = async (installation: Installation): Promise<Located> => {
    const located = await locatedOf(machine, installation, declared, found);
    onFound?.(located);
    return located;
  };
  if (declared.config !== undefined) {
    const path = posix.resolve(machine.survey.cwd, declared.config);
    return [await complete(await declaredInstallation(machine, path, declared, found))];
  }
  const same = found.find(({ layout, key }) => layout === last?.layout && key === last.key);
  if (same && last) return [await complete({ ...same, cluster: last.cluster })];

  const all = await Promise.all(withoutRivals(found).map(complete));
  all.push(...(await Promise.all((await unclaimed(machine, all)).map(complete))));
  if (!last) return all.length > 0 ? all : [await complete(vacantInstallation('main', []))];
  const { cluster, key, layout, nearby = [] } = last;
  const successor =
    all.find((one) => one.etcd && one.key === key) ??
    all.find((one) => one.cluster === cluster && (!one.etcd || layout === 'none'));
  if (successor) return [successor];
  const { dataDir } = await last.facts();
  return [await complete(vacantInstallation(cluster, dataDir ? [dataDir] : nearby))];
}

/** A function apart, so that none holds on to the one before it: a daemon looks without end. */
async function locatedOf(
  machine: Machine,
  installation: Installation,
  declared: Declared,
  found: readonly Installation[],
): Promise<Located> {
  const main = installation.cluster === 'main' || declared.config !== undefined;
  const given = main ? declared : { bin: declared.bin, state: declared.state };
  // Under a manager, the API server is left to the installer too.
  const isNodes = main && installation.layout !== 'declared' && !installation.manager;
  const node = installation.node ?? (isNodes ? await machine.node() : undefined);
  const whole = { ...installation, node };
  const controlled = installation.etcd ? whole : withCommands(machine.host, whole, given);
  let facts: Promise<InstanceFacts> | undefined;
  return {
    ...controlled,
    host: machine.host,
    etcds: () => machine.etcds(),
    bin: declared.bin,
    stateDir: stateDirOf(machine.survey, given),
    foundAtMs: performance.now(),
    facts: (kept) => (facts ??= gatherFacts(machine, controlled, given, found, kept)),
  };
}

/** Gives each a cluster name of its own, and drops a package that is merely installed. */
function withoutRivals(found: readonly Installation[]): Installation[] {
  const wanted = (installation: Installation): boolean =>
    !installation.dormant ||
    !found.some((other) => !other.dormant && other.cluster === installation.cluster);
  return found.filter(wanted).map((installation, i, installations) => {
    const taken = installations.slice(0, i).some(({ cluster }) => cluster === installation.cluster);
    return taken ? { ...installation, cluster: installation.layout } : installation;
  });
}

async function unclaimed(machine: Machine, claimed: readonly Located[]): Promise<Installation[]> {
  const facts: InstanceFacts[] = await Promise.all(claimed.map((one) => one.facts()));
  const isClaimed = (pid: number): boolean =>
    facts.some(({ process }) => process.kind === 'running' && process.pid === pid);
  const doubt = facts.some(({ process }) => process.kind === 'unknown');
  const left = (await machine.etcds()).filter(
    ({ process, dataDir }) =>
      !isClaimed(process.pid) &&
      !(doubt && dataDir === undefined) &&
      // Beside an installer's own etcd, one in a pod is a workload.
      !(claimed.length > 0 && process.cgroups.includes('kubepods')),
  );
  return left.map((etcd) => processInstallation(etcd, claimed.length === 0 && left.length === 1));
}

function machineOf(host: Host, survey: Survey): Machine {
  const node = async (): Promise<KubeNode | undefined> => {
    if (!survey.kubeletInstalled && survey.existing.length === 0) return undefined;
    return (await import('../kubelet/node.ts')).findKubeNode(host, survey);
  };
  return { host, survey, etcds: once(() => findRunningEtcds(host, survey)), node: once(node) };
}

function once<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  return () => (made ??= make());
}
