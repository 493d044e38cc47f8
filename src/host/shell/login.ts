import { shellQuote } from '../../core/text/shell-quote.ts';
import { HostError, timedOut } from '../host.ts';
import { happens, within } from '../time.ts';
import { Child, lastLine } from './child.ts';
import { FrameReader, Mark, type Frame } from './frames.ts';
import type { Transport } from './transport.ts';

const MAX_NOISE_BYTES = 1 << 20;
const PROMPTED = 1;

export type Sudo =
  | { readonly kind: 'none' }
  | { readonly kind: 'free'; readonly needsTerminal: boolean }
  | { readonly kind: 'password'; readonly needsTerminal: boolean; readonly password: string };

/** For sudo's `requiretty`. The command gets a controlling terminal, and its data stays on pipes. */
const withTerminal = (command: string): string =>
  `env SHELL=/bin/sh script -q -c ${shellQuote(`exec ${command} <&7 >&8 2>&8 7<&- 8>&-`)} /dev/null 7<&0 8>&1 </dev/null >/dev/null`;

/** A bare `sh` on the host, from its start until it is ready for work. */
export class Login {
  readonly label: string;
  readonly child: Child;
  readonly reader: FrameReader;
  /** For the login alone, since sudo's arguments show it to anyone who lists processes. */
  readonly mark = new Mark();
  readonly #transport: Transport;
  readonly #timeoutMs: () => number;
  #greeted: boolean;

  private constructor(transport: Transport, child: Child, timeoutMs: () => number) {
    this.label = transport.label;
    this.child = child;
    this.#transport = transport;
    this.#greeted = transport.isLocal === true;
    this.#timeoutMs = timeoutMs;
    this.reader = new FrameReader(child.output, async () => {
      const exit = (await happens(child.exited, 1000)) ? await child.exited : undefined;
      if (exit && !this.#greeted) return transport.explain(exit);
      const why = exit ? ` (${lastLine(exit.stderr) || exit.how})` : '';
      return new HostError('unreachable', `${this.label}: the connection was lost${why}`);
    });
  }

  static async start(
    transport: Transport,
    timeoutMs: () => number,
    twoWay = false,
  ): Promise<Login> {
    const child = new Child(await transport.shellCommand(), { twoWay });
    return new Login(transport, child, timeoutMs);
  }

  /**
   * Sends a command and waits until the shell has begun it, skipping banners. Shells read ahead, so
   * only then can anything be sent that is meant for the command instead.
   */
  async begin(command: string): Promise<void> {
    const sentMs = performance.now();
    this.child.input.write(`{ ${this.mark.print('0')}\n${command}\n}\n`);
    await this.frame();
    if (!this.#greeted) this.#transport.roundTripMs = performance.now() - sentMs;
    this.#greeted = true;
  }

  /** Whether the login is root, or else what `sudo -n` makes of it. */
  async probe(
    trySudo: boolean,
  ): Promise<{ found: 'root' | 'free' | 'password' | 'none'; needsTerminal: boolean }> {
    const sudo = `env LC_ALL=C sudo -n sh -c 'echo free'`;
    const attempt = trySudo ? `${sudo} </dev/null 2>&1` : 'false';
    let said = await this.#outputOf(`if [ "$(id -u)" = 0 ]; then echo root; else ${attempt}; fi`);
    if (said === 'root\n') return { found: 'root', needsTerminal: false };
    const needsTerminal = said.includes('you must have a tty');
    if (needsTerminal) {
      const again = `{ ${withTerminal(sudo)}; } </dev/null 2>&1`;
      said = await this.#outputOf(`if command -v script >/dev/null; then ${again}; fi`);
      if (said === '') {
        const cure = 'install script, or give this user "Defaults:USER !requiretty" in sudoers';
        const cause = 'sudo requires a terminal, and the host has no `script` to make one';
        throw new HostError('login', `${this.label}: ${cause}: ${cure}`);
      }
    }
    if (/^free$/m.test(said)) return { found: 'free', needsTerminal };
    const wantsPassword = /(password|authentication) is required/.test(said);
    return { found: wantsPassword ? 'password' : 'none', needsTerminal };
  }

  async #outputOf(command: string): Promise<string> {
    await this.begin(`${command}\n${this.mark.print('0')}`);
    return (await this.frame()).bytes.toString();
  }

  async elevate(sudo: Sudo): Promise<void> {
    if (sudo.kind === 'none') return this.#greeted ? undefined : this.begin(':');
    const prompt = `${this.mark.bytes.toString()}00${PROMPTED}\n`;
    const how = sudo.kind === 'free' ? '-n' : `-k -S -p ${shellQuote(prompt)}`;
    const shell = shellQuote(`${this.mark.print('0')}; exec sh`);
    const command = `sudo ${how} sh -c ${shell}`;
    await this.begin(`exec ${sudo.needsTerminal ? withTerminal(command) : `${command} 2>&1`}`);
    if ((await this.#sudoReply()) !== PROMPTED) return;
    // Sent only in answer to the prompt, so that no shell can take it for a command.
    if (sudo.kind === 'password') this.child.input.write(`${sudo.password}\n`);
    if ((await this.#sudoReply()) !== PROMPTED) return;
    throw new HostError('login', `${this.label}: sudo did not accept the password`);
  }

  async #sudoReply(): Promise<number> {
    try {
      return (await this.frame()).code;
    } catch (error) {
      const said = lastLine(this.reader.unfinished);
      if (this.child.running || said === '') throw error;
      throw new HostError('login', `${this.label}: sudo refused: ${said}`, { cause: error });
    }
  }

  frame(): Promise<Frame> {
    const reading = this.reader.frame(this.mark, MAX_NOISE_BYTES);
    return within(this.#timeoutMs, reading, timedOut(`${this.label}: no answer`, 'unreachable'));
  }
}
