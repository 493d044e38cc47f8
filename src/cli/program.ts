import { Command } from 'commander';
import { addChangingCommands } from './usage/changing.ts';
import { examples } from './usage/define.ts';
import { addDeletedCommands } from './usage/deleted.ts';
import { addLabCommands } from './usage/lab.ts';
import { addCompletionCommands, addLookingCommands } from './usage/looking.ts';
import { addUpkeepCommands } from './usage/upkeep.ts';
import { addWatchCommands } from './usage/watch.ts';
import packageJson from '../../package.json' with { type: 'json' };

/** Completion goes last, since it needs all the others. */
const GROUPS = [
  addLookingCommands,
  addChangingCommands,
  addDeletedCommands,
  addUpkeepCommands,
  addWatchCommands,
  addLabCommands,
  addCompletionCommands,
];

/** Each command is loaded only when it is run. Those that come after `wanted` may be left out. */
export function buildProgram(wanted?: string): Command {
  const program = new Command('quorate')
    .description('Finds out what is wrong with an etcd cluster, and repairs it safely.')
    .version(packageJson.version)
    .addHelpText('after', examples('check --ssh ops@cp2', 'repair --ssh ops@cp2', 'demo'))
    .exitOverride()
    .showHelpAfterError('Add --help to see how it is used.');
  for (const add of GROUPS)
    if (!program.commands.some((command) => command.name() === wanted)) add(program);
  return program;
}
