import type { Duplex } from 'node:stream';
import { checkTarget, dialLocal, relay } from './network/dial.ts';
import { type Access, type Host, HostError } from './host.ts';
import { downloadLocal, localFiles } from './files/local.ts';
import { lock, lockHolder } from './shell/lock.ts';
import { Login, type Sudo } from './shell/login.ts';
import { allowanceMs, Pace } from './network/pace.ts';
import { ShellPool } from './shell/pool.ts';
import { runScript } from './shell/run.ts';
import { download, shellFiles } from './shell/files.ts';
import { Shell } from './shell/shell.ts';
import { SshTransport } from './ssh/ssh.ts';
import { prefixTransport, type Transport } from './shell/transport.ts';

interface ConnectOptions {
  /** How long a login may take, not counting the time that a person takes to answer. */
  readonly pace?: Pace;
  /** Called at most once, and only if sudo wants a password. */
  readonly askSudoPassword?: () => Promise<string>;
  /** Lets ssh ask on the terminal for a password, a passphrase or trust in a new host key. */
  readonly interactive?: boolean;
}

const LOGIN_TIMEOUT_MS = 15_000;

/** Logs in, or throws a HostError that says why not. */
export async function connectHost(access: Access, options: ConnectOptions = {}): Promise<Host> {
  const { pace = new Pace(LOGIN_TIMEOUT_MS), interactive = false } = options;
  if (access.kind === 'local') return localHost(pace);
  if (access.kind === 'exec' && !access.prefix[0]) {
    throw new HostError('login', 'the exec prefix names no program');
  }
  const transport =
    access.kind === 'ssh'
      ? new SshTransport(access, pace, interactive)
      : prefixTransport(access.prefix);
  const shells = new ShellSource(transport, pace);
  try {
    const privileged = await shells.openFirst(access.sudo !== false, options.askSudoPassword);
    return remoteHost(access, privileged, transport, shells);
  } catch (error) {
    pace.noteSilence(transport.label);
    await shells.close();
    throw error;
  }
}

function localHost(pace: Pace): Host {
  pace.noteAnswer(0);
  const shells = new ShellSource({ ...prefixTransport([], 'this machine'), isLocal: true }, pace);
  return {
    ...localFiles,
    ...throughShells(shells.pool),
    access: { kind: 'local' },
    privileged: process.getuid?.() === 0,
    roundTripMs: 0,
    ping: () => Promise.resolve(),
    openSpareShells: () => {},
    download: downloadLocal,
    async dial(address, port, signal) {
      checkTarget(address, port);
      return dialLocal(address, port, signal);
    },
    close: () => shells.close(),
  };
}

function remoteHost(
  access: Access,
  privileged: boolean,
  transport: Transport,
  shells: ShellSource,
): Host {
  const tunnels = new Set<Duplex>();
  return {
    ...shellFiles(shells.pool),
    ...throughShells(shells.pool),
    access,
    privileged,
    get roundTripMs() {
      return transport.roundTripMs ?? 0;
    },
    ping: () => shells.ping(),
    openSpareShells: () => shells.pool.openSpares(),
    download: (path) => download(shells.pool, path),
    async dial(address, port, signal) {
      checkTarget(address, port);
      const socket =
        (await transport.forward?.(address, port, signal)) ??
        (await relay(transport, address, port, signal));
      tunnels.add(socket);
      return socket.once('close', () => tunnels.delete(socket));
    },
    close() {
      for (const socket of tunnels) socket.destroy();
      return shells.close();
    },
  };
}

const throughShells = (
  pool: ShellPool,
): Pick<Host, 'label' | 'run' | 'ask' | 'lock' | 'lockHolder'> => ({
  label: pool.label,
  run: (script, args = [], options = {}) => runScript(pool, script, args, options),
  ask: (script, args = []) => pool.share((shell) => shell.call(script, args)),
  lock: (path, holder) => lock(pool, path, holder),
  lockHolder: (path) => lockHolder(pool, path),
});

/** Opens a host's shells, all with the privileges that the first one could get. */
class ShellSource {
  readonly pool: ShellPool;
  readonly #transport: Transport;
  readonly #pace: Pace;
  readonly #unfinished = new Set<Login>();
  #sudo: Sudo = { kind: 'none' };

  constructor(transport: Transport, pace: Pace) {
    this.#transport = transport;
    this.#pace = pace;
    this.pool = new ShellPool(transport.label, () => this.#open());
  }

  /** Says whether the shells are root's. */
  async openFirst(trySudo: boolean, askPassword?: () => Promise<string>): Promise<boolean> {
    let isRoot = false;
    const shell = await this.#open(async (login) => {
      const { found, needsTerminal } = await login.probe(trySudo);
      this.#pace.noteAnswer(this.#transport.roundTripMs ?? 0);
      isRoot = found === 'root';
      if (found === 'free') this.#sudo = { kind: 'free', needsTerminal };
      if (found !== 'password' || !askPassword) return;
      const password = await askPassword();
      if (/[\r\n\0]/.test(password)) {
        throw new HostError('login', `${login.label}: a sudo password must be one line`);
      }
      this.#sudo = { kind: 'password', needsTerminal, password };
    });
    this.pool.add(shell);
    return isRoot || this.#sudo.kind !== 'none';
  }

  /** Starts a shell as a tunnel would, and ends it once it has answered. */
  async ping(): Promise<void> {
    const login = await this.#start();
    this.#unfinished.add(login);
    try {
      await login.begin('exit');
    } finally {
      this.#unfinished.delete(login);
      void login.child.stopGroup();
    }
  }

  #start(): Promise<Login> {
    const [transport, pace] = [this.#transport, this.#pace];
    return Login.start(transport, () => {
      const { roundTripMs, label } = transport;
      if (roundTripMs === undefined) return pace.limitMs(label);
      return pace.usualMs + allowanceMs({ roundTripMs });
    });
  }

  async close(): Promise<void> {
    const logins = [...this.#unfinished].map((login) => login.child.stopGroup());
    await Promise.all([this.pool.close(), ...logins]);
    await this.#transport.close?.();
  }

  async #open(chooseSudo?: (login: Login) => Promise<void>): Promise<Shell> {
    const login = await this.#start();
    this.#unfinished.add(login);
    try {
      await chooseSudo?.(login);
      await login.elevate(this.#sudo);
      return new Shell(login);
    } catch (error) {
      await login.child.stopGroup();
      throw error;
    } finally {
      this.#unfinished.delete(login);
    }
  }
}
