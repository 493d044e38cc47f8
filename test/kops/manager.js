// A stand-in for etcd-manager, with only the habits that quorate depends on. It runs etcd as its
// state file says, for ever. With no state it joins, but only if the cluster is short of a member.
// It never removes one, and makes no backup. Unlike the real one it has no leader: each adds itself.
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';

writeFileSync('/proc/self/comm', 'etcd-manager');
const [home, ...words] = process.argv.slice(2);
const flags = Object.fromEntries(words.map((word) => /^--(.*?)=(.*)/.exec(word).slice(1)));
const cloud = JSON.parse(readFileSync(`${home}/cloud.json`, 'utf8'));
const peers = cloud.volumes.filter(({ tag }) => tag === flags['volume-name-tag']);
const me = peers.find(({ machine }) => machine === hostname());
const bin = `/opt/etcd-v${cloud.etcdVersion}`;
const volume = `/rootfs/mnt/master-${me.id}`;
const urlOf = (flag, { name }) => flags[flag].replace('__name__', name + flags['dns-suffix']);
const listening = (url) => url.replace(/\/\/.*:/, '//0.0.0.0:');

const guard = `host entries managed by etcd-manager[${flags['cluster-name']}]`;
const entries = peers.map(({ name, address }) => `${address}\t${name}${flags['dns-suffix']}\n`);
writeFileSync('/etc/hosts', `# Begin ${guard} - do not edit\n${entries.join('')}# End ${guard}\n`);
while (!existsSync(volume)) await sleep(200);
console.log(`I0101 00:00:00.000000 1 main.go:1] Setting data dir to ${volume}`);
writeFileSync(`/etc/kubernetes/pki/etcd-manager/etcd-manager-server-${me.name}.crt`, '');

function field(number, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const size = body.length < 128 ? [body.length] : [128 + (body.length % 128), body.length >> 7];
  return Buffer.concat([Buffer.from([number * 8 + 2, ...size]), body]);
}

function writeState() {
  const nodes = peers.map((peer) =>
    field(7, field(1, peer.name), field(2, urlOf('peer-urls', peer))),
  );
  const cluster = field(2, field(5, me.token), ...nodes);
  writeFileSync(`${volume}/state`, Buffer.concat([cluster, field(3, cloud.etcdVersion)]));
}

function hasJoined() {
  const others = peers.filter((peer) => peer !== me);
  const port = new URL(flags['client-urls']).port;
  const own = `${home}/pki/${me.name}/clients`;
  const etcdctl = (...args) =>
    execFileSync(`${bin}/etcdctl`, [
      `--endpoints=${others.map(({ name }) => `${name}${flags['dns-suffix']}:${port}`).join()}`,
      `--cacert=${own}/ca.crt`,
      `--cert=${own}/server.crt`,
      `--key=${own}/server.key`,
      ...args,
    ]).toString();
  try {
    if (etcdctl('member', 'list').trim().split('\n').length >= peers.length) return false;
    etcdctl('member', 'add', me.name, `--peer-urls=${urlOf('peer-urls', me)}`);
    return true;
  } catch {
    return false;
  }
}

function runEtcd(state) {
  const pki = `${volume}/pki/${me.token}`;
  cpSync(`${home}/pki/${me.name}`, pki, { recursive: true });
  const isQuarantined = readFileSync(`${volume}/state`).toString('hex').endsWith('2001');
  const client = urlOf(isQuarantined ? 'quarantine-client-urls' : 'client-urls', me);
  const env = {
    ETCD_NAME: me.name,
    ETCD_DATA_DIR: `${volume}/data/${me.token}`,
    ETCD_LOGGER: 'zap',
    ETCD_LISTEN_PEER_URLS: listening(urlOf('peer-urls', me)),
    ETCD_LISTEN_CLIENT_URLS: listening(client),
    ETCD_ADVERTISE_CLIENT_URLS: client,
    ETCD_INITIAL_ADVERTISE_PEER_URLS: urlOf('peer-urls', me),
    ETCD_INITIAL_CLUSTER: peers.map((peer) => `${peer.name}=${urlOf('peer-urls', peer)}`).join(),
    ETCD_INITIAL_CLUSTER_STATE: state,
    ETCD_INITIAL_CLUSTER_TOKEN: me.token,
    ETCD_PEER_CLIENT_CERT_AUTH: 'true',
    ETCD_PEER_TRUSTED_CA_FILE: `${pki}/peers/ca.crt`,
    ETCD_PEER_CERT_FILE: `${pki}/peers/me.crt`,
    ETCD_PEER_KEY_FILE: `${pki}/peers/me.key`,
    ETCD_CLIENT_CERT_AUTH: 'true',
    ETCD_TRUSTED_CA_FILE: `${pki}/clients/ca.crt`,
    ETCD_CERT_FILE: `${pki}/clients/server.crt`,
    ETCD_KEY_FILE: `${pki}/clients/server.key`,
  };
  spawnSync(`${bin}/etcd`, { env, stdio: 'inherit' });
}

const isFounding = !existsSync(`${home}/cluster-created`);
if (isFounding) writeState();
for (let turn = 0; ; turn++, await sleep(1000)) {
  if (!existsSync(`${volume}/state`) && hasJoined()) writeState();
  if (existsSync(`${volume}/state`)) runEtcd(isFounding && turn === 0 ? 'new' : 'existing');
}
