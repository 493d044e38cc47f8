import { posix } from 'node:path';
import { InstanceFacts } from '../../core/model/instance.ts';
import type { RunResult } from '../../host/host.ts';
import type { Instance } from '../instance.ts';
import {
  failureLineOf,
  runFromFolder,
  runFromImage,
  runFromPath,
  VERSION,
  versionIn,
  type Tool,
  type ToolCall,
} from '../machine/tools.ts';
import type { Located } from './locate.ts';

const ASK_MS = 60_000;

/**
 * Runs one of etcd's programs in an empty environment, by preference one that came with the member's
 * own etcd. Undefined where there is none.
 */
export async function runTool(
  { host, bin, file, etcd, toolFolders = [] }: Located,
  call: ToolCall,
): Promise<RunResult | undefined> {
  if (bin !== undefined) return runFromFolder(host, bin, call);
  const inImage = file?.image ? await runFromImage(host, file.image, call) : undefined;
  const program = file?.program ?? etcd?.process.argv[0] ?? '';
  const beside = posix.isAbsolute(program) ? [posix.dirname(program)] : [];
  return inImage ?? runFromPath(host, [...toolFolders, ...beside], call);
}

export async function askVersion(
  located: Located,
  seen?: InstanceFacts,
): ReturnType<Instance['etcdVersion']> {
  const { bin, file, manager } = located;
  // A look runs this very program for a stopped member, unless a tag or a manager tells the version.
  const wasRun =
    seen?.process.kind === 'none' && !file?.image && !manager && !(bin && file?.program);
  if (wasRun && seen.etcdVersion) return { version: seen.etcdVersion, failure: '' };
  const result = await runTool(located, { ...VERSION, timeoutMs: ASK_MS });
  return result && { version: versionIn(result), failure: failureLineOf(result) };
}

/** 3.4 has no etcdutl, and from 3.6 on etcdctl cannot restore. */
export async function findRestorer(
  located: Located,
): Promise<{ tool: Tool; bumps: boolean } | undefined> {
  for (const tool of ['etcdutl', 'etcdctl'] as const) {
    const args = ['snapshot', 'restore', '--help'];
    const result = await runTool(located, { tool, args, folders: [], timeoutMs: ASK_MS });
    const help = result?.exitCode === 0 ? `${result.stdout.toString()}${result.stderr}` : '';
    if (help.includes('--initial-cluster-token'))
      return { tool, bumps: help.includes('--bump-revision') };
  }
  return undefined;
}
