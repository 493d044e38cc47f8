import { hostname, networkInterfaces } from 'node:os';
import { study } from '../../apply/change.ts';
import { InputError } from '../../core/model/input-error.ts';
import { reachedHosts } from '../../core/model/observation.ts';
import type { ReachedHost } from '../../core/model/observation.ts';
import { shellQuote } from '../../core/model/shell-quote.ts';
import { checkPeerUrl, splitUrls } from '../../core/model/url.ts';
import { listed } from '../../core/model/words.ts';
import { planAdd } from '../../core/plan/goals/add.ts';
import { planRejoin } from '../../core/plan/goals/rejoin.ts';
import { planRemove } from '../../core/plan/goals/remove.ts';
import { planReplace } from '../../core/plan/goals/replace.ts';
import { planSetUrl } from '../../core/plan/goals/set-url.ts';
import type { Planned, PlanOptions } from '../../core/plan/plan.ts';
import type { Situation } from '../../core/situation/situation.ts';
import type { Estate } from '../../observe/estate.ts';
import type { Observer } from '../../observe/observer.ts';
import { makeChanges, onlyCluster, planOptions } from '../change.ts';
import type { ChangeOptions } from '../options.ts';
import { withEstate } from '../targets.ts';

type Planner = (now: Situation, options: PlanOptions) => Planned;

function change(
  observer: Observer,
  words: readonly string[],
  planner: Planner,
  options: ChangeOptions,
  now?: Situation,
): Promise<number> {
  const command = ['member', ...words].map(shellQuote).join(' ');
  const plan = (situation: Situation): Planned => planner(situation, planOptions(command, options));
  return makeChanges([{ observer, now, goal: { command, plan } }], options);
}

export const remove = (member: string, options: ChangeOptions): Promise<number> =>
  withEstate(options, (estate) =>
    change(
      onlyCluster(estate),
      ['remove', member],
      (now, how) => planRemove(now, member, how),
      options,
    ),
  );

export const rejoin = (member: string, options: ChangeOptions): Promise<number> =>
  withEstate(options, (estate) =>
    change(
      onlyCluster(estate),
      ['rejoin', member],
      (now, how) => planRejoin(now, member, how),
      options,
    ),
  );

export function setUrl(
  member: string,
  url: string | undefined,
  options: ChangeOptions,
): Promise<number> {
  splitUrls(url).forEach(checkPeerUrl);
  const words = ['set-url', member, ...(url === undefined ? [] : [url])];
  return withEstate(options, (estate) =>
    change(onlyCluster(estate), words, (now, how) => planSetUrl(now, member, url, how), options),
  );
}

export const add = (host: string, options: ChangeOptions): Promise<number> =>
  withEstate(options, async (estate) => {
    const { observer, name, now } = await withNewcomer(estate, host);
    return change(
      observer,
      ['add', host],
      (situation, how) => planAdd(situation, name, how),
      options,
      now,
    );
  });

export const replace = (member: string, host: string, options: ChangeOptions): Promise<number> =>
  withEstate(options, async (estate) => {
    const { observer, name, now } = await withNewcomer(estate, host);
    return change(
      observer,
      ['replace', member, host],
      (situation, how) => planReplace(situation, member, name, how),
      options,
      now,
    );
  });

/** A host that holds no member is in no member list, so it may have to be reached by its own name. */
async function withNewcomer(
  estate: Estate,
  host: string,
): Promise<{ observer: Observer; name: string; now: Situation }> {
  const observer = onlyCluster(estate);
  const now = await study(observer);
  const known = observer.posts.find(
    ({ identity }) => identity.name === host || identity.address === host,
  );
  if (known || !observer.scope.reach) return { observer, name: known?.name ?? host, now };
  const name = await estate.include(observer, observer.scope.reach, host);
  return { observer, name, now: await study(observer) };
}

export const leave = (options: ChangeOptions): Promise<number> =>
  withEstate(options, async (estate) => {
    const observer = onlyCluster(estate);
    const now = await study(observer);
    const { name } = thisMachine(now);
    return change(
      observer,
      ['remove', name],
      (situation, how) => planRemove(situation, name, how),
      options,
      now,
    );
  });

function thisMachine({ observation }: Situation): ReachedHost {
  const own = Object.values(networkInterfaces()).flatMap(
    (found) => found?.filter(({ internal }) => !internal) ?? [],
  );
  const hosts = reachedHosts(observation);
  const local = hosts.filter(({ access }) => access === 'this machine');
  const isHere = ({ facts }: ReachedHost): boolean =>
    facts.hostname === hostname() && own.some(({ address }) => facts.addresses.includes(address));
  const [only, ...more] = local.length > 0 ? local : hosts.filter(isHere);
  if (only && more.length === 0) return only;
  const cause = only
    ? `this machine is ${listed([only, ...more].map(({ name }) => name))} at once`
    : 'this machine is none of the hosts';
  throw new InputError(cause, 'Name the member instead: `quorate member remove MEMBER`.');
}
