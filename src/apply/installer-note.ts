import { unique } from '../core/model/words.ts';
import type { Plan } from '../core/plan/plan.ts';
import { findInstaller } from '../layout/installer.ts';
import type { Installer } from '../layout/installer.ts';
import type { Observer } from '../observe/observer.ts';

const KUBESPRAY =
  "Run no kubespray playbook until this is done: it rewrites etcd's settings from the inventory, and restarts it. Afterwards, see that the inventory lists the members' hosts and no others.";

/** No lock of quorate's keeps an installer out, so the operator has to. */
const WARNINGS: Readonly<Record<Installer, string>> = {
  kubeone:
    'Do not run `kubeone apply` until this is done, and pause any pipeline that would: it removes each member that does not answer at once, and deletes its Node.',
  kubespray: KUBESPRAY,
  'kubespray-host': KUBESPRAY,
};

export async function installerOf({ scope, posts }: Observer): Promise<Installer | undefined> {
  const seats = posts.flatMap(({ reached }) => reached ?? []);
  const found = await Promise.all(seats.map(({ seat, facts }) => findInstaller(seat.host, facts)));
  return found.find(Boolean) ?? scope.installer;
}

export async function withInstallerNote(plan: Plan, observer: Observer): Promise<Plan> {
  const installer = await installerOf(observer);
  return installer ? { ...plan, notes: unique([...plan.notes, WARNINGS[installer]]) } : plan;
}
