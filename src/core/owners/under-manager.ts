import { reachedHosts, type Observation } from '../model/observation.ts';
import { inWords } from '../plan/plan.ts';
import { managerOf, quarantinedHosts } from '../state/manager.ts';
import { requestIn, RESTORE, text, type Instruction } from '../text/command.ts';
import { MANAGER } from './all.ts';

/** A remedy as it holds under a manager, where quorate would refuse some of its own commands. */
export function underManager(remedy: Instruction, observation: Observation): Instruction {
  const manager = managerOf(observation);
  if (!manager || remedy.command === undefined) return remedy;
  // A restore passes through empty volumes and no quorum, which then need no mending.
  if (quarantinedHosts(observation).length > 0)
    return { summary: `Leave this to ${manager.name} while the quarantine lasts.` };
  if (requestIn(remedy)?.kind !== 'restore') return remedy;
  // A restore would discard the data of members that nothing here has named yet.
  if (reachedHosts(observation).every(({ facts }) => !Object.keys(facts.manager?.names ?? {})[0]))
    return {
      summary: `${manager.name} has not said where the other members are, and they may be serving. Look again in a minute, or from another host, before you restore a backup.`,
    };
  const tooOld = MANAGER.whyCannotRestore(observation, manager.etcdVersion);
  if (tooOld) return { summary: inWords(tooOld) };
  const lead = remedy.command === RESTORE ? 'Restore a backup.' : remedy.summary;
  return { summary: text`${lead} ${MANAGER.toRestoreByName(manager)}` };
}
