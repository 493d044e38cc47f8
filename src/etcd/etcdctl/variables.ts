// etcdctl takes each global flag from an ETCDCTL_ variable too, and exits if it is given both.
import { addressOf, isLoopback } from '../../core/model/url.ts';
import { listed } from '../../core/text/words.ts';
import { EtcdError } from '../client/outcome.ts';

const PREFIX = 'ETCDCTL_';
const CERTIFICATES = ['CACERT', 'CERT', 'KEY'];
/** Where they cannot be unset, a call is made with the pod's values. */
const BEARABLE = ['DIAL_TIMEOUT', 'COMMAND_TIMEOUT', 'WATCH_KEY', 'WATCH_RANGE_END'];
const UNBEARABLE = ['DISCOVERY_SRV', 'WRITE_OUT', 'HEX'];

/** A command's own flags have none. */
const variableOf = (word: string): string =>
  /^--(endpoints|cacert|cert|key|(?:dial|command)-timeout|write-out)=/
    .exec(word)?.[1]
    ?.replaceAll('-', '_')
    .toUpperCase() ?? '';

/** The variables that etcdctl finds in one container, and how to make a call in spite of them. */
export class Variables {
  /** Undefined is a value that is not known. */
  readonly #values = new Map<string, string | undefined>();
  /** Those at which etcdctl has exited. Some releases do so in `move-leader` with no flag given. */
  readonly #refused = new Set<string>();
  #hasEnv = true;

  constructor(environment: Readonly<Record<string, string>> = {}) {
    for (const [name, value] of Object.entries(environment))
      if (name.startsWith(PREFIX)) this.#values.set(name.slice(PREFIX.length), value);
  }

  /**
   * The command line for these words of etcdctl's. `isOwn` says that the URL is that of the
   * container's own member. The pod's certificates go before those in the flags.
   */
  command(url: string, isOwn: boolean, words: readonly string[]): string[] {
    const inTheWay = [...this.#values.keys()].filter((name) => this.#isInTheWay(name, url, isOwn));
    const unset = this.#hasEnv ? inTheWay : [];
    const fatal = this.#hasEnv ? [] : inTheWay.filter((name) => !this.#isBearable(name));
    if (fatal.length > 0)
      throw new EtcdError(
        'no-path',
        `the pod sets ${listed(fatal.map((name) => PREFIX + name))}, which no flag of etcdctl overrides, and its image has no env to unset it; give --cacert, --cert and --key`,
      );
    const flags = [`--endpoints=${url}`, ...words].flatMap((word, at, all) => {
      const name = all.slice(0, at).includes('--') ? '' : variableOf(word);
      if (name === '' || !this.#values.has(name)) return [word];
      if (!unset.includes(name)) return [];
      const own = CERTIFICATES.includes(name) && this.#values.get(name);
      return [own ? `--${name.toLowerCase()}=${own}` : word];
    });
    const env = unset.flatMap((name) => ['-u', PREFIX + name]);
    return [...(env.length > 0 ? ['env', ...env] : []), 'etcdctl', ...flags];
  }

  /** From a command that failed. It says whether that came before any call, for a cause now known. */
  learn(command: readonly string[], said: string): boolean {
    if (command[0] === 'env' && /executable file .*not found/.test(said)) {
      this.#hasEnv = false;
      return true;
    }
    // The image's own variables, for one, are not in the pod's text.
    const [, name] = /conflicting environment variable.*?ETCDCTL_(\w+)/.exec(said) ?? [];
    if (name === undefined) return false;
    if (!this.#values.has(name)) this.#values.set(name, undefined);
    this.#refused.add(name);
    return true;
  }

  #isInTheWay(name: string, url: string, isOwn: boolean): boolean {
    const value = this.#values.get(name);
    if (CERTIFICATES.includes(name)) return value === '' || this.#refused.has(name);
    if (name === 'ENDPOINTS')
      return !leadsTo(value, url, isOwn) || (this.#hasEnv && this.#refused.has(name));
    if (name === 'API') return value !== '3' && value !== '';
    // It would ask for the password.
    if (name === 'USER') return /^[^:]+$/.test(value ?? '') && !this.#values.has('PASSWORD');
    return BEARABLE.includes(name) || UNBEARABLE.includes(name);
  }

  #isBearable(name: string): boolean {
    return (
      BEARABLE.includes(name) || (CERTIFICATES.includes(name) && this.#values.get(name) !== '')
    );
  }
}

function leadsTo(endpoints: string | undefined, url: string, isOwn: boolean): boolean {
  if (!endpoints || `${endpoints}${url}`.includes(',')) return false;
  const given = addressOf(endpoints.includes('://') ? endpoints : `https://${endpoints}`);
  const wanted = addressOf(url);
  if (!given || given.port !== wanted?.port) return false;
  if (isLoopback(given.host)) return isOwn;
  return `${given.host}.`.startsWith(`${wanted.host}.`) || wanted.host.startsWith(`${given.host}.`);
}
