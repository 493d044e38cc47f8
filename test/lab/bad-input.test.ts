import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { quorate, sharedLab } from '../support/lab.ts';

const lab = sharedLab({ size: 1 });

const flags = (changes = {}) => {
  const { tls, hosts } = lab();
  const all = {
    endpoints: hosts[0].clientUrl,
    cacert: tls.ca,
    cert: tls.cert,
    key: tls.key,
    timeout: '10s',
    ...changes,
  };
  return Object.entries(all).flatMap(([flag, value]) => (value ? [`--${flag}`, value] : []));
};

/** The lab's quorate.yaml with one thing wrong. */
function configWith(edit) {
  const path = join(lab().folder, 'edited.yaml');
  writeFileSync(path, edit(readFileSync(lab().config, 'utf8')));
  return ['--config', path, '--timeout', '10s'];
}

async function webServer() {
  const server = createServer((_request, response) => response.end('hello'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

const CASES = {
  'a missing quorate.yaml': [() => ['--config', 'nowhere.yaml'], /nowhere\.yaml/],
  'a misspelt key in it': [
    () => configWith((text) => text.replace('start:', 'strat:')),
    /strat.*start/s,
  ],
  'a wrong path to a config': [
    () => configWith((text) => text.replace('etcd.env', 'etdc.env')),
    /etdc\.env/,
  ],
  'a cluster that it lacks': [
    () => ['--config', lab().config, '--cluster', 'evnets'],
    /no cluster named "evnets".*main/s,
  ],
  'a missing CA file': [() => flags({ cacert: '/nowhere/ca.crt' }), /CA file \/nowhere\/ca\.crt/],
  'a key in place of a certificate': [() => flags({ cert: lab().tls.key }), /client certificate/],
  "another certificate's key": [
    async () => flags({ key: (await lab().issueClient('other')).key }),
    /other\.key/,
  ],
  'no client certificate': [() => flags({ cert: '', key: '' }), /--cert and --key/],
  'no CA': [() => flags({ cacert: '' }), /--cacert/],
  'the peer port': [() => flags({ endpoints: lab().hosts[0].peerUrl }), /client URL/],
  'a web server': [async () => flags({ endpoints: await webServer() }), /client URL/],
  'a closed port': [() => flags({ endpoints: 'https://127.0.0.1:1' }), /refused/],
  'an endpoint that is no URL': [() => flags({ endpoints: 'ftp://a b' }), /ftp:\/\/a b/],
  'a duration with no unit': [() => flags({ timeout: '10' }), /number and a unit/],
  'a user with no password': [() => flags({ user: 'root' }), /ETCDCTL_PASSWORD/],
  'an exec prefix that does not exist': [
    () => ['--exec', 'no-such-program {host}', '--ssh', 'cp1'],
    /no-such-program/,
  ],
};

test.for(Object.entries(CASES))('%s is exit 3, with its cause', async ([, [makeArgs, cause]]) => {
  const { code, stdout, stderr } = await quorate(['check', ...(await makeArgs())]);
  expect({ code, stdout }).toEqual({ code: 3, stdout: '' });
  expect(stderr.replace(/\s+/g, ' ')).toMatch(cause);
  expect(stderr).not.toMatch(/^\s+at |PRIVATE KEY|If this is a bug/m);
  expect(stderr.trim().split('\n').length, 'a cause and a next step').toBeGreaterThan(1);
});

test("etcdctl's variables are a target, and a changing command reports bad input as JSON", async () => {
  const { tls, hosts } = lab();
  const env = {
    ETCDCTL_ENDPOINTS: hosts[0].clientUrl.replace('https://', ''),
    ETCDCTL_CACERT: tls.ca,
    ETCDCTL_CERT: tls.cert,
    ETCDCTL_KEY: tls.key,
  };
  const [cluster] = (await quorate(['check', '--json', '--timeout', '10s'], { env })).json()
    .clusters;
  expect(cluster).toMatchObject({ status: 'ok', members: [{ name: 'cp1', healthy: true }] });
  expect(cluster.findings.map(({ code }) => code)).toEqual(['evidence-missing']);

  const result = await quorate(['member', 'remove', 'cp9', '--yes', '--json', '--timeout', '10s'], {
    env,
  });
  expect(result.code).toBe(3);
  expect(result.json()).toMatchObject({
    changed: false,
    error: { cause: expect.stringContaining('cp9') },
  });
  expect(await lab().members()).toHaveLength(1);
});
