import { once } from 'node:events';
import { connect } from 'node:net';
import type { Duplex } from 'node:stream';

/** Rejects with an error that has the system's code, itself or in a cause, if the port is at fault. */
export type Dial = (address: string, port: number, signal: AbortSignal) => Promise<Duplex>;

export const dialDirectly: Dial = async (address, port, signal) => {
  const socket = connect({ host: address, port, noDelay: true });
  try {
    await once(socket, 'connect', { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
};
