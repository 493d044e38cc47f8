import * as z from 'zod/mini';
import { LogEnd } from '../model/past.ts';
import { Id } from '../model/member.ts';
import { reachedHosts } from '../model/observation.ts';
import { requestInWords } from '../model/released-request.ts';
import { Request } from '../model/request.ts';
import { advertisedPeerUrls, liveSettings } from '../model/settings.ts';
import { hostsOf } from '../model/url.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { resolveName } from '../state/manager.ts';
import { render, STATUS, text, type Command, type Text } from '../text/command.ts';
import { Basis, describeChange, type Change } from './basis.ts';
import { basisInWords } from './released-basis.ts';
import { Step } from './steps/all.ts';

const Tally = z.object({ voters: z.number(), up: z.number() });

const words = z.readonly(z.array(z.string()));
const StoredCommand: z.ZodMiniType<Command, Command> = z.union([
  z.object({ kind: z.literal('change'), request: Request, flags: words }),
  z.object({ kind: z.enum(['quorate', 'other']), words }),
  z.object({ kind: z.literal('steps'), commands: z.array(z.lazy(() => StoredCommand)) }),
]);
const Prose: z.ZodMiniType<Text, Text> = z.union([
  z.string(),
  z.array(z.union([z.string(), StoredCommand])),
]);

export const Plan = z.object({
  version: z.literal(2),
  /** What made it, and what resumes it. */
  request: Request,
  cluster: z.string(),
  clusterId: Id,
  /** So that another run can find them, and tell this cluster from others on the same hosts. */
  hosts: z.array(
    z.object({
      name: z.string(),
      /** What earlier runs called it. */
      formerly: z.optional(z.array(z.string())),
      address: z.optional(z.string()),
      dataDir: z.optional(z.string()),
      /** Its manager's cluster. There, the data folder changes with a rejoin. */
      managed: z.optional(z.string()),
    }),
  ),
  basis: Basis,
  steps: z.array(z.object({ step: Step, before: Tally, after: Tally })),
  /** What the operator should know before saying yes. */
  notes: z.array(Prose),
  /** What is left for the operator to do after the last step, in order. */
  sequel: z.optional(z.array(z.object({ text: Prose, command: z.optional(z.string()) }))),
  /** Only on a plan that may discard acknowledged writes. */
  recovery: z.optional(
    z.object({
      /** The hosts whose copies are kept; none in a restore. */
      keeps: z.array(z.string()),
      /** The rivals of a side that stays up. They are never started again. */
      discards: z.array(z.object({ host: z.string(), memberId: Id })),
      /** The cluster that a rebuild makes. */
      successor: z.optional(Id),
      /** What a host that returns is held against. */
      keptTo: z.optional(LogEnd),
    }),
  ),
});
export type Plan = z.infer<typeof Plan>;

/** Programs read `notes` and `sequel` as strings. Where one names a command, `prose` has both as data. */
const WrittenPlan = z.extend(Plan, {
  notes: z.array(z.string()),
  sequel: z.optional(z.array(z.object({ text: z.string(), command: z.optional(z.string()) }))),
  prose: z.optional(z.pick(Plan, { notes: true, sequel: true })),
});

const proseInWords = ({
  notes,
  sequel,
}: Pick<Plan, 'notes' | 'sequel'>): Pick<z.infer<typeof WrittenPlan>, 'notes' | 'sequel'> => ({
  notes: notes.map((note) => render(note)),
  ...(sequel && { sequel: sequel.map((one) => ({ ...one, text: render(one.text) })) }),
});

const ReleasedPlan = z.extend(z.omit(Plan, { version: true, request: true, basis: true }), {
  version: z.literal(1),
  command: z.string(),
  basis: z.array(z.string()),
});

/** A plan in a file or a journal. Version 1 is migrated as it is read. */
export const StoredPlan = z.codec(
  z.discriminatedUnion('version', [WrittenPlan, ReleasedPlan]),
  z.custom<Plan>(),
  {
    decode(stored, { issues }) {
      if (stored.version === 2) {
        const { prose, ...plan } = stored;
        return { ...plan, ...prose };
      }
      const { command, ...rest } = stored;
      const [request, basis] = [requestInWords(command), basisInWords(stored.basis)];
      if (request && basis) return { ...rest, version: 2 as const, request, basis };
      issues.push({ code: 'custom', input: stored, path: [request ? 'basis' : 'command'] });
      return z.NEVER;
    },
    encode({ sequel, ...plan }) {
      const prose = { notes: plan.notes, ...(sequel && { sequel }) };
      const isPlain = [...plan.notes, ...(sequel ?? []).map(({ text }) => text)].every(
        (one) => typeof one === 'string',
      );
      return { ...plan, ...proseInWords(prose), ...(!isPlain && { prose }) };
    },
  },
);

export interface Refusal {
  readonly kind: 'refused';
  /** One line. */
  readonly reason: string;
  /** Lines that go under it. */
  readonly details?: readonly string[] | undefined;
  readonly next: Text;
  /** To paste, where `next` tells of one. */
  readonly command?: Command | undefined;
}

export type Planned =
  | { readonly kind: 'plan'; readonly plan: Plan }
  | { readonly kind: 'nothing'; readonly reason: Text }
  | Refusal;

export const refusal = (reason: string, next: Text, details?: readonly string[]): Refusal => ({
  kind: 'refused',
  reason,
  details,
  next,
});

export const refusalAfter = (change: Change, next: Text): Refusal =>
  refusal('the cluster has changed since the plan was made', next, describeChange(change));

/** A refusal as a part of other prose. */
export const inWords = ({ reason, next }: Refusal): Text => text`${reason}. ${next}`;

export const FREE_SPACE = text`Free some space; ${STATUS} lists what was set aside.`;

export interface PlanOptions {
  readonly request: Request;
  readonly graceMs: number;
  readonly allowDowntime: boolean;
  /** The operator's last `harden` asked for the full list, with --no-strict. */
  readonly fullList?: boolean;
  /** `place` is where the operator wants it, in place of a healthy host. */
  readonly snapshot: false | { readonly place?: string | undefined };
}

export const isUndo = ({ request }: Plan): boolean => request.kind === 'undo-harden';

export function hostsOfPlan({ observation }: ClusterState): Plan['hosts'] {
  return reachedHosts(observation).map(({ name, address, facts }) => {
    const settings = liveSettings(facts);
    const [peerAddress] = settings ? hostsOf(advertisedPeerUrls(settings)) : [];
    const at = peerAddress === undefined ? address : resolveName(observation, peerAddress);
    return { name, address: at, dataDir: facts.dataDir, managed: facts.manager?.cluster };
  });
}
