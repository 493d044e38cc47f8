import type { ShowWork } from '../../cluster/scope.ts';
import { StatefulSet } from '../../core/model/statefulset.ts';
import type { TargetWords } from '../../core/text/command.ts';
import { hideInUrl } from '../../core/text/secrets.ts';
import type { Target } from '../library/types.ts';

export const DEFAULT_TIMEOUT_MS = 2000;
export const DEFAULT_GRACE_MS = 15_000;

/** Where to look, and whom to ask for what is missing. */
export interface TargetOptions extends Omit<Target, 'timeoutMs'> {
  readonly timeout: number;
  /** Without it, a password that was not given is an error. */
  readonly askSecret?: ((question: string) => Promise<string>) | undefined;
  /** There is a terminal, so ssh and sudo may ask too. */
  readonly interactive?: boolean;
  readonly showWork?: ShowWork | undefined;
  /** Gives up the logins that are under way. */
  readonly signal?: AbortSignal | undefined;
}

/** The flags that lead to the same cluster again, for the commands that a report suggests. */
export function targetWords(target: Partial<TargetOptions>, cluster?: string): TargetWords {
  const flags = {
    '--config': target.config,
    '--inventory': target.inventory,
    '--ssh': target.ssh,
    '--ssh-config': target.sshConfig,
    '--exec': target.exec,
    '--kubeconfig': target.kubeconfig,
    '--context': target.context,
    '--statefulset': target.statefulset,
    // Without a StatefulSet, it is no part of the target.
    '-n': target.statefulset && target.namespace,
    '--endpoints': target.endpoints?.map(hideInUrl).join(','),
    '--cacert': target.cacert,
    '--cert': target.cert,
    '--key': target.key,
    '--user': target.user?.split(':', 1),
    '--cluster': target.cluster ?? cluster,
  };
  const words = Object.entries(flags).flatMap(([flag, values = []]) =>
    [values].flat().flatMap((value) => [flag, value]),
  );
  return target.insecureSkipTlsVerify ? [...words, '--insecure-skip-tls-verify'] : words;
}

/** JSON's commands have no target, but for a StatefulSet's: they come in chains, and a bare one would reach the control plane's etcd. */
export const targetInJson = (target: Partial<TargetOptions>): Partial<TargetOptions> =>
  target.statefulset === undefined ? {} : target;

/** The same, where only the observation tells what the target was. */
export function wordsForSet(set: StatefulSet | undefined): TargetWords | undefined {
  if (!set) return undefined;
  const { name: statefulset, namespace, kubeconfig, context } = set;
  return targetWords({ statefulset, namespace, kubeconfig, context });
}
