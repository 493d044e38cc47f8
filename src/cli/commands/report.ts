import { resolve } from 'node:path';
import { observeAll, type CheckRequest } from '../../commands/check.ts';
import { writeOperatorFile } from '../../commands/stored.ts';
import { rejectUnknownCodes } from '../../core/model/codes.ts';
import { InputError } from '../../core/model/input-error.ts';
import { combine, diagnose } from '../../core/report/diagnose.ts';
import { overviewOf, worstFirst } from '../../core/report/overview.ts';
import { assess } from '../../core/state/assess.ts';
import { printable } from '../../core/text/printable.ts';
import { stampOf } from '../../page/parts.ts';
import { renderReport } from '../../page/report.ts';
import { statusLine } from '../render/report.ts';
import { paintFor, printJson } from '../render/text.ts';
import { whileLooking, withPrompts, type Flags } from '../terminal.ts';

interface ReportOptions extends CheckRequest, Flags {
  readonly out?: string;
  readonly ignore?: readonly string[];
}

/** Exits with 0 once the file is written, whatever it says. */
export async function reportCommand(options: ReportOptions): Promise<number> {
  const { out, from, ignore: ignored = [] } = options;
  rejectUnknownCodes(ignored);
  if (out === '') throw new InputError('--out is empty', 'Name a file.');
  if (out !== undefined && from !== undefined && resolve(out) === resolve(from))
    throw new InputError(`the report would overwrite ${from}`, 'Give --out another file.');

  const { clusters } = await whileLooking(observeAll(withPrompts(options), true));
  const subjects = clusters.map(({ observation, ignore, events }) => {
    const cluster = assess(observation);
    // The operator's own flags stay out of a file that others will read.
    const target = clusters.length > 1 ? ['--cluster', observation.name] : [];
    return { cluster, events, report: diagnose(cluster, [...ignore, ...ignored], target) };
  });
  const stamp = stampOf(clusters[0]?.observation.atMs ?? 0).replace(/[-:]|\.\d+/g, '');
  const file = out ?? `quorate-report-${stamp}.html`;
  await writeOperatorFile(file, renderReport(subjects));

  const reports = worstFirst(subjects).map(({ report }) => report);
  const paint = paintFor(process.stdout);
  if (options.json) printJson({ schemaVersion: 1, file, status: combine(reports).status });
  else {
    for (const report of reports) {
      const cluster = reports.length > 1 ? ` (${report.name})` : '';
      console.log(statusLine(report.status, overviewOf(report).headline + cluster, paint));
    }
    console.log(`Wrote ${printable(file)}`);
  }
  return 0;
}
