// Mends a cluster and says what it does: node repair.mjs quorate.yaml
import { apply, diagnose, observe, plan } from 'quorate';

const target = { config: process.argv[2] ?? 'quorate.yaml', timeoutMs: 10_000 };
const signal = AbortSignal.timeout(10 * 60_000);

const report = diagnose(await observe(target, { signal }), { ignore: ['amnesia-possible'] });
for (const { severity, summary } of report.clusters.flatMap(({ findings }) => findings))
  console.log(`${severity}: ${summary}`);

const planned = await plan(target, { kind: 'repair' }, { signal });
if (planned.kind === 'plan') {
  const result = await apply(target, planned, {
    signal,
    onProgress(event) {
      if (event.kind === 'step') console.log(`- ${event.text}`);
    },
  });
  console.log(`${result.outcome}: ${result.reason ?? `the cluster is ${result.report.status}`}`);
  process.exitCode = result.outcome === 'done' ? 0 : 1;
} else {
  console.log(`${planned.kind}: ${planned.reason}`);
  process.exitCode = planned.kind === 'nothing' ? 0 : 1;
}
