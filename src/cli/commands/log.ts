import { isUtf8 } from 'node:buffer';
import { describeReach } from '../../cluster/deleted/past.ts';
import { keyText } from '../../cluster/deleted/subject.ts';
import { textOrBase64 } from '../../cluster/deleted/to-yaml.ts';
import { readLog, type Log, type LogEntry, type LogRequest } from '../../commands/log.ts';
import { withSession } from '../../commands/target/scopes.ts';
import { printable } from '../../core/text/printable.ts';
import { isoTime, timeOf } from '../render/facts.ts';
import { paintFor, printJson, wrap, type Paint } from '../render/text.ts';
import { withPrompts, type Flags } from '../terminal.ts';

export async function logCommand(request: LogRequest, flags: Flags): Promise<number> {
  const log = await withSession(withPrompts(flags), (session) => readLog(session, request));
  const { name, entries, reach } = log;
  if (flags.json)
    printJson({
      schemaVersion: 1,
      name,
      after: reach.from,
      revision: reach.to,
      limit: reach.limit ?? null,
      entries: entries.map(entryJson),
    });
  else console.log(renderLog(log, request, paintFor(process.stdout)));
  return 0;
}

const entryJson = ({
  revision,
  deleted,
  key,
  object,
  atMs,
  sizeBytes,
  value,
}: LogEntry): object => ({
  revision,
  type: deleted ? 'delete' : 'put',
  time: atMs === undefined ? null : isoTime(atMs),
  ...textOrBase64('key', key),
  object,
  sizeBytes: deleted ? undefined : sizeBytes,
  ...(value && textOrBase64('value', value)),
});

/** A line for each, with nothing cut off, so that it can be searched and pasted. */
function renderLog({ entries, reach }: Log, { deleted, values }: LogRequest, paint: Paint): string {
  const limit = describeReach(reach);
  const note = limit ? ['', wrap(limit, '')] : [];
  if (entries.length === 0)
    return [
      `No ${deleted ? 'deletion' : 'write or deletion'} was found, up to revision ${reach.to}.`,
      ...note,
    ].join('\n');
  const hasTimes = entries.some(({ atMs }) => atMs !== undefined);
  const width = Math.max(8, String(reach.to).length);
  const line = (revision: string, time: string, type: string, rest: string): string =>
    [
      revision.padStart(width),
      ...(hasTimes ? [time.padEnd(20)] : []),
      type.padEnd(6),
      printable(rest),
    ].join('  ');
  const lines = entries.map((entry) => {
    const { revision, atMs, key, object, value } = entry;
    const shown = value
      ? ` = ${isUtf8(value) ? JSON.stringify(value.toString()) : `base64:${value.toString('base64')}`}`
      : '';
    return line(
      String(revision),
      atMs === undefined ? '-' : timeOf(atMs),
      entry.deleted ? 'delete' : 'put',
      (object ?? keyText(key)) + shown,
    );
  });
  return [
    paint('dim', line('REVISION', 'TIME (APPROX.)', 'CHANGE', values ? 'WHAT = VALUE' : 'WHAT')),
    ...lines,
    ...note,
  ].join('\n');
}
