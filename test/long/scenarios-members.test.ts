import { MEMBERS } from '../support/incident-rows.ts';
import { testRows } from '../support/incident.ts';

testRows(MEMBERS);
