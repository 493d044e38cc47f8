import { describe } from 'vitest';
import { asOneStory } from '../support/rig-operator.ts';
import { useRig } from '../support/rig.ts';
import { waysIn } from './kubeadm/access.ts';
import { hardening, strayManifest } from './kubeadm/hardening.ts';
import { kubectlAlone } from './kubeadm/kubectl-alone.ts';
import { memberCommands } from './kubeadm/member-commands.ts';
import { splitBrain } from './kubeadm/recovery.ts';
import { resuming } from './kubeadm/resuming.ts';
import { undeleting } from './kubeadm/undeleting.ts';

// One control plane, since each takes a minute to bring up. The order matters.
useRig({ nodes: 3 });
asOneStory();

describe('as kubeadm installs it', waysIn);
describe('with kubectl alone', kubectlAlone);
describe('after a deletion', { tags: 'heavy' }, undeleting);
describe('with a backup beside a manifest', { tags: 'heavy' }, strayManifest);
describe('in a split brain', splitBrain);
describe('being hardened', hardening);
describe('reached by address', { tags: 'heavy' }, resuming);
describe('changing one member', memberCommands);
