import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { readAwsSettings } from './aws-settings.ts';

const CONFIG = '[default]\nendpoint_url = http://127.0.0.1:9\n';

function settingsIn(content: string | Buffer) {
  const folder = mkdtempSync(join(tmpdir(), 'quorate-aws-'));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(folder, { recursive: true });
  });
  for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) vi.stubEnv(name, '');
  writeFileSync(join(folder, 'config'), content);
  vi.stubEnv('AWS_CONFIG_FILE', join(folder, 'config'));
  vi.stubEnv('AWS_SHARED_CREDENTIALS_FILE', join(folder, 'credentials'));
  return readAwsSettings();
}

test.for([CONFIG, CONFIG.replaceAll('\n', '\r\n'), `\ufeff${CONFIG}`])(
  'the endpoint is read from %j',
  async (content) => {
    expect((await settingsIn(content)).endpoint).toBe('http://127.0.0.1:9');
  },
);

test.for([CONFIG.replaceAll('\n', '\r'), Buffer.from(`\ufeff${CONFIG}`, 'utf16le')])(
  'a config that the SDK would pass over is refused: %#',
  async (content) => {
    await expect(settingsIn(content)).rejects.toThrow(/AWS config file/);
  },
);
