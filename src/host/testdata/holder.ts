import { createInterface } from 'node:readline';
import { connectHost } from '../connect.ts';

// Like the CLI, it carries on after Ctrl-C.
process.on('SIGINT', () => {});
const { access, options, lock } = JSON.parse(process.argv[2]);
const host = await connectHost(access, options);
console.log(JSON.stringify((await host.lock(lock, 'the holder')).kind));
for await (const script of createInterface(process.stdin)) {
  const result = await host.run(script);
  console.log(JSON.stringify({ ...result, stdout: String(result.stdout) }));
}
