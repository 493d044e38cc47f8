/** Commander types an action's arguments by what its callback asks for. */
export const run =
  <Args extends unknown[]>(load: () => Promise<(...args: Args) => Promise<number> | number>) =>
  async (...args: Args): Promise<void> => {
    process.exitCode = await (await load())(...args);
  };

export const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  quorate ${line}`).join('\n')}`;
