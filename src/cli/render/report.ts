import { entriesOf, type Entry } from '../../core/report/entries.ts';
import type {
  ClusterReport,
  Finding,
  MemberReport,
  Remedy,
  Severity,
  Status,
} from '../../core/model/report.ts';
import {
  firstRemedy,
  isUrgent,
  nextEntry,
  overviewOf,
  worstFirst,
  type Overview,
} from '../../core/report/overview.ts';
import { bytes } from '../../core/text/words.ts';
import { headline, paragraphs } from './facts.ts';
import { command, sentence, table, wrap, type Cell, type Paint, type Style } from './text.ts';

const COLOURS: Readonly<Record<Status | Severity, Style>> = {
  ok: 'green',
  info: 'cyan',
  warning: 'yellow',
  critical: 'red',
  unknown: 'magenta',
};

export const statusLine = (status: Status, text: string, paint: Paint): string =>
  headline(status.toUpperCase(), COLOURS[status], text, paint);

/** The clusters, worst first, and apart from them the one thing to do next, which is printed last. */
export function renderClusters(
  reports: readonly ClusterReport[],
  paint: Paint,
  { hasNext = true } = {},
): { state: string; next: string } {
  const overviews = worstFirst(reports.map(overviewOf));
  const next = hasNext ? nextEntry(overviews) : undefined;
  const showsLater = hasNext && !isUrgent(overviews);
  const clusters = overviews.map(({ report, entries }) => {
    return paragraphs(
      renderVerdict(report, paint),
      report.members.length > 0 ? memberTable(report.members, paint) : '',
      ...entries.map((entry) => renderEntry(entry, { next, showsLater }, paint)),
    );
  });
  return { state: clusters.join('\n\n\n'), next: next ? renderNext(next, overviews, paint) : '' };
}

/** The first lines: the worst fault, and the quorum arithmetic. */
export function renderVerdict(report: ClusterReport, paint: Paint): string {
  const { headline: words, margin } = overviewOf(report);
  const indent = ' '.repeat(report.status.length + 2);
  const target =
    report.target === undefined ? '' : `\n${wrap(`looked at ${report.target}`, indent)}`;
  return `${statusLine(report.status, words, paint)}\n${wrap(`${report.name} ${margin}`, indent)}${target}`;
}

function memberTable(members: readonly MemberReport[], paint: Paint): string {
  const showsHosts = members.some(({ host, name }) => host !== null && host !== name);
  const rows = members.map((member): (Cell | string)[] => [
    member.name || '-',
    member.id,
    showsHosts ? (member.host ?? '-') : '',
    member.role === 'unknown' ? '-' : member.role,
    { text: member.state, style: member.healthy ? 'green' : 'red' },
    String(member.revision ?? ''),
    member.sizeBytes === undefined ? '' : bytes(member.sizeBytes),
    member.version ?? '',
  ]);
  return table(
    ['MEMBER', 'ID', 'HOST', 'ROLE', 'STATE', 'REVISION', 'SIZE', 'VERSION'],
    rows,
    paint,
  );
}

/** For findings that are of no cluster. */
export const renderFindings = (findings: readonly Finding[], paint: Paint): string[] =>
  entriesOf(findings).map((entry) => renderEntry(entry, { showsLater: true }, paint));

const MARGIN = ' '.repeat(10);
const INDENT = ' '.repeat(14);

function renderEntry(
  entry: Entry,
  { next, showsLater }: { readonly next?: Entry | undefined; readonly showsLater: boolean },
  paint: Paint,
): string {
  const { severity, code, summary, evidence, remedies } = entry;
  const first = next && firstRemedy(next);
  const line = (label: string, text: string): string =>
    wrap(text, INDENT, paint('dim', `  ${label}`.padEnd(INDENT.length)));
  const remedyLine = ({ summary: words, command: own }: Remedy): string => {
    if (own === undefined) return line('remedy', words);
    if (own === first?.command) return line('remedy', `${words} The command below does that too.`);
    return line(
      next ? 'later' : 'remedy',
      showsLater && !own.includes(' && ') ? `${words} \`${own}\`` : words,
    );
  };
  return [
    wrap(`${summary} [${code}]`, MARGIN, paint(COLOURS[severity], severity.padEnd(MARGIN.length))),
    ...evidence.map(({ source, detail }) => line(source, detail)),
    ...remedies.filter((remedy) => remedy !== first).map(remedyLine),
  ].join('\n');
}

function renderNext(entry: Entry, overviews: readonly Overview[], paint: Paint): string {
  const { summary, command: words } = firstRemedy(entry);
  const own = overviews.find(({ entries }) => entries.includes(entry));
  const cluster = overviews.length > 1 ? `${own?.report.name}: ` : '';
  // "It" is plain enough only right below its own entry.
  const isLast = overviews.at(-1)?.entries.at(-1) === entry;
  const lines = isLast ? [summary] : [cluster + sentence(entry.summary), summary];
  const label = entry.severity === 'info' && own?.report.status === 'ok' ? 'Optional' : 'Next';
  return [
    ...lines.map((line, at) =>
      wrap(line, MARGIN, at === 0 ? paint('bold', label.padEnd(MARGIN.length)) : MARGIN),
    ),
    ...(words ? [command(words, MARGIN, paint)] : []),
  ].join('\n');
}
