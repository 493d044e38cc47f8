import type { Duplex } from 'node:stream';
import { type Exit, lastLine } from './child.ts';
import { HostError } from '../host.ts';
import { hideSecrets } from '../../core/text/secrets.ts';
import { shellQuote } from '../../core/text/shell-quote.ts';

/** A way to start `sh` on a machine. */
export interface Transport {
  readonly label: string;
  /** Its shell starts on this machine, and prints no banner that would have to be waited out. */
  readonly isLocal?: boolean;
  /** Each login sets it to the time that its shell took to answer. */
  roundTripMs?: number;
  /** Logs in if need be, and gives a command whose input and output are that shell's. */
  shellCommand(): Promise<readonly string[]>;
  /** Why that command ended before its shell spoke. */
  explain(exit: Exit): HostError;
  /** A TCP connection from the machine, or `undefined` if this transport may not make one. */
  forward?(address: string, port: number, signal: AbortSignal): Promise<Duplex | undefined>;
  close?(): Promise<void>;
}

export function prefixTransport(
  prefix: readonly string[],
  label = hideSecrets(`exec ${prefix.map(shellQuote).join(' ')}`),
): Transport {
  // Only `sh` follows, since some prefixes pass their arguments to a shell and others do not.
  const command = [...prefix, 'sh'];
  return {
    label,
    shellCommand: () => Promise.resolve(command),
    explain({ unusable, how, stderr }) {
      if (unusable) return new HostError('login', `${label}: cannot run ${command[0]}: ${how}`);
      if (how === 'exit code 0') {
        const hint = 'it must pass its input on, as `docker exec -i` does';
        return new HostError('login', `${label}: ended without running a command; ${hint}`);
      }
      return new HostError('unreachable', `${label}: ${lastLine(stderr) || how}`);
    },
  };
}
