import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { finalizeEvent } from 'nostr-tools/pure';
import { expect, onTestFinished, test, vi } from 'vitest';
import { newKey } from '../support/keys.ts';
import { startPostgres } from '../support/postgres.ts';
import { ROOT } from '../support/relay-process.ts';
import { need } from '../support/tools.ts';
import { followGuide } from './follow.ts';

vi.setConfig({ testTimeout: 240_000 });

/** The shared server has fsync off, which `doctor` would fail. */
async function outsidePostgres() {
  need('Redis');
  const postgres = await startPostgres();
  onTestFinished(postgres.destroy);
  return postgres;
}

const GUIDES = {
  'team.md': followGuide,
  'bot.md': followGuide,

  'public-relay.md': (page) => followGuide(page, { notRun: { 'meridian doctor --url relay.example.com': null } }),

  'cluster.md': async (page) => followGuide(page, { postgres: await outsidePostgres() }),

  'from-strfry.md': (page) => {
    const { secret } = newKey();
    const drafts = [
      { kind: 0 },
      { kind: 1 },
      { kind: 1 },
      { kind: 1 },
      { kind: 9, tags: [['h', 'bakers']] },
      { kind: 1 },
    ];
    const lines = drafts.map((draft, at) =>
      JSON.stringify(finalizeEvent({ tags: [], content: '{}', created_at: 1_700_000_000 + at, ...draft }, secret)),
    );
    const dump = (file, count) => (home) => writeFileSync(join(home, file), `${lines.slice(0, count).join('\n')}\n`);
    const notRun = {
      'strfry export >dump.jsonl': dump('dump.jsonl', 5),
      'strfry export >last.jsonl': dump('last.jsonl', 6),
      'strfry import --show-rejected <back.jsonl': null,
    };
    return followGuide(page, { notRun });
  },

  'when-it-breaks.md': async (page) => {
    const postgres = await outsidePostgres();
    const notRun = {
      'sudo systemctl stop postgresql': postgres.stop,
      'sudo systemctl start postgresql': postgres.start,
    };
    return followGuide(page, { postgres, notRun });
  },
};

const pages = readdirSync(join(ROOT, 'docs/guides')).filter((name) => name !== 'README.md');

test.each(pages)('the commands of docs/guides/%s print what the page says', (page) => {
  need('OpenSSL');
  expect(GUIDES).toHaveProperty([page]);
  return GUIDES[page](page);
});
