import { createSecureContext } from 'node:tls';
import { connectHost } from '../../host/connect.ts';
import type { Access, Host } from '../../host/host.ts';
import { Pace } from '../../host/network/pace.ts';
import type { Manner } from '../scope.ts';

/** One login a machine, however many clusters and members it holds. */
export class Connections {
  readonly #manner: Manner;
  readonly #pace: Pace;
  readonly #hosts = new Map<string, Promise<Host>>();
  readonly #open = new Set<Host>();
  #sudoPassword: Promise<string> | undefined;
  #closed = false;

  constructor(manner: Manner) {
    this.#manner = manner;
    this.#pace = new Pace(Math.max(5000, manner.timeoutMs * 2));
  }

  /** A failed login is forgotten, so that the next call tries again. */
  get(access: Access, mayAsk = false): Promise<Host> {
    const key = JSON.stringify(access);
    const known = this.#hosts.get(key);
    if (known) return known;
    // Node's first TLS context reads all its root certificates, best done while a host is awaited.
    if (this.#hosts.size === 0) setTimeout(createSecureContext).unref();
    const { interactive, askSudoPassword: ask } = this.#manner;
    const connecting = connectHost(access, {
      pace: this.#pace,
      interactive: interactive && mayAsk,
      askSudoPassword: ask && ((): Promise<string> => (this.#sudoPassword ??= ask())),
    }).then(async (host) => {
      if (this.#closed) await host.close();
      else this.#open.add(host);
      return host;
    });
    this.#hosts.set(key, connecting);
    connecting.catch(() => this.#hosts.delete(key));
    return connecting;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#open].map((host) => host.close()));
  }
}
