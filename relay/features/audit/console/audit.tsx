import type { ComponentChildren, JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import type { ListedEntry } from '../../../../subsystems/audit/index.ts';
import type { Result } from '../../../console/app/client/http.ts';
import { nameOf } from '../../../console/app/client/profiles.ts';
import { href, route } from '../../../console/app/client/router.ts';
import { counted, formatNumber, Person, Time } from '../../../console/app/ui/data.tsx';
import { Button } from '../../../console/app/ui/forms.tsx';
import { Listing, useMethod } from '../../../console/app/ui/listing.tsx';
import { Card, Page } from '../../../console/app/ui/page.tsx';
import { Await, Notice } from '../../../console/app/ui/states.tsx';

type Act = Extract<ListedEntry['log'][number], { action: string }> & { entry: number };

const ENTRIES = 50;
const WORDS: Record<string, string> = { granted: 'access changed', marked: 'recorded', unmarked: 'cleared' };

function Verdict({ status, from, through, signed, leaves, fault, uncovered }: Result<'verifyaudit'>): JSX.Element {
  if (fault) return <Notice tone="bad">{`The chain is broken at entry ${fault.entry}: ${fault.cause}.`}</Notice>;
  const checked = `Entries ${from} to ${through} match the log's ${counted(leaves, 'record')}.`;
  const sealed = signed > 0 ? `A signed head covers them up to entry ${signed}.` : 'No head has been signed yet.';
  return (
    <Notice tone={status === 'valid' ? 'good' : 'warn'}>
      <span>
        <strong>{status === 'valid' ? 'The chain is valid.' : 'Not all of it could be checked.'}</strong>{' '}
        {through >= from && `${checked} ${sealed}`} {uncovered && `The rest is not covered: ${uncovered.cause}.`}
      </span>
      {uncovered?.next && <a href={href(['audit'], { from: String(uncovered.next) })}>Check the next part</a>}
    </Notice>
  );
}

function detailOf(act: Act): ComponentChildren {
  if (act.type === 'removal') return <code>{act.id.slice(0, 16)}…</code>;
  const { actor: _, subject, role, scope, ...rest } = act.detail ?? {};
  const where = scope ? `channel ${scope}` : 'the community';
  if (typeof subject === 'string') return `${nameOf(subject)}: ${role}, in ${where}`;
  if (scope) return where;
  if (act.action.endsWith('marked')) return String(rest.type).replace('-', ' ');
  return Object.entries(rest)
    .map(([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`)
    .map((text) => (text.length > 200 ? `${text.slice(0, 200)}…` : text))
    .join(', ');
}

export function Audit(): JSX.Element {
  const [before, from] = ['before', 'from'].map((name) => Number(route.value.query.get(name)) || undefined);
  const report = useMethod('verifyaudit', { from });
  // The check waits for the chain to catch up, so the list is read again once that is done.
  const log = useMethod('listaudit', { acts: true, limit: ENTRIES, before });
  useEffect(() => report.value && log.reload(), [report.value]);
  const entries = log.value?.entries;
  const acts = entries?.flatMap(({ entry, log }) => log.toReversed().map((act) => ({ ...act, entry }) as Act));
  const earlier = entries?.length === ENTRIES && String(entries[ENTRIES - 1].entry);
  return (
    <Page
      title="Audit log"
      lead="Every event and administrative act is in a hash chain, whose head the community signs."
    >
      <Card title="Verdict" actions={<Button onClick={report.reload}>Check again</Button>}>
        <Await for={report}>{(value) => <Verdict {...value} />}</Await>
      </Card>
      <Listing
        title="Administrative acts"
        actions={earlier && <a href={href(['audit'], { before: earlier })}>Earlier acts</a>}
        of={{ ...log, value: acts }}
        none="No acts are in the chain yet"
        keyOf={({ seq }) => seq}
        columns={{
          When: ({ at }) => <Time at={at / 1000} />,
          Act: ({ action }) => WORDS[action] ?? action.replaceAll('_', ' '),
          By: (act) => act.type === 'act' && <Person of={String(act.detail?.actor ?? 'operator')} />,
          Detail: detailOf,
          Entry: ({ entry }) => formatNumber(entry),
        }}
      />
    </Page>
  );
}
