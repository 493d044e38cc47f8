import type { Step } from '../plan/steps/all.ts';
import { type Text } from '../text/command.ts';
import { KUBEONE_UNDOES } from './kubeone.ts';
import { KUBESPRAY_UNDOES } from './kubespray.ts';

const UNDOES = { ...KUBESPRAY_UNDOES, ...KUBEONE_UNDOES };

/** What decides whether an edit by `harden` outlives the installer's next run. */
export type Provisioning =
  /** `hasState`: its ClusterConfiguration already gives etcd the state `existing`. */
  | { readonly kind: 'kubeadm'; readonly hasState: boolean }
  | { readonly kind: 'kubeadm-unread'; readonly reason: string }
  | { readonly kind: keyof typeof UNDOES | 'other' };

export function whatUndoesHardening(one: Provisioning): Text[] {
  if (one.kind === 'kubeadm-unread')
    return [
      `The next \`kubeadm upgrade\` may undo this: its ConfigMap could not be read (${one.reason}). Run this again when it can.`,
    ];
  return one.kind === 'kubeadm' || one.kind === 'other' ? [] : [UNDOES[one.kind]];
}

/** The steps that make the installer keep the edit. */
export const stepsToKeep = (one: Provisioning): Step[] =>
  one.kind === 'kubeadm' && !one.hasState ? [{ kind: 'kubeadm-state', state: 'existing' }] : [];

/** The steps that revert those, if they are among the ones `taken`. */
export const stepsToRevert = (one: Provisioning, taken: readonly Step[]): Step[] =>
  one.kind === 'kubeadm' && one.hasState && taken.some(({ kind }) => kind === 'kubeadm-state')
    ? [{ kind: 'kubeadm-state', state: null }]
    : [];
