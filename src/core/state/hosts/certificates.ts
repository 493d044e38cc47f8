import type { Certificate, Settings } from '../../model/instance.ts';
import { Observation, Served, type ReachedHost } from '../../model/observation.ts';
import type { Evidence } from '../../model/report.ts';
import { advertisedClientUrls, advertisedPeerUrls, fileSettings } from '../../model/settings.ts';
import { hostsOf } from '../../model/url.ts';
import { duration, unique } from '../../text/words.ts';

const NOTICE_MS = 30 * 86_400_000;

/** It has expired, or soon will. */
export const needsRenewal = (
  { notAfterMs }: { readonly notAfterMs: number },
  nowMs: number,
): boolean => notAfterMs - nowMs < NOTICE_MS;

export const expiry = ({ notAfterMs }: { readonly notAfterMs: number }, nowMs: number): string =>
  notAfterMs < nowMs
    ? `expired ${duration(nowMs - notAfterMs)} ago`
    : `expires in ${duration(notAfterMs - nowMs)}`;

export const isAuthority = ({ use }: Certificate): boolean => use.endsWith('-ca');

export const isOfKubernetes = ({ use }: Certificate): boolean => use.startsWith('kubernetes');

export const isOfApiServer = ({ use }: Certificate): boolean => use.startsWith('api-');

/** The member's own, and its clients'. */
export const certificatesOn = ({ facts }: ReachedHost): Certificate[] => [
  ...facts.certificates,
  ...(facts.clientCertificates ?? []),
];

/** Why these of a host's certificates cannot work, each naming its file. By default, the member's own. */
export function certificateFaults(
  host: ReachedHost,
  nowMs: number,
  certificates: readonly Certificate[] = host.facts.certificates,
): Evidence[] {
  const settings = fileSettings(host.facts) ?? {};
  const faults = certificates.flatMap((certificate) => {
    const fault = faultOf(certificate, settings, nowMs);
    return fault ? [`${certificate.path} ${fault}`] : [];
  });
  return unique(faults).map((detail) => ({ source: 'host', detail }));
}

/** What a host's client port serves, where that is not the certificate in its file. */
export function servedInstead(
  host: ReachedHost,
  { clients, atMs }: Observation,
): { served: Served; file: Certificate; evidence: Evidence } | undefined {
  const served = clients.find((probe) => probe.host === host.name)?.served;
  const file = host.facts.certificates.find(({ use }) => use === 'server');
  if (!served || !file?.fingerprint || file.fingerprint === served.fingerprint) return undefined;
  if (host.facts.process.kind !== 'running') return undefined;
  const detail = `it serves a certificate that ${expiry(served, atMs)}, and not ${file.path}, which ${expiry(file, atMs)}`;
  return { served, file, evidence: { source: 'etcd', detail } };
}

export const covers = ({ names }: Certificate, host: string): boolean =>
  names.some((name) => [host, host.replace(/^[^.]+/, '*')].includes(name.toLowerCase()));

function faultOf(certificate: Certificate, settings: Settings, nowMs: number): string | undefined {
  const { fault, notAfterMs, notBeforeMs, use, names } = certificate;
  if (fault) return `cannot be used: ${fault}`;
  if (notAfterMs < nowMs) return expiry(certificate, nowMs);
  if (notBeforeMs > nowMs) return `is not valid for another ${duration(notBeforeMs - nowMs)}`;
  if (use !== 'server' && use !== 'peer') return undefined;
  const urls = use === 'peer' ? advertisedPeerUrls(settings) : advertisedClientUrls(settings);
  const hosts = hostsOf(urls.filter((url) => url.startsWith('https:')));
  if (hosts.length === 0 || hosts.some((host) => covers(certificate, host))) return undefined;
  return `is for ${names.join(', ') || 'no name'}, not for ${hosts.join(', ')}`;
}
