import type { Command } from 'commander';

export function addUpkeepCommands(_program: Command): void {}
