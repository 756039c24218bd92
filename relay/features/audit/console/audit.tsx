import type { ComponentChildren, JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import { npubOf } from '../../../../schema/keys.ts';
import { nameIn } from '../../../console/app/client/channels.ts';
import { manage, type Result } from '../../../console/app/client/http.ts';
import { useLoad } from '../../../console/app/client/load.ts';
import { nameOf } from '../../../console/app/client/profiles.ts';
import { href, route } from '../../../console/app/client/router.ts';
import { counted, formatNumber, Time } from '../../../console/app/ui/data.tsx';
import { Button } from '../../../console/app/ui/forms.tsx';
import { Listing, useMethod } from '../../../console/app/ui/listing.tsx';
import { Await, Card, Notice, Page } from '../../../console/app/ui/page.tsx';
import type { Sentence } from '../sentence.ts';

const ENTRIES = 50;
const ENOUGH_ACTS = 200;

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

function Words({ of: sentence }: { of: Sentence }): ComponentChildren {
  return sentence.map((part, i) => {
    if (typeof part === 'string') return part;
    if ('time' in part) return <Time key={i} at={part.time / 1000} />;
    return (
      <strong key={i} title={'key' in part ? npubOf(part.key) : part.channel}>
        <bdi>{'key' in part ? nameOf(part.key) : nameIn(part.channel)}</bdi>
      </strong>
    );
  });
}

export function Audit(): JSX.Element {
  const [before, from] = ['before', 'from'].map((name) => Number(route.value.query.get(name)) || undefined);
  const report = useLoad(() => manage('verifyaudit', { from }), [from]);
  // The check waits for the chain to catch up, so the list is read again once that is done.
  const log = useMethod('listaudit', { acts: true, limit: ENTRIES, enough: ENOUGH_ACTS, before });
  useEffect(() => report.value && log.reload(), [report.value]);
  const entries = log.value?.entries;
  const acts = entries?.flatMap(({ entry, log }) =>
    log
      .toReversed()
      .flatMap(({ sentence, ...act }) =>
        sentence && 'at' in act ? { seq: act.seq, at: act.at, sentence, entry } : [],
      ),
  );
  const full = entries?.length === ENTRIES || (entries ?? []).reduce((sum, each) => sum + each.acts, 0) >= ENOUGH_ACTS;
  const earlier = full && String(entries?.at(-1)?.entry);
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
        columns={{
          What: ({ sentence }) => <Words of={sentence} />,
          When: ({ at }) => <Time at={at / 1000} />,
          Entry: ({ entry }) => formatNumber(entry),
        }}
      />
    </Page>
  );
}
