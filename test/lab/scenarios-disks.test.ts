import { DISKS } from '../support/incident-rows.ts';
import { testRows } from '../support/incident.ts';

testRows(DISKS);
