import type { Duplex } from 'node:stream';
import type { SeatFacts, Settings } from '../core/model/seat.ts';
import {
  addressOf,
  isIpAddress,
  isLoopback,
  isWildcard,
  shareEndpoint,
  urlOf,
} from '../core/model/url.ts';
import { dialLocal } from '../host/dial.ts';
import { HostError } from '../host/host.ts';
import type { Host } from '../host/host.ts';
import type { Dial } from '../host/tcp.ts';
import { firstToSucceed } from './racing.ts';

const DIRECT_HEAD_START_MS = 250;

/** Whether the dial got as far as the port. If not, it was the tunnel that failed. */
export const triedThePort = (error: unknown): boolean =>
  error instanceof HostError && error.fault === 'unreachable' && error.cause !== undefined;

/** Straight from here, and through the tunnels if that fails or stalls. */
export function directOr(tunnels: () => readonly Dial[]): Dial {
  return async (address, port, signal) => {
    const ways = [dialLocal, ...tunnels()].map((dial) => () => dial(address, port, signal));
    try {
      return await firstToSucceed(ways, DIRECT_HEAD_START_MS, (loser: Duplex) => loser.destroy());
    } catch (error) {
      const errors: unknown[] = error instanceof AggregateError ? error.errors : [error];
      throw errors.findLast(triedThePort) ?? errors[0];
    }
  };
}

/** From the host itself, as its loopback demands; from here only if it has no way to tunnel. */
export function from(host: Host): Dial {
  return async (address, port, signal) => {
    try {
      return await host.dial(address, port, signal);
    } catch (error) {
      if (triedThePort(error) || signal.aborted) throw error;
      return dialLocal(address, port, signal).catch(() => Promise.reject(error));
    }
  };
}

interface Listener {
  /** Its host is the name that the certificate has to bear. */
  readonly url: string;
  /** Where the socket is. */
  readonly address: string;
}

/** A member's own socket, whoever else may answer at the URL that it advertises. */
export function listenerOf(
  listening: readonly string[],
  advertised: readonly string[],
  { addresses }: SeatFacts,
): Listener | undefined {
  const sockets = listening
    .flatMap((url) => addressOf(url) ?? [])
    .filter(({ scheme }) => scheme.startsWith('http'));
  const socket =
    sockets.find((one) => shareEndpoint([urlOf(one)], advertised)) ??
    sockets.find(({ host }) => !isLoopback(host)) ??
    sockets[0];
  if (!socket) return undefined;
  const name = advertised.map((url) => addressOf(url)?.host).find(Boolean);
  const own = name !== undefined && addresses.includes(name) ? name : '127.0.0.1';
  const address = isWildcard(socket.host) ? own : socket.host;
  const isNamed = name !== undefined && (!isIpAddress(name) || isWildcard(socket.host));
  return {
    url: urlOf({ ...socket, host: isNamed && !isWildcard(name) ? name : address }),
    address,
  };
}

export function dialListener(host: Host, { address }: Listener, always = false): Dial {
  const isTunnelOnly = always || isLoopback(address) || host.access.kind === 'local';
  const dial = isTunnelOnly ? from(host) : directOr(() => [host.dial.bind(host)]);
  return (_name, port, signal) => dial(address, port, signal);
}

export const metricsUrls = (settings: Settings): string[] =>
  `${settings['listen-metrics-urls'] ?? ''},${settings['listen-client-http-urls'] ?? ''}`.split(
    ',',
  );
