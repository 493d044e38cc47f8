import { listed, unique } from '../../core/text/words.ts';
import type { Clock } from '../../host/time.ts';
import type { Locator, Resources, Said } from '../../kube/resources.ts';
import { definitionOf, isNamespace } from '../../kube/stored/keys.ts';
import { decodeObject, type KubeObject, type OwnerReference } from '../../kube/stored/object.ts';
import {
  giveUpTaken,
  isDefaultAccount,
  isTerminating,
  renew,
  settingsLacking,
  turnOf,
} from '../../kube/stored/renew.ts';
import type { DeletedObject } from './sort-objects.ts';
import { objectName } from './subject.ts';
import { inBatches } from './timeline.ts';

/** On an object from its creation until it has its owners again, so that a resumed run knows it. */
const UNOWNED = 'quorate/owners-pending';
/** A new definition takes a moment to be served, and a controller may write between our read and patch. */
const [TRIES, PAUSE_MS] = [20, 500];

interface Created {
  /** By `objectName`. */
  readonly created: Set<string>;
  readonly remarks: Set<string>;
  readonly failures: string[];
}

/** The object to send, and a copy that may be changed. */
export const renewed = ({ plain, object, volume }: DeletedObject): KubeObject =>
  renew(decodeObject(plain) ?? object, { keepsVolume: volume !== 'gone' });

/** `onTaken` hears of each thing that a Service has to do without. */
export async function createOne(
  api: Resources,
  resource: string,
  object: KubeObject,
  dryRun: boolean,
  onTaken: (what: string) => void,
): Promise<Said> {
  const said = await api.create(resource, object, { dryRun });
  if (said.kind === 'ok' || said.status !== 422) return said;
  // A Service that is there already holds its own address, and that is checked before its name.
  const there = await api.get({ apiVersion: object.apiVersion, resource, ...object.metadata });
  if (there.kind === 'ok') return { ...said, status: 409 };
  const taken = giveUpTaken(object, said.fields);
  if (taken === undefined) return said;
  onTaken(taken);
  return createOne(api, resource, object, dryRun, onTaken);
}

/** Creates those that are not there, and ties them to their volumes and owners. It may be done twice. */
export class ObjectCreator {
  readonly #api: Resources;
  readonly #clock: Clock;
  readonly #result: Created;

  constructor(api: Resources, clock: Clock, result: Created) {
    [this.#api, this.#clock, this.#result] = [api, clock, result];
  }

  async createAll(
    objects: readonly DeletedObject[],
    report: (doing: string) => void,
  ): Promise<void> {
    const there: DeletedObject[] = [];
    for (const turn of unique(objects.map(({ object }) => turnOf(object)))) {
      await inBatches(
        objects.filter(({ object }) => turnOf(object) === turn),
        async (one) => {
          if (!(await this.#create(one, objects))) return;
          if (one.volume === 'kept') await this.#bind(one);
          report(`${there.push(one)} of ${objects.length} are back`);
        },
      );
    }
    // Last, or an owner's controller would find them missing, and make new ones in their place.
    await inBatches(
      there.filter(({ object }) => object.metadata.ownerReferences?.length),
      (one) => this.#adopt(one),
    );
  }

  async #create(one: DeletedObject, all: readonly DeletedObject[]): Promise<boolean> {
    const { created, remarks, failures } = this.#result;
    const [name, object] = [nameOf(one), renewed(one)];
    if (one.object.metadata.ownerReferences?.length)
      object.metadata.annotations = {
        ...object.metadata.annotations,
        [UNOWNED]: String(one.modRevision),
      };
    const taken = new Set<string>();
    const said = await this.#patiently(
      () => createOne(this.#api, one.address.resource, object, false, (what) => taken.add(what)),
      (status) => status === 429 || (status === 404 && definitionOf(one.address) !== undefined),
    );
    if (said.kind === 'ok') {
      created.add(name);
      if (taken.size > 0)
        remarks.add(`${name} has a new ${listed([...taken])}: the old one was not free`);
    } else if (said.status !== 409) failures.push(`${name} (${said.why})`);
    else if (
      isDefaultAccount(object) &&
      all.some(({ address }) => isNamespace(address) && address.name === one.address.namespace)
    )
      await this.#fillIn(one);
    else if (!created.has(name)) remarks.add(`${name} was there already, and is left as it is`);
    return said.kind === 'ok' || said.status === 409;
  }

  async #fillIn(one: DeletedObject): Promise<void> {
    const at = locatorOf(one);
    const said = await this.#patiently(async () => {
      const fresh = await this.#api.get(at);
      return fresh.kind === 'ok'
        ? this.#api.patch(at, settingsLacking(fresh.object, one.object))
        : fresh;
    });
    if (said.kind !== 'ok')
      this.#result.failures.push(`the settings of ${nameOf(one)} (${said.why})`);
  }

  /** The claim comes first: a volume that is set free with no claim to take it may be deleted. */
  async #bind(one: DeletedObject): Promise<void> {
    const name = one.object.spec?.volumeName;
    const at = { apiVersion: 'v1', resource: 'persistentvolumes', name };
    const said = await this.#patiently(async () => {
      const [claim, volume] = await Promise.all([this.#api.get(locatorOf(one)), this.#api.get(at)]);
      if (claim.kind !== 'ok' || claim.object.spec?.volumeName !== name) return claim;
      if (volume.kind !== 'ok' || volume.object.spec?.claimRef?.uid !== one.object.metadata.uid)
        return volume;
      const { resourceVersion } = volume.object.metadata;
      const claimRef = { uid: claim.object.metadata.uid, resourceVersion: null };
      return this.#api.patch(at, { metadata: { resourceVersion }, spec: { claimRef } });
    });
    if (said.kind !== 'ok')
      this.#result.failures.push(`the binding of ${nameOf(one)} to ${name} (${said.why})`);
  }

  async #adopt(one: DeletedObject): Promise<void> {
    const at = locatorOf(one);
    const said = await this.#patiently(async () => {
      const now = await this.#api.get(at);
      if (now.kind !== 'ok' || now.object.metadata.annotations?.[UNOWNED] === undefined) return now;
      // A controller may have adopted it meanwhile.
      const { resourceVersion, ownerReferences: has = [] } = now.object.metadata;
      const lacks = (one.object.metadata.ownerReferences ?? []).filter(
        (old) =>
          !has.some(
            ({ kind, name, controller }) =>
              (kind === old.kind && name === old.name) || (controller && old.controller),
          ),
      );
      const owners = await Promise.all(lacks.map((old) => this.#ownerNow(old, one)));
      const ownerReferences = [...has, ...owners.flat()];
      return this.#api.patch(at, {
        metadata: { resourceVersion, ownerReferences, annotations: { [UNOWNED]: null } },
      });
    });
    if (said.kind !== 'ok')
      this.#result.failures.push(`the owners of ${nameOf(one)} (${said.why})`);
  }

  async #ownerNow(old: OwnerReference, one: DeletedObject): Promise<OwnerReference[]> {
    const { apiVersion = 'v1', kind = '', name } = old;
    const type = await this.#api.ofKind(apiVersion, kind);
    const namespace = type?.namespaced ? one.address.namespace : undefined;
    const said =
      type && (await this.#api.get({ apiVersion, resource: type.name, namespace, name }));
    if (said?.kind === 'ok' && !isTerminating(said.object))
      return [{ ...old, uid: said.object.metadata.uid }];
    this.#result.remarks.add(
      `${nameOf(one)} is no longer owned by ${kind} ${name}, which is not there`,
    );
    return [];
  }

  async #patiently(
    ask: () => Promise<Said>,
    passes = (status: number): boolean => status === 409 || status === 429,
  ): Promise<Said> {
    for (let tries = 1; ; tries++) {
      const said = await ask();
      if (said.kind === 'ok' || !passes(said.status) || tries === TRIES) return said;
      await this.#clock.sleep(PAUSE_MS);
    }
  }
}

const nameOf = ({ key }: DeletedObject): string => objectName(key) ?? key.toString();

const locatorOf = ({ address, object }: DeletedObject): Locator => ({
  ...address,
  apiVersion: object.apiVersion,
});
