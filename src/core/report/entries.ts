// A report has a finding for each host. A person reads one entry for each fault.
import { RULES } from '../findings/all.ts';
import type { ClusterReport, Evidence, Finding, Remedy } from '../model/report.ts';
import { listed, unique } from '../text/words.ts';

/** The worst of some findings, in words that cover them all. */
export interface Entry extends Omit<Finding, 'remedy'> {
  /** More than one only where the hosts need different things. */
  readonly remedies: readonly [Remedy, ...Remedy[]];
}

type Members = ClusterReport['members'];
type Group<T> = [T, ...T[]];

interface Named {
  readonly finding: Finding;
  /** Of its member or host, if it is about one. */
  readonly name: string | undefined;
  /** Puts one mark for each of its names, so that what is said of two hosts can be compared. */
  readonly masked: (words: string) => string;
}

export function entriesOf(findings: readonly Finding[], members: Members = []): Entry[] {
  const named = findings.map((finding) => withName(finding, members));
  const groups = groupBy(named, ({ finding: { code, severity, summary }, name, masked }, at) => {
    const whole = RULES[code].partOf ?? code;
    if (findings.some((one) => one.code !== whole && RULES[one.code].partOf === whole))
      return whole;
    return name === undefined ? `${at}` : `${code} ${severity} ${masked(summary)}`;
  });
  return groups.map(merge);
}

function withName(finding: Finding, members: Members): Named {
  const member = members.find(({ id }) => id === finding.member);
  const names = [member?.name, finding.host, finding.member].flatMap((one) => one || []);
  const escaped = names
    .toSorted((a, b) => b.length - a.length)
    .map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  const pattern = new RegExp(`(?<!\\w)(?:${escaped.join('|')})(?!\\w)`, 'g');
  return {
    finding,
    name: names.find((name) => finding.summary.includes(name)) ?? names[0],
    masked: (words) => (names.length > 0 ? words.replace(pattern, '\0') : words),
  };
}

function groupBy<T>(items: readonly T[], keyOf: (item: T, at: number) => string): Group<T>[] {
  const groups = new Map<string, Group<T>>();
  for (const [at, item] of items.entries()) {
    const key = keyOf(item, at);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return [...groups.values()];
}

const namesOf = (group: readonly Named[]): string[] =>
  unique(group.flatMap(({ name }) => name ?? []));

function merge(group: Group<Named>): Entry {
  const { remedy, ...worst } = group[0].finding;
  if (group.length === 1) return { ...worst, remedies: [remedy] };
  // The other codes of the same fault add their evidence, and share this remedy.
  const alike = group.filter(({ finding }) => finding.code === worst.code);
  const others = namesOf(alike).slice(1);
  const [first = remedy, ...more] = remediesOf(alike);
  return {
    ...worst,
    summary: others.length > 0 ? `${worst.summary} (also ${listed(others)})` : worst.summary,
    evidence: evidenceOf(group),
    remedies: [first, ...more],
  };
}

function evidenceOf(group: readonly Named[]): Evidence[] {
  const lines = group.flatMap((one) => one.finding.evidence.map((line) => ({ ...one, ...line })));
  return groupBy(lines, ({ source, detail, masked }) => `${source} ${masked(detail)}`).map(
    (same) => {
      const [{ source, detail, masked }] = same;
      const names = namesOf(same);
      if (names.length === 0) return { source, detail };
      if (masked(detail) === detail) return { source, detail: `${listed(names)}: ${detail}` };
      const also = names.length > 1 ? ` (likewise ${listed(names.slice(1))})` : '';
      return { source, detail: detail + also };
    },
  );
}

function remediesOf(group: readonly Named[]): Remedy[] {
  const kinds = groupBy(group, ({ finding, masked }) => masked(finding.remedy.summary));
  const remedies = kinds.map((same) => {
    const [{ finding, masked }] = same;
    const { summary, command } = finding.remedy;
    const names = namesOf(same);
    const isShared = same.every(
      ({ finding: { remedy } }) => remedy.summary === summary && remedy.command === command,
    );
    const lead = kinds.length > 1 && masked(summary) === summary ? `${listed(names)}: ` : '';
    const rest =
      isShared || names.length < 2 ? '' : ` Then the same for ${listed(names.slice(1))}.`;
    return { summary: lead + summary + rest, command };
  });
  // One that names several of them is masked in another way for each.
  return [...new Map(remedies.map((remedy) => [remedy.summary, remedy])).values()];
}
