import { randomInt } from 'node:crypto';
import { existsSync, readFileSync, readlinkSync, symlinkSync, unlinkSync } from 'node:fs';
import { createServer } from 'node:net';

export const PORTS_PER_LAB = 50;
const LOWEST = 12_000;
const BLOCKS = 400;

// Ports belong to the whole machine, so their claims cannot follow each user's TMPDIR.
export const claimOf = (first: number): string => `/tmp/quorate-lab-ports-${first}`;

/**
 * Claims a block of ports for the lab in `folder`, and returns the first. The claim is a link to
 * that folder: it is made atomically, and it holds while members are stopped.
 */
export async function claimPorts(folder: string, address: string): Promise<number> {
  const offset = randomInt(BLOCKS);
  const [low, high] = ephemeralRange();
  const blocks = Array.from(
    { length: BLOCKS },
    (_, index) => LOWEST + ((offset + index) % BLOCKS) * PORTS_PER_LAB,
  ).filter((first) => first + PORTS_PER_LAB <= low || first > high);
  // Two labs could race for an abandoned claim, so those are taken only when nothing else is left.
  for (const takeAbandoned of [false, true]) {
    for (const first of blocks) {
      if (!claim(first, folder, takeAbandoned)) continue;
      const ports = Array.from({ length: PORTS_PER_LAB }, (_, index) => first + index);
      const free = await Promise.all(ports.map((port) => isFree(address, port)));
      if (free.every(Boolean)) return first;
      releasePorts(first, folder);
    }
  }
  throw new Error(`no ${PORTS_PER_LAB} ports in a row are free on ${address}`);
}

export function releasePorts(first: number, folder: string): void {
  const link = claimOf(first);
  if (existsSync(link) && readlinkSync(link) === folder) unlinkSync(link);
}

function claim(first: number, folder: string, takeAbandoned: boolean): boolean {
  try {
    if (takeAbandoned && !existsSync(claimOf(first))) unlinkSync(claimOf(first));
    symlinkSync(folder, claimOf(first));
    return true;
  } catch {
    return false;
  }
}

function ephemeralRange(): [number, number] {
  const file = '/proc/sys/net/ipv4/ip_local_port_range';
  const range = existsSync(file) ? readFileSync(file, 'utf8').trim().split(/\s+/) : [];
  const [low = 32_768, high = 65_535] = range.map(Number);
  // A machine that hands out every port leaves no safe ones; the usual ones are as good as any.
  return low <= LOWEST ? [32_768, high] : [low, high];
}

const isFree = (address: string, port: number): Promise<boolean> =>
  new Promise((resolve) => {
    const server = createServer().once('error', () => resolve(false));
    server.listen(port, address, () => server.close(() => resolve(true)));
  });
