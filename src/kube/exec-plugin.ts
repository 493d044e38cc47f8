import { spawn } from 'node:child_process';
import { resolve } from 'node:path';
import { isatty } from 'node:tty';
import * as z from 'zod/mini';
import { InputError, messageOf } from '../core/model/input-error.ts';
import { parseJson } from './json.ts';
import type { Kubeconfig } from './kubeconfig.ts';

/** Long enough for a login in a browser. */
const TIMEOUT_MS = 120_000;
const MAX_OUTPUT_BYTES = 2 ** 20;

const Text = z.nullish(z.string());
const ExecCredential = z.object({
  status: z.object({
    token: Text,
    clientCertificateData: Text,
    clientKeyData: Text,
    expirationTimestamp: Text,
  }),
});
type Plugin = NonNullable<Kubeconfig['user']['exec']>;

/** Runs a kubeconfig's exec credential plugin, by client.authentication.k8s.io's protocol. */
export async function runPlugin(
  config: Kubeconfig,
  plugin: Plugin,
  closed: AbortSignal,
): Promise<z.infer<typeof ExecCredential>['status']> {
  try {
    const status = parseJson(ExecCredential, await outputOf(config, plugin, closed))?.status;
    if (status?.token || status?.clientCertificateData) return status;
    throw new Error('it printed no ExecCredential with a token or a certificate');
  } catch (error) {
    throw new InputError(
      `the credential plugin "${plugin.command}" of ${config.source} failed: ${messageOf(error)}`,
      plugin.installHint?.trim() || 'Check that `kubectl get nodes` works with this kubeconfig.',
    );
  }
}

function outputOf(config: Kubeconfig, plugin: Plugin, closed: AbortSignal): Promise<Buffer> {
  closed.throwIfAborted();
  const interactive = plugin.interactiveMode !== 'Never' && isatty(0) && isatty(2);
  const { command } = plugin;
  const program = command.includes('/') ? resolve(config.folder, command) : command;
  const child = spawn(program, plugin.args ?? [], {
    env: environmentOf(config, plugin, interactive),
    stdio: interactive ? ['inherit', 'pipe', 'inherit'] : ['ignore', 'pipe', 'pipe'],
  });
  const finished = new AbortController();
  return new Promise<Buffer>((succeed, reject) => {
    const fail = (reason: string): void => reject(new Error(reason));
    const timer = setTimeout(fail, TIMEOUT_MS, 'it gave no answer in two minutes');
    finished.signal.addEventListener('abort', () => clearTimeout(timer));
    closed.addEventListener('abort', () => fail('it was cancelled'), { signal: finished.signal });

    let stdout = Buffer.alloc(0);
    let stderr = '';
    child.stdout?.on('data', (chunk: Buffer) => {
      stdout = Buffer.concat([stdout, chunk]);
      if (stdout.length > MAX_OUTPUT_BYTES) fail('it printed more than 1 MiB');
    });
    child.stderr?.on('data', (chunk: Buffer) => (stderr = (stderr + chunk.toString()).slice(-500)));
    child.on('error', reject);
    child.on('close', (code, signal) => {
      if (code === 0) succeed(stdout);
      else fail(stderr.trim().split('\n').at(-1) || `it ended with ${code ?? signal}`);
    });
  }).finally(() => {
    finished.abort();
    child.kill('SIGKILL');
    // A process that the plugin started may still hold the pipes.
    child.stdout?.destroy();
    child.stderr?.destroy();
  });
}

function environmentOf(
  config: Kubeconfig,
  plugin: Plugin,
  interactive: boolean,
): NodeJS.ProcessEnv {
  const { cluster } = config;
  const clusterInfo = {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'],
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
    'certificate-authority-data': config.ca?.toString('base64'),
    config: cluster.extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')
      ?.extension,
  };
  return {
    ...process.env,
    ...Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({
      apiVersion: plugin.apiVersion,
      kind: 'ExecCredential',
      spec: { interactive, cluster: plugin.provideClusterInfo ? clusterInfo : undefined },
    }),
  };
}
