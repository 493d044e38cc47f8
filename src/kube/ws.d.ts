/** The part of the `ws` package that port-forwarding uses. */
declare module 'ws' {
  import type { EventEmitter } from 'node:events';
  import type { Duplex } from 'node:stream';

  export class WebSocket extends EventEmitter {
    constructor(
      url: string,
      protocol: string,
      options: {
        createConnection: () => Duplex;
        headers: Readonly<Record<string, string | string[]>>;
        maxPayload: number;
        perMessageDeflate: boolean;
      },
    );
    send(data: Uint8Array, done: (error?: Error) => void): void;
    pause(): void;
    resume(): void;
    close(): void;
    terminate(): void;
  }
}
