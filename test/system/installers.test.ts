import { describe } from 'vitest';
import { asOneStory } from '../support/rig-operator.ts';
import { useRig } from '../support/rig.ts';
import { kubespray } from './installers/kubespray.ts';
import { owners } from './installers/owners.ts';

useRig({ bare: ['kubespray', 'kubespray', 'kubespray-docker'] });
asOneStory();

describe("in kubespray's layouts", kubespray);
describe('in the layouts of k3s, RKE2 and OpenShift', owners);
