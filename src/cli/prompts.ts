import { confirm, isCancel, password } from '@clack/prompts';
import { InputError } from '../core/model/input-error.ts';

// Questions go to stderr, since stdout is for results.
const output = process.stderr;

export async function askYes(message: string): Promise<boolean> {
  return (await confirm({ message, initialValue: false, output })) === true;
}

export async function askSecret(message: string): Promise<string> {
  const answer = await password({ message, output });
  if (isCancel(answer))
    throw new InputError('no password was given', 'Run this again when you have it.');
  return answer;
}
