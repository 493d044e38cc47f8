import { answersOf, type Gap, type Observation } from '../../core/model/observation.ts';
import { StatefulSet } from '../../core/model/statefulset.ts';
import type { Instance } from '../../instance/instance.ts';
import type { Kube } from '../../kube/client.ts';
import type { ApiServers } from './kubernetes.ts';

export interface PodFinder {
  (kube: Kube): Promise<readonly Instance[]>;
  /** As of the last call. */
  statefulSet?(): StatefulSet | undefined;
  gaps?(hasAnswer: boolean): Gap[];
}

/** The pods that run one etcd, listed again at each look. */
export class PodList {
  readonly #makeFinder: () => Promise<PodFinder>;
  #making: Promise<PodFinder> | undefined;
  #find: PodFinder | undefined;
  #unlisted: Gap | undefined;

  constructor(makeFinder: () => Promise<PodFinder>) {
    this.#makeFinder = makeFinder;
  }

  get statefulSet(): Observation['statefulSet'] {
    return this.#find?.statefulSet?.();
  }

  /** Undefined while they cannot be listed, so that those of the last look stay. */
  async list(apiServers: ApiServers): Promise<Instance[] | undefined> {
    const [find, kube] = await Promise.all([
      (this.#making ??= this.#makeFinder()),
      apiServers.given(),
    ]);
    [this.#find, this.#unlisted] = [find, undefined];
    try {
      return kube && [...(await find(kube))];
    } catch (error) {
      if (!(error instanceof Error && error.name === 'KubeError')) throw error;
      this.#unlisted = {
        what: "etcd's pods could not be listed",
        why: error.message,
        source: 'kubernetes',
        advice: 'Fix that, or add --ssh [USER@]HOST.',
      };
      return undefined;
    }
  }

  gaps(observation: Observation): Gap[] {
    const own = this.#find?.gaps?.(answersOf(observation).length > 0) ?? [];
    return this.#unlisted ? [...own, this.#unlisted] : [...own];
  }
}
