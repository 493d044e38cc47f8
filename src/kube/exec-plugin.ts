import { spawn } from 'node:child_process';
import { resolve } from 'node:path';
import { isatty } from 'node:tty';
import { InputError, messageOf } from '../core/model/input-error.ts';
import { hideSecrets, namesSecret, secretsIn } from '../core/text/secrets.ts';
import { beginQuestion } from '../host/questions.ts';
import { parseJson } from './json.ts';
import type { Kubeconfig } from './kubeconfig.ts';
import * as z from 'zod/mini';

/** Long enough for a login in a browser. */
const TIMEOUT_MS = 120_000;
const MAX_OUTPUT_BYTES = 2 ** 20;
const MAX_ERROR_CHARACTERS = 65_536;
const MAX_SHOWN_CHARACTERS = 1500;

const Text = z.nullish(z.string());
const ExecCredential = z.object({
  status: z.object({
    token: Text,
    clientCertificateData: Text,
    clientKeyData: Text,
    expirationTimestamp: Text,
  }),
});
type Status = z.infer<typeof ExecCredential>['status'];
type Plugin = NonNullable<Kubeconfig['user']['exec']>;

/** Runs a kubeconfig's exec credential plugin, by client.authentication.k8s.io's protocol. */
export async function runPlugin(
  config: Kubeconfig,
  plugin: Plugin,
  closed: AbortSignal,
): Promise<Status> {
  try {
    return await outputOf(config, plugin, closed);
  } catch (error) {
    const isMissing = error instanceof Error && 'code' in error && error.code === 'ENOENT';
    throw new InputError(
      `the credential plugin "${plugin.command}" of ${config.source} failed: ${messageOf(error)}`,
      (isMissing && plugin.installHint?.trim()) ||
        'Check that `kubectl get nodes` works with this kubeconfig.',
    );
  }
}

function outputOf(config: Kubeconfig, plugin: Plugin, closed: AbortSignal): Promise<Status> {
  closed.throwIfAborted();
  const interactive = plugin.interactiveMode !== 'Never' && isatty(0) && isatty(2);
  const { command } = plugin;
  const program = command.includes('/') ? resolve(config.folder, command) : command;
  const env = environmentOf(config, plugin, interactive);
  const child = spawn(program, plugin.args ?? [], {
    env,
    stdio: interactive ? ['inherit', 'pipe', 'inherit'] : ['ignore', 'pipe', 'pipe'],
  });
  const finished = new AbortController();
  if (interactive) finished.signal.addEventListener('abort', beginQuestion());
  return new Promise<Status>((succeed, reject) => {
    let stderr = '';
    const fail = (reason: string): void => {
      const said = shown(stderr, plugin, env);
      reject(new Error(said ? `${said} (${reason})` : reason));
    };
    const timer = setTimeout(fail, TIMEOUT_MS, 'it gave no answer in two minutes');
    finished.signal.addEventListener('abort', () => clearTimeout(timer));
    closed.addEventListener('abort', () => fail('it was cancelled'), { signal: finished.signal });

    let stdout = Buffer.alloc(0);
    child.stdout?.on('data', (chunk: Buffer) => {
      stdout = Buffer.concat([stdout, chunk]);
      if (stdout.length > MAX_OUTPUT_BYTES) fail('it printed more than 1 MiB');
    });
    child.stderr?.setEncoding('utf8').on('data', (text: string) => {
      stderr = (stderr + text).slice(0, MAX_ERROR_CHARACTERS);
    });
    child.on('error', reject);
    child.on('close', (code, signal) => {
      const status = parseJson(ExecCredential, stdout)?.status;
      if (code !== 0) fail(`it ended with ${code ?? signal}`);
      else if (status?.token || status?.clientCertificateData) succeed(status);
      else fail('it printed no ExecCredential with a token or a certificate');
    });
  }).finally(() => {
    finished.abort();
    child.kill('SIGKILL');
    // A process that the plugin started may still hold the pipes.
    child.stdout?.destroy();
    child.stderr?.destroy();
  });
}

/** What a plugin printed, on one line and without anything that may be a credential. */
function shown(stderr: string, plugin: Plugin, env: NodeJS.ProcessEnv): string {
  const args = (plugin.args ?? []).flatMap((arg, at, all) => {
    const [, name = all[at - 1] ?? '', value = arg] = /^(-[^=]+)=(.*)$/.exec(arg) ?? [];
    return name.startsWith('-') ? [[name, value] as const] : [];
  });
  const variables = Object.entries(env).flatMap(([name, value]) =>
    value && namesSecret(name) ? [[name, value] as const] : [],
  );
  const line = hideSecrets(stderr, secretsIn([...variables, ...args]))
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim();
  // The cause comes first in some plugins' output, and last in others'.
  const half = MAX_SHOWN_CHARACTERS / 2;
  return line.length > 2 * half ? `${line.slice(0, half)} … ${line.slice(-half)}` : line;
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
