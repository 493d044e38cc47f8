import { diagnose } from '../../report/diagnose.ts';
import { type FindingCode } from '../../model/codes.ts';
import { assess } from '../../state/assess.ts';
import { memberOf, Scene } from '../../testdata/scene.ts';

export type Edit = (scene: Scene) => unknown;

export interface Cases {
  /** Each raises the finding, and no other above info but those named after it. */
  readonly raised: Record<string, Edit | [Edit, ...FindingCode[]]>;
  readonly nearMisses: Record<string, Edit>;
}

export function reportOn(edit: Edit, size = 3, ignore: string[] = []) {
  const scene = new Scene(size);
  edit(scene);
  return diagnose(assess(scene.observe()), ignore);
}

export const DAY_MS = 86_400_000;
export const ALL = 'cp1 cp2 cp3';
export const listOf = (...numbers: number[]) => ({
  'initial-cluster': numbers.map((n) => `cp${n}=${memberOf(n).peerUrls[0]}`).join(),
});
export const lastWords =
  (line: string): Edit =>
  (s) =>
    s.stop('cp3').set('cp3', { facts: { lastWords: { source: 'etcd.log', line } } });
export const volume = (mounted: boolean) => ({
  facts: { volume: { path: '/var/lib/etcd', declaredBy: 'fstab', mounted } },
});
export const runningWith =
  (settings: Record<string, string>): Edit =>
  (s) =>
    s.set('cp1', {
      facts: {
        process: {
          kind: 'running',
          pid: 1,
          paused: false,
          settings: { ...s.on('cp1').settings, ...settings },
        },
      },
    });
export const clientUrls = (...numbers: number[]) => numbers.flatMap((n) => memberOf(n).clientUrls);
export const moved = (s: Scene) =>
  s.configure('cp3', {
    'listen-peer-urls': 'https://192.0.2.3:2390',
    'initial-advertise-peer-urls': 'https://192.0.2.3:2390',
  });
export const removed = (s: Scene) => s.remove('cp3', 'cp1 cp2').stop('cp3');
export const unstarted = (s: Scene) =>
  s.wipe('cp3').register('cp3', { name: '', clientUrls: [], learner: true });
export const unfinished = {
  open: [
    {
      id: '1',
      request: { kind: 'repair' as const },
      command: 'repair',
      step: 'start cp3',
      joins: false,
      hosts: [],
    },
  ],
};
export const watched =
  (known: object): Edit =>
  (s) =>
    (s.watched = { accept: ['quorate', 'watch', 'accept'], ...known });
export const startFacts =
  (more: object): Edit =>
  (s) =>
    s.set('cp3', {
      facts: { start: { bindsOwnAddressesOnly: false, listeners: [], paths: [], ...more } },
    });
export const denied = (path: string): Edit =>
  startFacts({
    paths: [{ kind: 'denied', path, user: 'etcd', needs: 'write', ownerId: 0, mode: 'drwx------' }],
  });

