import { execFile } from 'node:child_process';

interface ProgramOptions {
  readonly cwd?: string;
  readonly env?: NodeJS.ProcessEnv;
  readonly input?: string | undefined;
  readonly timeoutMs?: number;
}

/** Runs a program and returns what it printed. A failure throws with its standard error. */
export function run(
  program: string,
  args: readonly string[],
  { cwd, env, input, timeoutMs = 60_000 }: ProgramOptions = {},
): Promise<string> {
  return new Promise((resolve, reject) => {
    const options = { cwd, env, timeout: timeoutMs, maxBuffer: 1 << 28 };
    const child = execFile(program, args, options, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      const reason = stderr.trim() || (error.killed ? 'timed out' : `ended with ${error.code}`);
      reject(new Error(`${program}: ${reason}`));
    });
    // A program that exits without reading its input is judged by its exit code.
    child.stdin?.on('error', () => undefined).end(input);
  });
}
