import { mkdir } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { InputError, messageOf } from '../core/model/input-error.ts';
import type { Estate } from '../observe/estate.ts';
import type { Scope } from '../observe/scope.ts';
import { Ledger } from './ledger.ts';
import { Lookout } from './lookout.ts';
import type { Settings } from './settings.ts';
import type { View } from './view.ts';
import { newEstate } from './visit.ts';
import { Watcher } from './watcher.ts';

/** One scope's connections. No two scopes share any, so that a hung one delays no other. */
interface Berth {
  scope: Scope;
  readonly estate: Estate;
}

const withoutCredentials = (scope: Scope): Scope => ({
  ...scope,
  tls: undefined,
  login: undefined,
});

/** All the clusters under watch. Its methods are to be called one at a time. */
export class Daemon {
  readonly #settings: Settings;
  readonly #only: string | undefined;
  readonly #watchers = new Map<string, Watcher>();
  readonly #leaving = new Set<Promise<void>>();
  #berths: Berth[] = [];

  /** `only` picks one cluster by name. */
  constructor(settings: Settings, only: string | undefined) {
    this.#settings = settings;
    this.#only = only;
  }

  get views(): View[] {
    return this.#berths
      .flatMap(({ estate }) => estate.observers)
      .flatMap(({ name }) => this.#watchers.get(name)?.view ?? []);
  }

  /** Takes up the targets as they are now. If that throws, nothing has changed. */
  async load(): Promise<void> {
    const settings = this.#settings;
    const scopes = await this.#read();
    await mkdir(settings.stateDir, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
      throw new InputError(
        `cannot make the state folder: ${messageOf(error)}`,
        'Give --state a folder that this user may write to.',
      );
    });
    const berths = scopes.map((scope) => {
      const same = this.#berths.find((berth) =>
        isDeepStrictEqual(withoutCredentials(berth.scope), withoutCredentials(scope)),
      );
      return same ?? { scope, estate: newEstate(settings) };
    });
    const added = berths.filter((berth) => !this.#berths.includes(berth));
    const opening = added.map(async ({ scope, estate }) => {
      await estate.open([scope], this.#only);
      const ledgers = estate.observers.map(async (observer) => {
        const ledger =
          this.#watchers.get(observer.name)?.ledger ??
          (await Ledger.open(settings.stateDir, observer.name, settings.originOf(scope)));
        await ledger.save();
        return { observer, ledger };
      });
      return Promise.all(ledgers);
    });
    const opened = await Promise.all(opening).catch(async (error: unknown) => {
      await Promise.all(added.map(({ estate }) => estate.close()));
      throw error;
    });

    const dropped = this.#berths.filter((berth) => !berths.includes(berth));
    this.#berths = berths;
    for (const { observer, ledger } of opened.flat()) {
      const { name } = observer;
      const lookout = new Lookout(observer, settings);
      const known = this.#watchers.get(name);
      if (known) known.lookThrough(lookout);
      else this.#watchers.set(name, new Watcher(name, lookout, ledger, settings));
    }
    this.#rotate(scopes);
    await this.#release(dropped);
  }

  /** Takes up certificates and passwords that have changed on disk, and nothing else. */
  async refreshCredentials(): Promise<void> {
    if (this.#berths.some(({ scope }) => scope.tls ?? scope.login))
      this.#rotate(await this.#read());
  }

  async stop(): Promise<void> {
    await this.#release(this.#berths.splice(0));
    await Promise.all(this.#leaving);
  }

  async #read(): Promise<Scope[]> {
    const only = this.#only;
    const all = await this.#settings.readScopes();
    const wanted = all.filter(({ name }) => only === undefined || (name ?? only) === only);
    // With none wanted, opening them all gives the error that names those there are.
    if (wanted.length === 0) await newEstate(this.#settings).open(all, only);
    if (!this.#settings.heal || wanted.some(({ hosts, reach }) => hosts.length > 0 || reach))
      return wanted;
    throw new InputError(
      '--heal needs the hosts: with endpoints alone, a lost disk looks like a reboot',
      'Add --ssh HOST or a quorate.yaml with hosts, or leave out --heal.',
    );
  }

  #rotate(scopes: readonly Scope[]): void {
    for (const berth of this.#berths) {
      const { tls, login } = scopes.find(({ name }) => name === berth.scope.name) ?? berth.scope;
      const scope = { ...berth.scope, tls, login };
      if (isDeepStrictEqual(scope, berth.scope)) continue;
      berth.scope = scope;
      for (const { name } of berth.estate.observers) {
        const watcher = this.#watchers.get(name);
        watcher?.lookout.rotateTo(scope);
        const message = 'The client certificate, CA or password has changed, and is now in use';
        watcher?.tell({ level: 'info', event: 'credentials', message });
      }
    }
  }

  /** A repair may take its time to reach a safe point, and holds up no reload. */
  async #release(dropped: readonly Berth[]): Promise<void> {
    const wanted = this.#berths.flatMap(({ estate }) => estate.observers.map(({ name }) => name));
    for (const [name, watcher] of this.#watchers) {
      if (wanted.includes(name)) continue;
      this.#watchers.delete(name);
      const leaving: Promise<void> = watcher.stop().finally(() => this.#leaving.delete(leaving));
      this.#leaving.add(leaving);
    }
    await Promise.all(dropped.map(({ estate }) => estate.close()));
  }
}
